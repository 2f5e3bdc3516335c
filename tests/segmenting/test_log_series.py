from functools import partial

import numpy as np
import polars as pl
import pytest

from tests.cluster.plain_purtree import shoppers
from tests.segmenting import logs
from tests.segmenting.logs import share_kept

SMALL = {"n_landmarks": 500}


@pytest.fixture(scope="module", params=["sets", "spend"])
def segment(request):
    return partial(logs.segment, trees=request.param)


@pytest.fixture(scope="module")
def january(segment):
    purchases, groups = shoppers([500, 400, 300, 200], loyalty=0.97)
    return purchases, groups, *segment(purchases, **SMALL)


def newcomers(purchases, sizes):
    later, groups = shoppers(sizes, seed=1, loyalty=0.97, first_id=10_000)
    return pl.concat([purchases, later]), groups


def test_weak_segments_survive_a_year_of_turnover(segment):
    n_segments = 8
    purchases, _ = shoppers([400] * 6, loyalty=0.4)
    result, history = None, []
    for month in range(12):
        present = purchases.filter(pl.col("customer").is_between(75 * month, 1499 + 75 * month))
        shuffled = present.sample(fraction=1, shuffle=True, seed=month)
        result, labels = segment(shuffled, n_segments, result, **SMALL)
        history.append((labels, result.quality))
    (first, first_quality), (last, last_quality) = history[0], history[-1]
    assert min(share_kept(history[at][0], history[at + 1][0]) for at in range(11)) >= 0.95
    assert {len(quality.sizes) for _, quality in history} == {len(first_quality.sizes)}
    assert last_quality.dispersion_explained > 0.95 * first_quality.dispersion_explained
    assert share_kept(first, last) > share_kept(first, segment(present, n_segments, **SMALL)[1])


@pytest.mark.parametrize("sizes", [[70], [900], [100, 100]])
def test_new_groups_become_new_segments(segment, january, sizes):
    purchases, _, result, before = january
    later, groups = newcomers(purchases, [0] * 4 + sizes)
    after, labels = segment(later, previous=result, **SMALL)
    assert len(after.quality.sizes) == 4 + len(sizes)
    for group in set(groups):
        members = np.bincount(after.labels[1400:][groups == group])
        assert members.max() > 0.85 * max(members.sum(), after.quality.sizes[members.argmax()])
    assert share_kept(before, labels) > 0.98


def test_a_repeated_number_gives_way_to_a_new_group(segment, january):
    purchases = january[0]
    result, before = segment(purchases, 4, **SMALL)
    after, labels = segment(newcomers(purchases, [0] * 4 + [200])[0], 4, result, **SMALL)
    assert len(after.quality.sizes) == 5
    assert share_kept(before, labels) > 0.98


def test_a_group_that_grows_is_not_new(segment, january):
    purchases, _, result, before = january
    after, labels = segment(newcomers(purchases, [0, 0, 0, 900])[0], previous=result, **SMALL)
    assert len(after.quality.sizes) == 4
    assert share_kept(before, labels) > 0.95


def test_new_products_for_everyone_make_no_new_segment(segment, january):
    purchases, _, result, before = january
    renamed = purchases.with_columns(pl.col("product") + 100)
    after, labels = segment(renamed, previous=result, **SMALL)
    assert len(after.quality.sizes) == 4
    assert share_kept(before, labels) > 0.98


def test_a_group_that_has_gone_vanishes(segment, january):
    purchases, groups, result, before = january
    leavers = np.flatnonzero(groups == 1)[3:]
    after, labels = segment(purchases.filter(~pl.col("customer").is_in(leavers)), previous=result)
    assert len(after.quality.sizes) == 3
    assert share_kept(before, labels) > 0.98


@pytest.mark.parametrize("n_segments", [3, 6])
def test_a_number_of_segments_is_reached_by_merging_or_splitting(segment, january, n_segments):
    purchases, _, result, _ = january
    after, _ = segment(purchases, n_segments, result, **SMALL)
    assert len(after.quality.sizes) == n_segments
    pairs = np.bincount(result.labels * 10 + after.labels)
    assert np.sort(pairs)[-max(4, n_segments) :].sum() > 0.97 * 1400


@pytest.mark.parametrize(
    ("change", "params"),
    [
        (pl.col("department") + 50, {}),
        (pl.col("department"), {"gamma": 2}),
    ],
)
def test_what_cannot_be_continued_is_fitted_afresh(segment, january, change, params):
    purchases, _, result, _ = january
    later = purchases.with_columns(change)
    assert (
        segment(later, previous=result, **params, **SMALL)[1]
        == segment(later, **params, **SMALL)[1]
    )
