"""Made-up data for the demo, tests and benchmarks."""

from kinfold.samples.customers import customer_table
from kinfold.samples.purchases import purchase_log
from kinfold.samples.subscriptions import Business, subscription_business

__all__ = ["Business", "customer_table", "purchase_log", "subscription_business"]
