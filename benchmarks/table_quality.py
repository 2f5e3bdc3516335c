"""How well six default segments rank held-out customers, and whether they stay real segments.

Each split goes the way a user's files do: 70% of the rows are read and analysed, and the fitted
model scores the other 30%. A customer's score is their segment's churn rate among the 70%.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from sklearn.base import ClassifierMixin
from sklearn.cluster import KMeans
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

from benchmarks.reporting import DATA, print_table
from kinfold.analysis.options import Options
from kinfold.analysis.run import analyse
from kinfold.analysis.scoring import score_table
from kinfold.tables.importing.read import read_table
from kinfold.tables.inputs import Inputs
from kinfold.tables.prepare.customers import prepare_customers
from kinfold.tables.schema import ColumnChoices, ReadOptions
from kinfold.tables.table import Table

SEGMENTS = 6
SPLITS = 5

# The outcome column is named only where it is not churn.
TABLES = {
    "telco.csv": None,
    "telco_extended.xlsx": None,
    "bank_churners.csv": None,
    "iranian_churn.csv": None,
    "bigml_churn_french.csv": None,
    "bank_full.csv": "y",
    "online_shoppers.csv": "Revenue",
}


def upload(path: Path, folder: Path, rows: np.ndarray | None = None) -> Table:
    """The file as the service would store it; or only these of its rows."""
    folder = folder / str(len(list(folder.iterdir())))
    folder.mkdir()
    if rows is not None:
        if path.suffix == ".xlsx":
            pl.read_excel(path, infer_schema_length=0)[rows].write_csv(folder / "part.csv")
        else:
            lines = np.array(path.read_bytes().splitlines(), object)
            (folder / "part.csv").write_bytes(b"\n".join([lines[0], *lines[rows + 1]]))
        path = folder / "part.csv"
    return read_table(path, ReadOptions(), folder / "table.parquet")


def peers_matrix(table: Table, options: Options) -> tuple[np.ndarray, np.ndarray]:
    """Standardised numbers and one-hot categories of the columns that a job uses; the outcome."""
    used = analyse(Inputs.of(table), options).options
    customers = prepare_customers(table, used.columns, used.churn.label)
    numbers = pl.selectors.numeric()
    features = customers.features.with_columns((numbers - numbers.mean()) / numbers.std())
    features = features.to_dummies(~numbers) if features.select(~numbers).width else features
    matrix = np.nan_to_num(features.cast(pl.Float64).to_numpy())
    return matrix, customers.churned.to_numpy()


def peers(seed: int) -> list[ClassifierMixin]:
    from lightgbm import LGBMClassifier  # of the `bench` extra, which the tests do without

    return [
        HistGradientBoostingClassifier(random_state=seed),
        LGBMClassifier(random_state=seed, verbose=-1),
        LogisticRegression(max_iter=500),
    ]


def measure(path: Path, outcome_column: str | None, folder: Path) -> np.ndarray:
    """One row for each split: three AUCs, the tree's accuracy, two shares, and the risks' AUC."""
    options = Options(n_segments=SEGMENTS, columns=ColumnChoices(churn=outcome_column))
    X, y = peers_matrix(upload(path, folder), options)
    results = []
    for seed in range(SPLITS):
        train, test = train_test_split(
            np.arange(len(y)), test_size=0.3, stratify=y, random_state=seed
        )
        result = analyse(Inputs.of(upload(path, folder, train)), options)
        scored = score_table(result.model, upload(path, folder, test)).assignments
        keys = [*result.assignments["segment"], *scored["segment"]]
        fitted, placed = np.split(np.unique(keys, return_inverse=True)[1], [len(train)])

        k_means = KMeans(SEGMENTS, n_init=10, random_state=seed).fit(X[train])
        risks = [it.fit(X[train], y[train]).predict_proba(X[test])[:, 1] for it in peers(seed)]
        tree = DecisionTreeClassifier(max_depth=4, random_state=seed).fit(X[train], fitted)
        shares = np.bincount(fitted) / len(fitted)
        results.append(
            [
                roc_auc_score(y[test], _rates(k_means.labels_, y[train])[k_means.predict(X[test])]),
                roc_auc_score(y[test], _rates(fitted, y[train])[placed]),
                max(roc_auc_score(y[test], risk) for risk in risks),
                tree.score(X[test], placed),
                shares.min(),
                shares.max(),
                roc_auc_score(y[test], scored["churn_risk"]),
            ]
        )
    return np.array(results)


def _rates(labels: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    return np.bincount(labels, outcome) / np.bincount(labels)


def main() -> None:
    rows, closed = [], []
    for name, outcome_column in TABLES.items():
        with TemporaryDirectory() as folder:
            results = measure(DATA / "tables" / name, outcome_column, Path(folder))
        floor, ours, ceiling, described = results.mean(axis=0)[:4]
        closed.append((ours - floor) / (ceiling - floor))
        sizes = f"{results[:, 4].min():.0%}–{results[:, 5].max():.0%}"
        rows.append(
            [
                name,
                floor,
                ours,
                ceiling,
                f"{closed[-1]:.0%}",
                f"{described:.0%}",
                sizes,
                results[:, 6].mean(),
            ]
        )
    rows.append(["**Mean**", "", "", "", f"{np.mean(closed):.0%}", "", "", ""])
    header = [
        "Table",
        "k-means",
        "kinfold",
        "Best model",
        "Gap closed",
        "Depth-4 tree",
        "Sizes",
        "kinfold's risk",
    ]
    print_table("Held-out AUC of six segments", header, rows)


if __name__ == "__main__":
    main()
