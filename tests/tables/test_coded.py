import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinfold.tables.values.cells import counted, first_match, own_categorical
from kinfold.tables.values.coded import Coded, distinct_rows

TEXTS = st.lists(st.sampled_from([None, "a", "B", "é", "😀", "\uffee"]), min_size=1)


@given(TEXTS, st.randoms())
def test_some_cells_are_coded_as_if_there_were_no_others(texts, rng):
    wanted = np.array([rng.random() < 0.5 for _ in texts])
    some = Coded.of_cells(pl.Series(texts, dtype=pl.String)).only(wanted)
    alone = Coded.of_cells(pl.Series(texts, dtype=pl.String).filter(wanted))
    assert some.codes.tolist() == alone.codes.tolist()
    assert some.texts.to_list() == alone.texts.to_list()


@given(TEXTS, st.sampled_from([1, 2001]))
def test_few_rows_and_many_are_sorted_alike(texts, copies):
    rows = [(text or "", place % 2) for place, text in enumerate(texts)] * copies
    names, numbers = zip(*rows, strict=True)
    places, columns = distinct_rows([np.array(names, object), np.array(numbers)])
    distinct = list(zip(*columns, strict=True))
    assert distinct == sorted(set(rows))
    assert [distinct[place] for place in places] == rows


@pytest.mark.parametrize("count", [3, 300])
def test_the_first_match_among_few_texts_and_many(count):
    texts = pl.Series([None, *["éé"] * count, "é\né", "ééé"])
    assert first_match(texts, re.compile("(?s)^.{3}")) == count + 1
    assert first_match(texts, re.compile("(?s)^.{4}")) is None


@pytest.mark.parametrize("times", [1, 30_000])
def test_categories_are_counted_without_blanks_or_those_no_longer_held(times):
    cells = pl.Series(["gone", *["a", None, "b", "a"] * times]).cast(own_categorical(3))[1:]
    values, counts = counted(cells)
    assert values.dtype == cells.dtype
    assert dict(zip(values, counts, strict=True)) == {"a": 2 * times, "b": times}
