"""Column names, values and numbers as a person would write them."""

import re
from functools import lru_cache

_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_LONGEST = 40


@lru_cache(maxsize=4096)
def plain_words(name: str) -> str:
    """`TotalCharges` and `total_charges` become "total charges". Acronyms keep their case."""
    words = _WORD_START.sub(" ", name).replace("_", " ").split()
    shouted = name.isupper() and len(name) > 4
    return (
        " ".join(
            word.lower() if word.isalpha() and (shouted or word.istitle()) else word
            for word in words
        )
        or name
    )


def shortened(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _LONGEST else text[: _LONGEST - 1].rstrip() + "…"


def sentence(text: str) -> str:
    """With a capital first letter, and the rest unchanged."""
    return text[:1].upper() + text[1:]


def number(value: float) -> str:
    """Whole from 100 up, and otherwise three significant digits."""
    return f"{value:,.0f}" if 99.95 <= abs(value) < 1e15 else f"{value + 0:.3g}"


def percent(share: float) -> str:
    """Only everybody is 100%, and only nobody is 0%."""
    if 0 < round(share, 6) < 1:
        share = min(max(share, 0.01), 0.99)
    return f"{share:.0%}"


def period(days: float) -> tuple[str, str]:
    """A number of days in the unit that a person would use, such as ("6", "month")."""
    if days >= 1.9 * 365 or days == 365:
        return f"{round(days / 365, 1):g}", "year"
    if days >= 58 or days == 30:
        return f"{days / 30.4:.0f}", "month"
    return f"{days:.0f}", "day"


def counted(amount: str, unit: str) -> str:
    return f"{amount} {unit}{'s' * (amount != '1')}" if unit else amount
