"""Which value of a churn column means that the customer left. It is never guessed."""

import re

import polars as pl

from kinfold.errors import InvalidInput
from kinfold.tables.roles import names
from kinfold.tables.roles.glossary import in_english
from kinfold.tables.schema import Column, GivenPositive, Positive
from kinfold.tables.values.cells import categories, each, fold, is_no_value, parse_boolean

MAX_LABELS = 12
ANY_VALUE = "*"  # as the churned value: whoever has a filled cell left, and the others stayed
_LEFT = re.compile(
    r"\b(churn(ed|er)?|attrit(ed|ion)|cancell?ed|exited|left|leaver?|lost|lapsed|inactive|closed"
    r"|terminated|expired|former|defected|deactivated|deleted|unsubscribed|gone|ended|parti|流失)\b"
)
_STAYED = re.compile(r"\b(active|retained|stay(ed)?|existing|current|renewed|loyal)\b")
_NEGATION = re.compile(r"\b(no|not|non|never|nicht|nao|didn t)\b")
NEVER = re.compile(r"\b(9999|2999|0001|1900)\b")
_NEVER_BEGAN = re.compile(r"incomplete|trial")
_NOT_YET = re.compile(r"\b(risk|pending|likely|may|will|won)\b")
# Under such a name, 1 says that the customer belongs, or once did.
_BELONGING = re.compile(
    r"\b(member(ship)?|subscri(ber|ption)|enroll?(ed|ment)|belong(s|ing)?|registered|insured"
    r"|patron|donor|participa\w+|mitglied\w*|membr[eo]|miembro|socio|abonn\w+|lid|会員|会员)s?\b"
    r"|^((is|has|are) )?(an? |our )?(customer|client|user|account|contract)( (flag|yn|ind))?$"
)


def says_left(value: str) -> bool:
    """`Attrited Customer` and `Not active` do; `Not churned` and `Churn risk` do not."""
    pattern = _STAYED if names.mentions(value, _NEGATION) else _LEFT
    return names.mentions(value, pattern) and not names.mentions(value, _NOT_YET)


def says_stayed(value: str) -> bool:
    return names.mentions(value, _STAYED)


def _meaning(value: str) -> str | bool:
    """Yes, Y, TRUE and 1 are one answer."""
    answer = parse_boolean(value)
    return fold(value) if answer is None else answer


def churned_value(column: Column, cells: pl.Series, positive: GivenPositive | None) -> Positive:
    """The caller's value as the column spells it, or the one that the column itself shows."""
    if isinstance(positive, list):
        spelt = sorted({_one_value(column, cells, value) for value in positive})
        return spelt if len(spelt) > 1 else spelt[0]
    return _one_value(column, cells, positive)


def means_left(column: Column, cells: pl.Series) -> Positive | None:
    """The values of a subscription's status that mean "left", if the column itself shows them."""
    statuses = categories(cells).drop_nulls().unique().cast(pl.String).sort().to_list()
    left = [it for it in statuses if says_left(it) and not names.mentions(it, _NEVER_BEGAN)]
    if column.type == "category" and 0 < len(left) <= MAX_LABELS:
        return left if len(left) > 1 else left[0]
    try:
        return churned_value(column, cells, None)
    except InvalidInput:
        return "Churned" if any(map(says_stayed, statuses)) else None


def _one_value(column: Column, cells: pl.Series, positive: str | bool | int | None) -> str:
    name = column.name
    if positive == ANY_VALUE or (positive is None and column.type == "date"):
        return ANY_VALUE
    if cells.n_unique() > 10 * MAX_LABELS:
        raise _not_a_label(name)
    spellings: list[str] = categories(cells).drop_nulls().unique().cast(pl.String).sort().to_list()
    values = {_meaning(value): value for value in spellings if not is_no_value(value)}
    if len(values) > MAX_LABELS:
        raise _not_a_label(name)
    listed = ", ".join(map(repr, values.values())) or "no values"
    answers = all(isinstance(meaning, bool) for meaning in values)
    if positive is not None:
        meaning = _meaning(str(positive))
        # A table in which nobody has left yet lacks the value, and is not wrong.
        unused = len(values) < 2 and (
            isinstance(meaning, bool) if answers else says_left(str(positive))
        )
        if meaning in values or unused:
            return values.get(meaning, str(positive))
        raise InvalidInput(
            "unknown_churn_value",
            f"churn.positive is {positive!r}, but {name!r} holds {listed}. Use one of those.",
            column=name,
        )
    if answers and (answer := _answer_that_means_left(name)) is not None:
        return values.get(answer, "Yes" if answer else "No")
    left = [value for value in values.values() if says_left(value)]
    if len(left) == 1 and True not in values:
        return left[0]
    if len(values) == 1 and not answers and says_stayed(listed):
        return "Churned"
    raise InvalidInput(
        "churn_value_needed",
        f"{name!r} holds {listed}. Set churn.positive to the one that means the customer left, "
        f"to a list if several do, or to {ANY_VALUE!r} if it is blank for those who stayed.",
        column=name,
    )


def _answer_that_means_left(name: str) -> bool | None:
    if names.says(name, names.STAYED):
        return False
    if names.says(name, names.LEFT):
        return True
    words = in_english(names.words(name))
    if says_left(name) and not re.search("retain|retention|renew|stay", words):
        return True
    unclear = names.says(name, names.STANDING) or re.search(
        r"activ|retain|retention|renew|stay|current|alive|loyal|subscribed|paying|\b(no|not|still)\b",
        words,
    )
    return None if unclear or _BELONGING.search(words) else True


def _not_a_label(name: str) -> InvalidInput:
    return InvalidInput(
        "not_a_churn_label",
        f"{name!r} has more than {MAX_LABELS} different values, so it does not say who left. "
        "Set columns.churn to a column with values such as Yes and No, or churn.positive to "
        f"{ANY_VALUE!r} if this one is filled only for those who left.",
        column=name,
    )


def has_left(label: str, positive: Positive) -> bool | None:
    if positive == ANY_VALUE:
        # Databases write "never" as a year such as 9999, and people as No.
        return not (is_no_value(label) or _meaning(label) is False or NEVER.search(label))
    leaving = positive if isinstance(positive, list) else [positive]
    return None if is_no_value(label) else _meaning(label) in map(_meaning, leaving)


def churned(cells: pl.Series, positive: Positive) -> pl.Series:
    """Boolean, and null where the cell does not say."""
    left = each(cells, lambda label: has_left(label, positive), pl.Boolean)
    return left.fill_null(False) if positive == ANY_VALUE else left
