"""Column headings as words, also where they are abbreviated or run together."""

import re
from functools import lru_cache

from kinfold.analysis.describe.wording import plain_words, shortened

_ABBREVIATIONS = {
    "acct": "account", "amt": "amount", "avg": "average", "bal": "balance", "chg": "change",
    "chng": "change", "cnt": "count", "ct": "count", "cust": "customer", "freq": "frequency",
    "gb": "GB", "intl": "international", "mb": "MB", "mins": "minutes", "mthly": "monthly",
    "num": "number", "pct": "percent", "qty": "quantity", "sms": "SMS", "trans": "transaction",
    "tv": "TV", "txn": "transaction", "txns": "transactions", "vmail": "voicemail", "yrs": "years",
}  # fmt: skip
_WORDS = """
    account active activity address age amount annual app auto average backup balance basket bill
    billing book bounce branch browser call campaign card cash cashback category channel charge
    citizen city class click code complaint contact contract cost count country coupon credit
    current customer cycle daily data date day debit delivery dependent deposit device discount
    distance download duration education email employee end estimated exit extra failure feature
    fee first frequency from gender group has home hour household income inactive industry internet
    invoice is item last late length level lifetime limit line loan login long loyalty mail marital
    max member membership message method min minute mobile mode month monthly movie multiple music
    name net new newsletter night number of offer on online open order page paid paperless partner
    pay payment per period phone plan point preferred premium price product protection purchase
    quantity rate rating ratio referral refund region registered renew renewal return revenue salary
    sale satisfaction score seat second security segment senior service session signup since size
    source spend spent start state status store streaming subscription support tech tenure term
    ticket tier time to total transaction trial type unlimited upload usage use used user value view
    visit voice voicemail warehouse web week weekly year yearly
"""
_KNOWN = {*_ABBREVIATIONS, *(word + ending for word in _WORDS.split() for ending in ("", "s"))}
_LONGEST_RUN = 60


@lru_cache(maxsize=4096)
def heading_words(name: str) -> str:
    """`Total_Trans_Ct` is "total transaction count", and `avgmonthlyfee` "average monthly fee"."""
    words = (part for word in plain_words(name).split() for part in _parted(word) or [word])
    return shortened(" ".join(_ABBREVIATIONS.get(word, word) for word in words))


def without_date(words: str) -> str:
    """The event of a date column: "last login" for "last login date"."""
    return re.sub(r"^date (of )?| (date|at|on|time|timestamp)$", "", words)


def _parted(word: str) -> list[str] | None:
    """The fewest known words that make up the whole of this one."""
    if len(word) > _LONGEST_RUN:
        return None
    parts: dict[int, list[str]] = {0: []}
    for end in range(1, len(word) + 1):
        ways = [[*way, word[at:end]] for at, way in parts.items() if word[at:end] in _KNOWN]
        if ways:
            parts[end] = min(ways, key=len)
    return parts.get(len(word))
