"""The parts that a feature table's columns play."""

from kinfold.notices import Notice
from kinfold.tables.roles import names
from kinfold.tables.roles.sample import PHONE, ColumnSample, ranked
from kinfold.tables.values.cells import fold, parse_boolean
from kinfold.tables.values.ids import EMAIL
from kinfold.tables.values.labels import ANY_VALUE, MAX_LABELS, churned, says_left
from kinfold.tables.values.numbers import numbers

PERSONAL = "name or contact detail"
_MEASURE = r"[0-9]{1,3}|[0-9]+[.,][0-9]*[1-9].*"  # too short or too exact to name anyone


def churn_label(found: list[ColumnSample]) -> ColumnSample | None:
    few = [
        e
        for e in found
        if e.column.type != "date"
        and e.column.distinct <= 2 * MAX_LABELS
        and len(set(map(fold, e.probe))) <= MAX_LABELS
    ]
    # A column of counts that is called "cancelled" is no label.
    answers = [e for e in few if e.column.type != "number" or e.mostly(r"[01]([.,]0)?")]
    candidates = [
        *sorted(ranked(few, names.LEFT[:1]), key=lambda e: len(e.probe) > 2),
        *ranked(answers, names.LEFT[1:]),
        *(e for e in ranked(few, names.STANDING) if any(map(says_left, e.probe))),
        *ranked(answers, names.STAYED),
        *(e for e in answers if _answers_on_churn(e)),
        *(e for e in few if _spells_out_churn(e)),
    ]
    return next(iter(candidates), None) or _unnamed_label(few)


def _unnamed_label(few: list[ColumnSample]) -> ColumnSample | None:
    """A flag such as `deleted`, or any column of two values of which one is such as Cancelled."""
    pairs = [it for it in few if len(set(map(fold, it.probe))) == 2]
    flags = [it for it in ranked(pairs, names.GONE) if None not in map(parse_boolean, it.probe)]
    worded = [
        it
        for it in pairs
        if sum(map(says_left, set(map(fold, it.probe)))) == 1
        and any(names.says(value, names.GONE) for value in it.probe)
        and not names.mentions(it.name, names.OTHER_MATTER_WORDS)
    ]
    for sample in (*flags, *sorted(worded, key=lambda it: names.words(it.name))):
        detail = (
            f"{sample.name!r} was taken to say who has left, because no column is named so. If it "
            "does not, list it in columns.exclude, or set columns.churn to another."
        )
        doubt = Notice(code="churn_by_values", detail=detail, columns=[sample.name])
        sample.doubts["churn"] = doubt
        return sample
    return None


def _leaving_date(found: list[ColumnSample]) -> ColumnSample | None:
    """A date that everyone has is a term of the contract, not a record of who left."""
    days = ranked(found, names.LEFT_ON, "date")
    return next((e for e in days if not churned(e.cells, ANY_VALUE).all()), None)


def _answers_on_churn(sample: ColumnSample) -> bool:
    is_answer = sample.column.type in ("boolean", "number")
    return is_answer and names.mentions(sample.name, names.CHURN_WORDS)


def _spells_out_churn(sample: ColumnSample) -> bool:
    """Whatever its name, a column of Churned and Retained is the label."""
    values = set(map(fold, sample.probe))
    return len(values) <= 3 and sum(names.says(value, names.LEFT[:1]) for value in values) == 1


