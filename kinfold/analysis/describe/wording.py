"""Column names, values and numbers as a person would write them."""

import re
from functools import lru_cache

_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_NEEDLESS_UNIT = re.compile(r"(?:(?<=tenure)|(?<=\bage)) (in )?(days|weeks|months|years)$")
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


def flag_phrase(column: str, holds: bool) -> str:
    """Such as "paperless billing" or "no paperless billing"; "not active" for `IsActive`."""
    words = shortened(plain_words(column))
    first, _, rest = words.partition(" ")
    if first in ("is", "has") and rest:
        words = rest
    if holds:
        return words
    return f"not {words}" if first == "is" or words.endswith("ed") else f"no {words}"


def size_phrase(size: str, words: str) -> str:
    """Such as "low tenure", which needs no "months"."""
    return f"{size} {_NEEDLESS_UNIT.sub('', words)}"


def is_answer(level: str) -> bool:
    return level.casefold() in ("yes", "no")


def level_phrase(column: str, level: str) -> str:
    """Such as "month-to-month contract", "no tech support", "North region", "state: NJ"."""
    if is_answer(level):
        return flag_phrase(column, level.casefold() == "yes")
    name, value = shortened(plain_words(column)), shortened(level.replace("_", " "))
    words = value.casefold().split()
    if len(words) > 1 and (words[0] == "no" or set(words) & set(name.casefold().split())):
        return plain_words(value)
    if re.fullmatch(r"[^\W\d]+([ -][a-z]+){1,2}", value):
        return f"{value.lower()} {name}"
    if value.isalpha() and len(value) > 3 - value.isupper():
        return f"{value} {name}"
    return f"{name}: {value}"


def other_levels_phrase(column: str, level: str, rest: list[str | None]) -> str:
    """All but one level: "one year or two year contract". None stands for the rare levels."""
    name = shortened(plain_words(column))
    phrases = [level_phrase(column, other) for other in rest if other and other.lower() != "yes"]
    if len(phrases) != 2 or len(rest) != 2:
        return f"{name} other than {shortened(level)}"
    first, second = sorted(phrases, key=lambda phrase: (phrase.startswith("no "), phrase))
    return f"{first.removesuffix(f' {name}')} or {second.removeprefix(f'{name}: ')}"


def coded_words(column: str, code: str) -> str:
    """A bare number needs a noun: "aisle 24" under `aisle_id` or `store_aisle`."""
    nouns = re.findall(r"\b(?!id\b|code\b|number\b)[^\W\d]{3,}", plain_words(column).lower())
    return " ".join([*nouns[-1:], code])


def product_words(name: str) -> str:
    """Catalogues often shout. Codes keep their case."""
    shouted = name.isupper() and len(name) > 3
    words = (
        word.lower() if shouted and not re.search(r"\d", word) else word for word in name.split()
    )
    return shortened(" ".join(words))
