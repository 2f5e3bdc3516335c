import re
from importlib.resources import files

import pytest

from kinfold.cli.segment import segment
from kinfold.terms import PAGE_LABELS, USES, flags_for, reword

SAID = "'columns.date' isn't read: set columns.date or `header_row`, or send kind=features. `x`"


@pytest.mark.parametrize(
    ("terms", "remedies"),
    [
        (flags_for(segment.__annotations__), "--date or --header-row, or send --kind features"),
        (
            PAGE_LABELS,
            "“Used as: Date of the row” or “Line of the column names”, or send “One row is: A "
            "customer”",
        ),
    ],
)
def test_options_are_reworded_and_the_users_own_words_are_not(terms, remedies):
    assert reword(SAID, terms) == f"'columns.date' isn't read: set {remedies}. `x`"


def test_every_label_is_on_the_page():
    page = "".join(it.read_text() for it in (files("kinfold.app") / "page").glob("*.js"))
    parts = {part for label in PAGE_LABELS.values() for part in label.strip("“”").split(": ")}
    assert {it for it in parts if it not in page} <= {*USES.values(), "Warns when low or high"}


def test_every_option_that_a_message_names_has_a_label_and_a_flag():
    package = files("kinfold")
    sources = [it for name in ("tables", "analysis") for it in (package / name).rglob("*.py")]
    said = r'(?m)^ *(?:\w+ \+?= |"\w+", )?f?"[^"\n]*?(?<![{.\w])((?:columns|churn)\.\w+)'
    named = {option for source in sources for option in re.findall(said, source.read_text())}
    assert len(named) > 10
    assert named <= PAGE_LABELS.keys() & flags_for(segment.__annotations__).keys()
