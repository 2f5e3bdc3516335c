"""The column that says whose each line of a log is, and the one that stands in for guests."""

import numpy as np

from kinfold.notices import Notice
from kinfold.tables.prepare.identity import may_be_guests, own_address, people, with_guests
from kinfold.tables.roles import names
from kinfold.tables.roles.contest import award, decide, more_or_less
from kinfold.tables.roles.sample import ColumnSample, best, ranked
from kinfold.tables.values.coded import BLANK, distinct_pairs
from kinfold.tables.values.ids import EMAIL

MAY_BE_THE_CUSTOMER = "may be the customer"
_FEW = 5  # so few values are kinds of customer, or the shop's own
_HOMONYMS = 0.02  # names and addresses differ from ids by this much in any file


def log_customer(
    keys: list[ColumnSample],
    order: ColumnSample | None,
    day: ColumnSample | None,
    is_of_sales: bool,
) -> ColumnSample | None:
    """`is_of_sales`: the lines have a day and money."""
    named = ranked(keys, (*names.CUSTOMER, *names.CONTACT)) or _recurring(keys, is_of_sales)
    if not named:
        return None
    most = max(len(it.values) for it in named)
    others = [*_addresses(keys), *_parties(keys)] if is_of_sales else []
    stand_ins = [it for it in others if 2 * len(it.values) >= most]
    fullest = max(it.filled for it in (*named, *stand_ins))
    standing = decide(
        [*named, *stand_ins],
        lambda it: len(it.values) > min(_FEW, most / 2) or names.says(it.name, names.CUSTOMER[:2]),
        lambda it: order is None or order.settles(it),
        # Guests lack an id, and yet it is the customers'. An address must be there for most.
        lambda it: it.filled >= (0.8 if names.says(it.name, names.CONTACT) else 0.5) * fullest,
        # A marketplace makes up an address for each order.
        lambda it: not (order and it.mostly(EMAIL)) or len(it.values) < len(order.values),
    )
    first, visit = standing[0], order or day
    standing = [first, *([it for it in standing[1:] if it in named] if first in named else named)]
    for address in (it for it in standing[1:] if it.mostly(EMAIL)):
        if visit and is_of_sales and _is_new_each_time(first, address, visit):
            detail = (
                f"Customers are told apart by {address.name!r}, because {first.name!r} gives many "
                "of them a new id with each order. To go by another column, set "
                "columns.customer_id."
            )
            columns = [address.name, first.name]
            doubt = Notice(code="customer_by_email", detail=detail, columns=columns)
            address.doubts["customer_id"] = doubt
            return address

    def change(rival: ColumnSample) -> str | None:
        if rival.mostly(EMAIL) and rival is guest_address(keys, first):
            return None
        return more_or_less(_count(rival), _count(first), "customers", _HOMONYMS)

    return award("customer_id", standing, change)


def _count(sample: ColumnSample) -> int:
    return len(people(sample.values).texts)


def _recurring(keys: list[ColumnSample], is_of_sales: bool) -> list[ColumnSample]:
    """With no name for the customer alone, the columns in which the same people come back."""
    is_narrow, keys = len(keys) <= 4, [it for it in _not_of_goods(keys) if it.repeats]
    if own := best(keys, names.OWN_KEY):
        return [own]
    proposed = _addresses(keys) + (_parties(keys) if is_of_sales else [])
    codes = [it for it in keys if it.is_code and len(it.values) > _FEW]
    return proposed or (codes if len(codes) == 1 and is_narrow else [])


def _addresses(keys: list[ColumnSample]) -> list[ColumnSample]:
    """Columns of e-mails under any name but the staff's, the most spread out first."""
    found = [it for it in keys if it.mostly(EMAIL) and len(it.values) > 1]
    found = [it for it in found if not names.mentions(it.name, names.STAFF_WORDS)]
    return sorted(found, key=lambda it: (it.counts.max(), it.name))


def _parties(keys: list[ColumnSample]) -> list[ColumnSample]:
    """Those that recur under a name that speaks of a company, a card or the like. Ids first."""
    found = [
        it
        for it in keys
        if names.mentions(it.name, names.PARTY_WORDS)
        and not names.mentions(it.name, names.STAFF_WORDS)
        and _FEW < len(it.values) < it.filled
        and 2 * it.filled > len(it.cells)
    ]
    return sorted(
        found,
        key=lambda it: (not names.mentions(it.name, names.KEY_WORDS), -len(it.values), it.name),
    )


def _not_of_goods(keys: list[ColumnSample]) -> list[ColumnSample]:
    taken = (*names.PRODUCT, *names.CATEGORY, *names.ROW_NUMBER, *names.DATE)
    return [it for it in keys if not names.says(it.name, taken)]


def recurring_codes(keys: list[ColumnSample]) -> list[ColumnSample]:
    """Codes that come back as customers do, under names that do not say whose they are."""
    return [
        it
        for it in _not_of_goods(keys)
        if len(it.values) > max(_FEW, min(it.filled / 30, 100))
        and it.uniqueness <= 0.8
        and (it.is_code or it.mostly("[0-9]{7,}"))
        and not names.mentions(it.name, names.PERSONAL_WORDS)
    ]


def _is_new_each_time(ids: ColumnSample, address: ColumnSample, visit: ColumnSample) -> bool:
    """Whether many ids are used once by an e-mail that has others, as a guest checkout's are."""
    if len(address.values) >= len(ids.values) or address.filled < 0.98 * ids.filled:
        return False
    visits = np.bincount(distinct_pairs(ids.codes, visit.codes)[0], minlength=len(ids.values))
    whose, owned = distinct_pairs(people(address.cells).codes, ids.codes)
    surplus = (np.bincount(whose) - 1).clip(min=0)
    # An address that many ids share is a placeholder, and one with two regulars is an office's.
    offices = np.count_nonzero(np.bincount(whose, visits[owned] > 1) > 1)
    is_spread = 2 * surplus.max(initial=0) <= surplus.sum() and len(surplus) > _FEW
    is_personal = offices <= 0.1 * np.count_nonzero(surplus)
    return bool(surplus.sum() >= 0.05 * len(ids.values) and is_spread and is_personal)


def guest_address(found: list[ColumnSample], customer: ColumnSample) -> ColumnSample | None:
    """The customers' e-mail, if it tells of some whom `customer` does not."""
    if customer.mostly(EMAIL):
        payees = (it for it in found if it is not customer and it.mostly(EMAIL))
        ids = people(customer.cells)
        return next((it for it in payees if own_address(ids, people(it.cells)) is not None), None)
    address = next((it for it in ranked(found, names.CONTACT[:1]) if it.mostly(EMAIL)), None)
    if address is None:
        return None
    if address.column.missing < customer.column.missing:
        return address
    if customer.filled == len(customer.cells) and not may_be_guests(customer.values):
        return None
    ids = people(customer.cells)
    completed = with_guests(ids, people(address.cells))
    differs = completed.written().ne_missing(ids.written()).to_numpy()
    return address if (differs & (completed.codes != BLANK)).any() else None
