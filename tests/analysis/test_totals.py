"""What a job says that it counted."""

from dataclasses import replace
from datetime import date

import polars as pl
import pytest

from kinfold.analysis.options import Options
from kinfold.analysis.run import analyse
from kinfold.analysis.scoring import score_records
from kinfold.analysis.series.series import Series
from kinfold.analysis.totals import with_totals
from kinfold.tables.inputs import Inputs
from kinfold.tables.schema import RULES, Totals
from tests.analysis.jobs import codes, reopened
from tests.tables.shop import CUSTOMERS, ORDERS, PRICES, SALES, export


def frame(per_item=False, **cells):
    return pl.read_csv(export(",".join(cells), cells, per_item=per_item).encode())


def worth(keep):
    return pytest.approx(sum(it.worth for it in ORDERS if keep(it)))


def test_totals_follow_the_jobs_choices_and_say_what_was_left_out(jobs):
    log = frame(
        order_id="n",
        customer="f'C{buyer}' * (buyer > 0)",
        date="day",
        net="worth",
        gross="2 * worth",
        status="'paid' if n % 10 else 'failed'",
    )
    inputs, cut = Inputs.of(with_totals(jobs.table(log))), date(2024, 9, 1)
    plain, gross, earlier = (
        analyse(inputs, Options(n_segments=2, **it))
        for it in ({}, {"columns": {"amount": "gross"}}, {"churn": {"as_of": cut}})
    )
    totals, known = plain.metrics.totals, [it for it in ORDERS if it.buyer]
    assert totals == inputs.main.profile.totals
    assert (totals.customers, totals.orders) == (23, sum(it.number % 10 > 0 for it in known))
    assert (totals.first_day, totals.last_day) == (known[0].day, known[-1].day)
    assert totals.amount == worth(lambda it: it.buyer and it.number % 10)
    assert totals.left_out == {
        "no_customer": worth(lambda it: not it.buyer and it.number % 10),
        "not_paid": worth(lambda it: it.buyer and not it.number % 10),
    }
    assert gross.metrics.totals.amount == 2 * totals.amount
    assert "rival_columns" in codes(plain) and "rival_columns" not in codes(gross)

    then = earlier.metrics.totals
    assert then.customers == earlier.assignments.height and then.last_day <= cut
    assert then.amount == worth(lambda it: it.buyer and it.number % 10 and it.day <= cut)
    assert then.amount + then.left_out["after_as_of"] == pytest.approx(totals.amount)


def test_a_series_does_not_inherit_what_the_first_version_misread(jobs):
    log = frame(customer="f'C{buyer}'", date="day", net="worth", gross="2 * worth")
    model = jobs.run(log.drop("net"), n_segments=2).model
    for rules, times in ((RULES, 2), (1, 1)):
        earlier = replace(model, profile=model.profile.model_copy(update={"rules": rules}))
        result = analyse(Inputs.of(jobs.table(log)), Options(), Series(earlier))
        assert result.metrics.totals.amount == pytest.approx(times * SALES)


def test_invoices_add_up_net_of_refunds(jobs):
    invoices = pl.DataFrame(
        {
            "customer_id": f"C{i}",
            "invoice_date": date(2024, month, 3 + i),
            "billing_interval": "month",
            "amount": 20,
            "amount_refunded": 5 * (i == 1),
            "status": "void" if (i, month) == (2, 4) else "paid",
        }
        for i in range(20)
        for month in range(1, 11)
    )
    profile = with_totals(jobs.table(invoices)).profile
    assert profile.kind == "subscriptions"
    assert profile.totals == Totals(
        customers=20,
        orders=199,
        amount=199 * 20 - 50,
        first_day=date(2024, 1, 3),
        last_day=date(2024, 10, 22),
        refunded=50,
        left_out={"not_paid": 20},
    )


def test_a_product_file_lends_its_prices_and_names(jobs):
    keys = {name: 100 + place for place, name in enumerate(PRICES)}
    log = frame(True, customer="f'C{buyer}'", date="day", ProductKey=f"{keys}[item]", qty="count")
    products = pl.DataFrame(
        {
            "ProductKey": keys.values(),
            "ProductDescription": [f"Made of {name} and more." for name in keys],
            "ProductName": list(keys),
            "ProductPrice": PRICES.values(),
        }
    )
    result = jobs.run(log, products=products, n_segments=2)
    totals = result.metrics.totals
    assert (totals.customers, totals.amount) == (CUSTOMERS, pytest.approx(SALES))
    assert "no_amount_column" not in codes(result)
    assert "Made of" not in result.overview.model_dump_json()

    [first] = result.assignments.filter(customer_id="C1").to_dicts()
    records = log.filter(customer="C1").to_dicts()
    scored = score_records(reopened(result.model), records, None).assignments
    assert first["value"] and scored["value"].item() == first["value"]
