"""One small shop's orders, to be written in any layout, and what they come to."""

import csv
import random
from dataclasses import dataclass
from datetime import date, timedelta

from kinfold.analysis.totals import with_totals
from tests.tables.files import as_csv

PRICES = {"Mug": 9.5, "Cap": 15.0, "Tea": 4.25, "Rug": 61.0, "Pen": 2.0, "Jar": 7.75}
CUSTOMERS = 24


@dataclass(frozen=True)
class Order:
    number: int
    buyer: int
    day: date
    items: dict[str, int]

    @property
    def worth(self):
        return sum(PRICES[name] * count for name, count in self.items.items())


def _orders():
    rng = random.Random(0)
    days = sorted(date(2024, 1, 13) + timedelta(rng.randrange(300)) for _ in range(4 * CUSTOMERS))
    buyers = rng.sample(list(range(CUSTOMERS)) * 4, len(days))
    baskets = (rng.sample(list(PRICES), rng.randint(1, 3)) for _ in days)
    return [
        Order(1001 + i, buyers[i], days[i], {name: rng.randint(1, 3) for name in basket})
        for i, basket in enumerate(baskets)
    ]


ORDERS = _orders()
SALES = sum(order.worth for order in ORDERS)


def export(header, cells, *, per_item=False, once=(), orders=ORDERS):
    """A CSV whose `cells` are expressions, by column. Those in `once` are on an order's first line.

    A column with no expression stays blank.
    """
    [columns] = csv.reader([header])
    assert cells.keys() <= set(columns), cells.keys() - set(columns)
    code = {name: compile(cell, name, "eval") for name, cell in cells.items()}
    rows = []
    for order in orders:
        for place, (item, count) in enumerate(list(order.items.items())[: None if per_item else 1]):
            known = {
                **vars(order),
                "n": order.number,
                "worth": order.worth,
                "mail": f"buyer{order.buyer}@example.com",
                "name": f"Ann {chr(65 + order.buyer)}lee",
                "place": place,
                "item": item,
                "count": count,
                "price": PRICES[item],
                "later": order.day + timedelta(30),
            }
            shown = (it for it in code if not (place and it in once))
            row = {it: eval(code[it], known) for it in shown}
            row = {it: round(v, 2) if isinstance(v, float) else v for it, v in row.items()}
            rows.append([row.get(it, "") for it in columns])
    return as_csv([columns, *rows])


def counted(table):
    """Customers, orders and net money, as a job with no options counts them."""
    totals = with_totals(table).profile.totals
    return totals.customers, totals.orders, totals.amount


def warned(table):
    return {notice.code: notice.columns for notice in table.profile.warnings}
