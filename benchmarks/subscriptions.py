"""Who leaves next among today's subscribers: the risks against what then happened.

Each file is cut at a day and analysed with no options. The peers are what an
analyst would build, knowing the file: rows rebuilt at the end of each earlier month, from the
columns that were known then.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.reporting import DATA, print_table
from benchmarks.table_quality import upload
from kinfold.analysis.options import ChurnOptions, Options
from kinfold.analysis.run import analyse
from kinfold.samples import subscription_business
from kinfold.samples.subscriptions import TODAY
from kinfold.tables.inputs import Inputs

FOLDER = DATA / "subscriptions"
YEAR_END = date(2026, 12, 31)

# The paying customers on a day, with their features and the day on which their `spell` `end`s.
Rebuild = Callable[[date], pl.DataFrame]


@dataclass(frozen=True)
class Case:
    name: str
    rows: pl.DataFrame  # the file, as exported on `day`
    day: date
    horizon: int
    truth: pl.DataFrame  # customer_id, left
    rebuild: Rebuild


def _days(first: str | date, last: str | date) -> pl.Expr:
    first_day, last_day = (
        pl.col(it) if isinstance(it, str) else pl.lit(it) for it in (first, last)
    )
    return (last_day - first_day).dt.total_days()


def from_spells(rows: pl.DataFrame, start: str, end: str, traits: list[str]) -> Rebuild:
    def rebuild(day: date) -> pl.DataFrame:
        running = rows.filter(pl.col(start) <= day, pl.col(end).fill_null(date.max) > day)
        tenure = _days(start, day)
        return running.unique("customer_id", keep="first", maintain_order=True).select(
            "customer_id", *traits, tenure=tenure, log_tenure=tenure.log1p(), end=end
        )

    return rebuild


def from_periods(rows: pl.DataFrame, horizon: int, traits: list[str]) -> Rebuild:
    """`rows` has one row per customer and period, with its `begin` and `until`."""
    rows = rows.sort("begin").with_columns(
        first=pl.min("begin").over("customer_id"), end=pl.max("until").over("customer_id")
    )

    def rebuild(day: date) -> pl.DataFrame:
        running = rows.filter(pl.col("begin") <= day, pl.col("until") > day)
        tenure, to_renewal = _days("first", day), _days(day, "until")
        return running.unique("customer_id", keep="last", maintain_order=True).select(
            "customer_id",
            *traits,
            "end",
            tenure=tenure,
            log_tenure=tenure.log1p(),
            length=_days("begin", "until"),
            to_renewal=to_renewal,
            renews=to_renewal <= horizon,
        )

    return rebuild


def from_panel(rows: pl.DataFrame, traits: list[str]) -> Rebuild:
    left_in = pl.col("month").filter(pl.col("churned") == 1).min().over("customer_id")
    rows = rows.with_columns(end=left_in + timedelta(14))

    def rebuild(day: date) -> pl.DataFrame:
        month = rows.filter(pl.col("month") == day.replace(day=1), pl.col("churned") == 0)
        log_tenure = pl.col("tenure_months").log1p()
        return month.select("customer_id", *traits, "tenure_months", "end", log_tenure=log_tenure)

    return rebuild


def cases() -> Iterator[Case]:
    def read(name: str) -> pl.DataFrame:
        return pl.read_csv(FOLDER / f"{name}.csv.gz", try_parse_dates=True)

    def truth(name: str, horizon: int) -> pl.DataFrame:
        left = {30: "left_in_1_month", 90: "left_in_3_months"}[horizon]
        return read(f"{name}_next").select("customer_id", left=left)

    traits = ["plan", "mrr", "channel", "payment_method", "country", "features_used"]
    for horizon in (90, 30):
        for name in ("alltime", "alltime_dormant"):
            rebuild = from_spells(rows := read(name), "signup_date", "cancel_date", traits)
            yield Case(name, rows, YEAR_END, horizon, truth("alltime", horizon), rebuild)
        periods = (rows := read("invoices")).rename(
            {"invoice_date": "begin", "period_end": "until"}
        )
        rebuild = from_periods(periods, horizon, ["plan"])
        yield Case("invoices", rows, YEAR_END, horizon, truth("invoices", horizon), rebuild)
        rebuild = from_panel(rows := read("panel"), ["plan", "mrr", "channel", "features_used"])
        yield Case("panel", rows, YEAR_END, horizon, truth("panel", horizon), rebuild)
    yield _mavenflix()
    yield saas()
    business = subscription_business(8000, seed=5)
    traits = ["plan", "billing_interval", "channel", "payment", "onboarded", "seats", "country"]
    periods = business.invoices().rename({"invoice_date": "begin", "period_end": "until"})
    rebuild = from_periods(periods, 90, traits)
    yield Case("sample invoices", business.invoices(), TODAY, 90, business.future(), rebuild)


def _mavenflix() -> Case:
    whole = pl.read_csv(FOLDER / "mavenflix.csv", schema_overrides={"customer_id": pl.String})
    whole = whole.with_columns(pl.col("^.*_date$").str.to_date("%m-%d-%Y"))
    day = whole["created_date"].max() - timedelta(90)
    known = pl.when(pl.col("canceled_date") <= day).then("canceled_date")
    rows = whole.filter(pl.col("created_date") <= day).with_columns(known)
    paid = pl.col("was_subscription_paid") == "Yes"
    rebuild, later = (
        from_spells(it.filter(paid), "created_date", "canceled_date", []) for it in (rows, whole)
    )
    return Case("mavenflix", rows, day, 90, _outcomes(later(day), day, 90), rebuild)


def saas() -> Case:
    whole, day = pl.read_parquet(FOLDER / "saas_periods.parquet"), date(2026, 3, 31)
    rows = whole.filter(pl.col("start_date") <= day)

    def rebuilt(rows: pl.DataFrame) -> Rebuild:
        plans = rows.with_columns(total=pl.sum("mrr").over("account_id", "start_date"))
        plans = plans.filter(units="users").with_columns(
            customer_id=pl.col("account_id").cast(pl.String), begin="start_date", until="end_date"
        )
        return from_periods(plans, 90, ["product", "total", "quantity", "discount"])

    return Case(
        "saas_periods", rows, day, 90, _outcomes(rebuilt(whole)(day), day, 90), rebuilt(rows)
    )


def _outcomes(rows: pl.DataFrame, day: date, horizon: int) -> pl.DataFrame:
    return rows.select("customer_id", left=(_days(day, "end") <= horizon).fill_null(False))


def peers(case: Case) -> list[float]:
    """The AUC of logistic regression, and of boosting."""
    month_ends = pl.date_range(
        case.day - timedelta(730), case.day, "1mo", eager=True
    ).dt.month_end()
    days = [day for day in month_ends if day + timedelta(case.horizon) <= case.day]
    past = [(case.rebuild(day), day) for day in days]
    left = pl.concat(_outcomes(rows, day, case.horizon) for rows, day in past)["left"].to_numpy()
    today = case.rebuild(case.day).join(case.truth, on="customer_id")
    features = pl.concat([*(rows for rows, _ in past), today.drop("left")]).drop(
        "customer_id", "end"
    )
    if texts := features.select(pl.col(pl.String)).columns:
        features = features.to_dummies(texts)
    matrix = features.cast(pl.Float64).to_numpy()
    models = (
        make_pipeline(StandardScaler(), LogisticRegression(max_iter=500)),
        HistGradientBoostingClassifier(max_depth=4, learning_rate=0.05, random_state=0),
    )
    fitted = (model.fit(matrix[: len(left)], left) for model in models)
    return [
        roc_auc_score(today["left"], it.predict_proba(matrix[len(left) :])[:, 1]) for it in fitted
    ]


def measure(case: Case, folder: Path) -> list[object]:
    case.rows.write_csv(folder / "cut.csv")
    # The default is 90 days from the file's last row. A single month must begin on the right day.
    month = ChurnOptions(horizon_days=case.horizon, as_of=case.day)
    options = Options() if case.horizon == 90 else Options(churn=month)
    result = analyse(Inputs.of(upload(folder / "cut.csv", folder)), options)
    assert result.options.churn.horizon_days == case.horizon
    paying = case.truth.join(result.assignments, on="customer_id", how="left")
    risks, left = paying["churn_risk"].fill_null(0), paying["left"]
    auc, (logistic, boosting) = roc_auc_score(left, risks), peers(case)
    return [
        case.name,
        case.horizon,
        logistic,
        boosting,
        auc,
        f"{auc - max(logistic, boosting):+.3f}",
        result.metrics.risk.auc,
        f"{risks.sum():.0f}",
        left.sum(),
        f"{risks.sum() / left.sum():.2f}",
        (paying["status"] != "active").fill_null(True).sum(),
    ]


def main() -> None:
    header = ["File", "Days", "Logistic regression", "Boosting", "kinfold", "Against the better"]
    header += ["Reported", "Expected", "Left", "Ratio", "Paying, not `active`"]
    with TemporaryDirectory() as folder:
        rows = [measure(case, Path(folder)) for case in cases()]
    print_table("Who left next: AUC among paying customers, and leavers", header, rows)


if __name__ == "__main__":
    main()
