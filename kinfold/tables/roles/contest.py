"""How a part is given out: names propose columns, values decide, and rivals are named."""

from collections.abc import Callable, Iterable, Sequence

from kinfold.notices import Notice
from kinfold.tables.roles.sample import ColumnSample
from kinfold.tables.schema import Role

Parts = dict[Role, ColumnSample]
Test = Callable[[ColumnSample], object]

MOST_PROPOSED = 12  # some tests compare each with all the others
_NAMED_RIVALS = 4
_PART_WORDS = {"customer_id": "the customer", "order_id": "the order number"}


def decide(proposed: Iterable[ColumnSample], *tests: Test) -> list[ColumnSample]:
    """Those that pass, in the order proposed. A test that all of them fail decides nothing."""
    standing = list(dict.fromkeys(proposed))[:MOST_PROPOSED]
    for test in tests:
        if len(standing) > 1:
            standing = list(filter(test, standing)) or standing
    return standing


def award(
    role: Role, standing: Sequence[ColumnSample], change: Callable[[ColumnSample], str | None]
) -> ColumnSample | None:
    """The first. `change` says what a rival would do to the totals, if anything."""
    if not standing:
        return None
    name_rivals(role, standing[0], {it: change(it) for it in standing[1:]})
    return standing[0]


def name_rivals(role: Role, winner: ColumnSample, changes: dict[ColumnSample, str | None]) -> None:
    rivals = [(it.name, change) for it, change in changes.items() if change][:_NAMED_RIVALS]
    if not rivals:
        return
    taken = f"{winner.name!r} was taken as {_PART_WORDS.get(role, f'the {role}')}"
    if role == "unit_price":
        taken = f"The amount was worked out from {winner.name!r}"
    others = "; ".join(f"{name!r} would give {change}" for name, change in rivals)
    option = "amount" if role == "unit_price" else role
    winner.doubts[role] = Notice(
        code="rival_columns",
        detail=f"{taken}. {others}. To use another column, set columns.{option}.",
        columns=[winner.name, *(name for name, _ in rivals)],
    )


def more_or_less(theirs: float, ours: float, noun: str, tolerance: float) -> str | None:
    """Such as `12% more money`; None if the two differ by no more than `tolerance`."""
    if not abs(theirs - ours) > tolerance * abs(ours):
        return None
    if ours <= 0 or theirs >= 3 * ours:
        return f"far more {noun}"
    share = abs(theirs / ours - 1)
    less = "fewer" if noun.endswith("s") else "less"
    return f"{share:.{int(share < 0.01)}%} {'more' if theirs > ours else less} {noun}"


def filled_parts(parts: dict[Role, ColumnSample | None]) -> Parts:
    return {role: sample for role, sample in parts.items() if sample}
