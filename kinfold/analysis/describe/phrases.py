"""What a column says of a customer, in words that fit into a name."""

import re

from kinfold.analysis.describe.headings import heading_words
from kinfold.analysis.describe.wording import counted, period, plain_words, shortened

_LENGTH = re.compile(r"(tenure|duration)$|^time (since|until) ")
_UNIT = re.compile(r"(.*\b(?:tenure|age|length|duration|term)) (?:in )?(day|week|month|year)s")
_PLURAL = re.compile(r"(?:number (?:of )?)?((?:\w+ )*?\w+[^\Wsui]s(?: \w+ed| (?:on|of|since) .+)?)")
_WINDOW = re.compile(r"(\d+)-day (.+)")
_MEASURES = re.compile(r"\b(charge|sale|fee|rate|value|earning|saving|second|minute|hour)s\b")
_PLAN = re.compile(r"\b(plan|tier|package)$")
_CHANNEL = re.compile(r"(acquisition |signup |marketing |lead )?(channel|source)")
_PAYMENT = re.compile(r"(preferred )?payment( method| type| mode)?")
_QUANTITIES = {
    "very low": "very few", "low": "few", "lower": "fewer", "medium": "a medium number of",
    "higher": "more", "high": "many", "very high": "very many",
}  # fmt: skip
_EVENTS = {
    "activation": "activated", "close": "closed", "create": "created", "creation": "created",
    "date": "dated", "join": "joined", "registration": "registered", "sign up": "signed up",
    "signup": "signed up", "start": "started", "time": "dated", "birth": "born",
}  # fmt: skip
_NO_ANSWER = re.compile(r"unknown|other|n/?a|not (given|known|specified)|unspecified")


def flag_phrase(column: str, holds: bool) -> str:
    """Such as "paperless billing" or "no paperless billing"; "not active" for `IsActive`."""
    words = heading_words(column)
    first, _, rest = words.partition(" ")
    if first in ("is", "has", "was") and rest:
        words = rest
    if holds:
        return words
    return f"not {words}" if first == "is" or words.endswith("ed") else f"no {words}"


def is_answer(level: str) -> bool:
    return level.casefold() in ("yes", "no")


def says_nothing(level: str) -> bool:
    return bool(_NO_ANSWER.fullmatch(level.casefold()))


def level_phrase(column: str, level: str) -> str:
    """Such as "month-to-month contract", "no tech support", "via paid ads", "state: NJ"."""
    if is_answer(level):
        return flag_phrase(column, level.casefold() == "yes")
    return "".join(_level_parts(column, level))


def either_phrase(column: str, levels: tuple[str, str]) -> str:
    """Such as "one year or two year contract"."""
    parts = (_level_parts(column, level) for level in levels)
    first, second = sorted(parts, key=lambda it: (it[1].startswith("no "), it[1]))
    if (first[0], first[2]) == (second[0], second[2]):
        return f"{first[0]}{first[1]} or {second[1]}{first[2]}"
    ending = first[2] * (not second[1].endswith(first[2]))
    return f"{first[0]}{first[1]}{ending} or {''.join(second)}"


def _level_parts(column: str, level: str) -> tuple[str, str, str]:
    """What comes before the category, the category, and what comes after it."""
    name, value = heading_words(column), shortened(level.replace("_", " "))
    words = value.casefold().split()
    if len(words) > 1 and (words[0] == "no" or set(words) & set(name.casefold().split())):
        return "", plain_words(value), ""
    if re.fullmatch(r"[^\W\d]+([ -][a-z]+){1,2}", value):
        value = value.lower()
    is_short = len(value) <= 3 - value.isupper() and not _PLAN.search(name)
    if is_short or not re.fullmatch(r"[^\W\d]+([ -][^\W\d]+){0,2}", value):
        return f"{name}: ", value, ""
    if _CHANNEL.fullmatch(name) and not says_nothing(value):
        return "via ", value, ""
    if _PAYMENT.fullmatch(name) and not says_nothing(value):
        return "paying by ", value, ""
    return "", value, f" {name}"


def size_phrase(words: str, size: str) -> str:
    """Such as "high balance", or "long tenure", which needs no "months"."""
    if _LENGTH.search(noun := with_unit(words)[0]):
        return f"{size.replace('low', 'short').replace('high', 'long')} {noun}"
    return f"{size} {words}"


def with_unit(words: str) -> tuple[str, str]:
    """("tenure", "month") for "tenure in months"; the unit is empty where none is named."""
    found = _UNIT.fullmatch(words)
    return (found[1], found[2]) if found else (words, "")


def things_counted(words: str) -> str | None:
    """Such as "support calls" or "features used", if the column counts things."""
    if (recent := _WINDOW.fullmatch(words)) and (things := things_counted(recent[2])):
        return f"{things} in {recent[1]} days"
    found = _PLURAL.fullmatch(re.sub(r"^(?:total )?(.*[^\Wsxyh]) count$", r"\1s", words))
    return found[1] if found and not _MEASURES.search(words) else None


def quantity_phrase(things: str, size: str) -> str:
    """Such as "few logins", for counts too large to name by their bounds."""
    return f"{_QUANTITIES[size]} {things}"


def count_phrase(things: str, least: int | None, most: int | None) -> str:
    if least is None:
        return {0: f"no {things}", 1: f"0 to 1 {things}"}.get(most or 0, f"up to {most} {things}")
    return f"{least}+ {things}" if most is None else f"{least} to {most} {things}"


def range_phrase(words: str, unit: str, least: int | None, most: int | None) -> str:
    """Such as "tenure up to 12 months" or "age 30 to 45"."""
    if least is None:
        return f"{words} up to {counted(str(most), unit)}" if most else f"zero {words}"
    if most is None:
        return f"{words} {least}+ {unit}{'s' * bool(unit)}".rstrip()
    return f"{words} {least} to {counted(str(most), unit)}"


def event_phrase(words: str) -> str:
    """What happened on a date column's day: "signed up" for "signup"."""
    return _EVENTS.get(words, words)


def ago_phrase(event: str, after: int | None, within: int | None) -> str:
    """Such as "signed up 3 to 6 months ago". The bounds are days."""
    if after is None:
        amount, unit = period(within or 0)
        return f"{event} in the last {counted(amount, unit).removeprefix('1 ')}"
    first = period(after)
    if within is None:
        return f"{event} over {counted(*first)} ago"
    last = period(within)
    return f"{event} {first[0] if first[1] == last[1] else counted(*first)} to {counted(*last)} ago"