def table_customer(found: list[ColumnSample]) -> ColumnSample | None:
    keys = [e for e in found if e.can_be_key and 2 * e.filled > len(e.cells)]
    named = ranked(keys, (*names.OWN_KEY, *names.CUSTOMER[2:]))
    whole = [e for e in keys if e.column.distinct > 0.98 * len(e.cells)]
    codes = [
        e
        for e in whole
        if (e.is_code or names.mentions(e.name, names.KEY_WORDS))
        and not (_is_personal(e) or names.says(e.name, names.ROW_NUMBER))
        and e.filled > 5
    ]
    addresses = [e for e in ranked(keys, names.CONTACT[:1]) if e.mostly(EMAIL)]
    is_of_people = any(e.uniqueness > 0.9 for e in ranked(keys, names.CUSTOMER))
    is_weak = named and names.says(named[0].name, names.CUSTOMER[4:])
    lacking = is_weak and named[0] not in whole
    candidates = [
        # A column that is plainly the id stays it even with repeats, which are refused by name.
        *ranked(keys, names.CUSTOMER[:2]),
        # So does an e-mail that keeps coming back: these rows are not customers.
        *(e for e in addresses if e.uniqueness < 0.8 and len(e.values) > 5 and not is_of_people),
        # A user name that guests lack gives way to the e-mail that everyone has.
        *(e for e in addresses if e in whole and lacking),
        *(e for e in named if e.uniqueness > 0.9),
        *(e for e in named if e.uniqueness >= 0.5),
        *sorted(codes, key=lambda e: names.words(e.name)),
        *(e for e in whole if e.mostly(EMAIL) and e.filled == len(e.cells)),
        *(e for e in ranked(whole, names.CONTACT) if e.column.distinct == len(e.cells)),
    ]
    return next(iter(candidates), None)


def assign_table_roles(found: list[ColumnSample], label: ColumnSample | None) -> None:
    customer, label = table_customer(found), label or _leaving_date(found)
    if label:
        label.column.role = "churn"
    if customer:
        customer.column.role = "customer_id"
    assign_features([sample for sample in found if sample not in (customer, label)])
    features = [sample for sample in found if sample.column.role == "feature"]
    revenues = ranked(features, names.RECURRING_REVENUE, "number")
    if len(revenues) == 1:
        revenues[0].column.role = "value"


def assign_features(found: list[ColumnSample]) -> None:
    """Make each a feature, or give the reason why it is none."""
    for sample in found:
        sample.column.reason = _why_not_a_feature(sample)
        sample.column.role = "ignored" if sample.column.reason else "feature"


def _why_not_a_feature(sample: ColumnSample) -> str | None:
    column, rows = sample.column, len(sample.cells)
    if not sample.probe:
        return "empty"
    spellings = set(map(fold, sample.values.head(MAX_LABELS).to_list()))
    if len(spellings) == 1 and sample.filled == rows:
        return "constant"
    # These stay whatever they hold, so that the check for give-away columns sees and names them.
    if names.mentions(column.name, names.OUTCOME_WORDS):
        return None
    if rows >= 20 and sample.filled <= max(1, rows / 1000):
        return "almost empty"
    if _is_personal(sample):
        return PERSONAL
    if _counts_rows(sample):
        return "row number"
    is_key = names.mentions(column.name, names.KEY_WORDS) and sample.can_be_key
    if is_key and column.distinct > MAX_LABELS and sample.uniqueness > 0.1:
        return None if _is_measure(sample) else "identifier"
    if column.type == "text":
        if sample.mostly(r"[-+]?[0-9]+[.,][0-9]+"):
            return "numbers mixed with text"
        return "identifier" if sample.is_code else "free text"
    return None


def _is_measure(sample: ColumnSample) -> bool:
    return sample.column.type == "number" and sample.mostly(_MEASURE)


def _is_personal(sample: ColumnSample) -> bool:
    if sample.mostly(EMAIL) or (sample.can_be_key and sample.mostly(PHONE)):
        return True
    # Phone, as one of three ways to make contact or as years on the line, is no one's number.
    varied = sample.column.distinct > MAX_LABELS or sample.uniqueness > 0.7
    named = names.mentions(sample.name, names.PERSONAL_WORDS) and sample.can_be_key
    return named and varied and not _is_measure(sample)


def _counts_rows(sample: ColumnSample) -> bool:
    """Whether the column holds each number of a run once, or is called a row number."""
    if sample.column.distinct < len(sample.cells) or not sample.mostly("[0-9]+"):
        return False
    if names.says(sample.name, names.ROW_NUMBER):
        return True
    steps = numbers(sample.values, ".").sort().diff().drop_nulls()
    return len(steps) >= 20 and (steps == 1).sum() >= 0.99 * len(steps)
