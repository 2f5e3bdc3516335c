"""What each interface calls an option.

Messages name options as the API does: `columns.amount`, `churn.as_of`, `kind=features`, or a name
in backticks. The command line and the web page put their own words in place of those.
"""

import re
from collections.abc import Mapping
from typing import Literal

Interface = Literal["api", "page"]

# The first choice skips quoted text, which is the user's. The page runs this pattern too.
OPTION = (
    r"""(?<!\w)'[^']*'|`((?:\w+\.)?\w+)`"""
    r"""|\b(churn\.signals = \{[^}]*\}|(?:columns|churn)\.\w+|kind=\w+|products_dataset_id)"""
)
_SIGNAL_EXAMPLE = 'churn.signals = {"tenure": "low"}'

USES = {
    "customer_id": "Customer id",
    "guest_id": "Id of guests",
    "churn": "Says who has left",
    "value": "Recurring revenue",
    "feature": "Customer trait",
    "low": "Warns when low",
    "high": "Warns when high",
    "date": "Date of the row",
    "start": "Start date",
    "end": "End date",
    "period_end": "End of the billing period",
    "interval": "Billing interval",
    "trial_end": "End of the trial",
    "order_id": "Order number",
    "amount": "Amount",
    "quantity": "Quantity",
    "unit_price": "Unit price",
    "category": "Product category",
    "product": "Product",
    "status": "Payment status",
    "refunded": "Refunded amount",
    "currency": "Currency",
    "label": "Product name",
    "type": "Kind of event",
    "carried": "Call list only",
    "ignored": "Left out",
}
_USE_OF = {"exclude": "ignored", "include": "feature", "hierarchy": "product"}
_FIELDS = {
    "columns.carry": "In call list",
    "churn.positive": "Values that mean ‘has left’",
    "churn.horizon_days": "Days within which customers may leave",
    "churn.as_of": "Day to predict from",
    "as_of": "Day to predict from",
    "churn.signals": "Used as: Warns when low or high",
    _SIGNAL_EXAMPLE: "Used as: Warns when low or high",
    "products_dataset_id": "Add more files",
    "related": "Used as",
    "limit": "Customers in all",
    "control_share": "Share held out",
    "horizon_days": "Days until it is judged",
    "name": "Name",
    "n_segments": "Number of segments",
    "series": "Series",
    "kind": "One row is",
    "kind=features": "One row is: A customer",
    "kind=subscriptions": "One row is: A subscription or invoice",
    "kind=transactions": "One row is: A purchase",
    "encoding": "Encoding",
    "delimiter": "Delimiter",
    "decimal": "Decimal mark",
    "date_format": "Date format",
    "header_row": "Line of the column names",
    "sheet": "Sheet",
    "shifted_rows": "Rows with shifted cells",
}
_USED_AS = {
    f"columns.{option}": f"Used as: {USES[_USE_OF.get(option, option)]}"
    for option in (*USES, *_USE_OF)
}
PAGE_LABELS = {option: f"“{label}”" for option, label in (_USED_AS | _FIELDS).items()}

LEFT_OUT = {
    "not_paid": "cancelled, failed or never paid",
    "no_customer": "with no customer",
    "no_date": "with no date",
    "stray_date": "dated far from the rest",
    "overlap": "exported twice",
    "after_as_of": "after the job’s day",
}


def flags_for(names: Mapping[str, object]) -> dict[str, str]:
    """The terms of a command that has a flag for each of these names."""
    flags = {name: f"--{name.replace('_', '-')}" for name in names}
    terms = {part + name: flags[name] for name in flags for part in ("", "columns.", "churn.")}
    terms |= {it: it.replace("kind=", "--kind ") for it in _FIELDS if it.startswith("kind=")}
    return terms | {"products_dataset_id": "--products", _SIGNAL_EXAMPLE: "--signals tenure=low"}


def reword(message: str, terms: Mapping[str, str]) -> str:
    """An option that the interface lacks keeps its name."""
    return re.sub(OPTION, lambda found: terms.get(found[1] or found[2], found[0]), message)
