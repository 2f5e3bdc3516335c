"""The adapter for each shape of data."""

from kinfold.analysis.options import Options
from kinfold.analysis.timelines.contract import CustomerBase, Vocabulary
from kinfold.analysis.timelines.orders.customers import read_shoppers
from kinfold.analysis.timelines.snapshot.customers import read_snapshot
from kinfold.analysis.timelines.subscriptions.build import read_subscribers
from kinfold.tables.inputs import Inputs

_ADAPTERS = {
    "features": read_snapshot,
    "transactions": read_shoppers,
    "subscriptions": read_subscribers,
}


def build_customers(inputs: Inputs, options: Options, known: Vocabulary) -> CustomerBase:
    """Read the rows, and work out what is known of each customer. `options` are resolved."""
    return _ADAPTERS[inputs.main.profile.kind](inputs, options, known)
