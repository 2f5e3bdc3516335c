"""How well the risks rank and how well they are calibrated, beside the usual alternatives."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from benchmarks.reporting import DATA, print_table
from benchmarks.table_quality import TABLES, peers_matrix, upload
from kinfold.analysis.options import ChurnOptions, Options
from kinfold.analysis.run import analyse
from kinfold.tables.inputs import Inputs
from kinfold.tables.schema import ColumnChoices

SEEDS = 5

# Each log's product file, and the horizon asked for; None leaves the choice to the analysis.
LOGS = (
    ("cj_transactions.parquet", "cj_products.parquet", None),
    ("online_retail.csv.gz", None, None),
    ("superstore.csv", None, None),
    ("superstore.csv", None, 180),
)


def calibration_error(outcome: np.ndarray, risks: np.ndarray) -> float:
    """The mean gap between risk and rate over ten bins of equal count."""
    bins = np.array_split((risks - outcome)[np.argsort(risks, kind="stable")], 10)
    return float(np.mean([abs(part.mean()) for part in bins]))


def measure_table(name: str, outcome_column: str | None, folder: Path) -> list[object]:
    """Means over seeds. The risks are judged as delivered, not by the job's own metrics."""
    table, columns = upload(DATA / "tables" / name, folder), ColumnChoices(churn=outcome_column)
    X, y = peers_matrix(table, Options(columns=columns))
    # Its leaves hold 20 rows or more, so rarer categories only cost the booster time.
    splittable = np.count_nonzero(X, axis=0) >= 20
    figures = []
    for seed in range(SEEDS):
        result = analyse(Inputs.of(table), Options(columns=columns, seed=seed))
        folds = StratifiedKFold(5, shuffle=True, random_state=seed)
        peers = (
            (HistGradientBoostingClassifier(random_state=seed), X[:, splittable]),
            (LogisticRegression(max_iter=500), X),
        )
        risks = [
            cross_val_predict(*peer, y, cv=folds, method="predict_proba")[:, 1] for peer in peers
        ]
        own = result.assignments["churn_risk"].to_numpy()
        aucs = [roc_auc_score(y, scores) for scores in (*risks, own)]
        figures.append([result.metrics.risk.simple_rule.auc, *aucs, calibration_error(y, own)])
    rule, boosting, logistic, auc, error = np.mean(figures, axis=0)
    lead = f"{auc - max(boosting, logistic):+.4f}"
    return [name, rule, logistic, boosting, auc, lead, error, len(result.options.columns.exclude)]


def measure_log(name: str, products: str | None, horizon: int | None, folder: Path) -> list[object]:
    table = upload(DATA / "logs" / name, folder)
    catalogue = products and upload(DATA / "logs" / products, folder)
    result = analyse(Inputs.of(table, catalogue), Options(churn=ChurnOptions(horizon_days=horizon)))
    everyone, backtest = result.metrics.risk, result.metrics.backtest
    return [
        name,
        f"{backtest.horizon_days}{' (asked)' if horizon else ''}",
        everyone.simple_rule.auc,
        everyone.auc,
        backtest.active.simple_rule.auc,
        backtest.active.auc,
        everyone.calibration_error,
        f"{backtest.return_rate:.0%}",
        "no" if result.assignments["churn_risk"].is_null().all() else "yes",
    ]


def main() -> None:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        print_table(
            f"Risk on tables: out-of-fold AUC, mean of {SEEDS} seeds",
            [
                "Table",
                "Best column",
                "Logistic regression",
                "Gradient boosting",
                "kinfold",
                "Against the better peer",
                "Calibration error",
                "Leaking columns",
            ],
            (measure_table(name, column, folder) for name, column in TABLES.items()),
        )
        print_table(
            "Risk on logs: back-test AUC",
            [
                "Log",
                "Horizon, days",
                "Recency",
                "kinfold",
                "Recency, active only",
                "kinfold, active only",
                "Calibration error",
                "Lapsed who returned",
                "Verdicts",
            ],
            (measure_log(*log, folder) for log in LOGS),
        )


if __name__ == "__main__":
    main()
