"""What a job's segments foretell, whether they hold still, and what the papers' steps add."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from datetime import timedelta
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import polars as pl
from scipy.sparse import csr_matrix
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from sklearn.preprocessing import normalize, scale

from benchmarks import offers
from benchmarks.reporting import DATA, print_table
from benchmarks.table_quality import TABLES, upload
from kinfold.analysis.options import ChurnOptions, Options
from kinfold.analysis.run import analyse
from kinfold.analysis.segments.log import weighed
from kinfold.cluster.scs.cuts import SpectralGraph
from kinfold.tables.inputs import Inputs
from kinfold.tables.schema import ColumnChoices

SEEDS = 4
SEGMENTS = 8
LOGS = {"cj_transactions.parquet": "cj_products.parquet", "online_retail.csv.gz": None}
SUBSCRIPTIONS = (
    "alltime.csv.gz",
    "invoices.csv.gz",
    "mavenflix.csv",
    "panel.csv.gz",
    "saas_periods.parquet",
)


@contextmanager
def random_groups() -> Iterator[None]:
    """Both papers' steps give groups of the same sizes as before, with members drawn at random."""

    def dealt(step: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
        return lambda *given, **named: np.random.default_rng(0).permutation(step(*given, **named))

    with ExitStack() as stack:
        for owner, step in ((SpectralGraph, "cut"), (weighed, "small_groups")):
            stack.enter_context(patch.object(owner, step, dealt(getattr(owner, step))))
        yield


class NextHorizon:
    """A log cut one horizon before its end, and what its customers did next."""

    def __init__(self, lines: pl.DataFrame, levels: list[str], days: int, folder: Path) -> None:
        cut = lines["date"].max() - timedelta(days)
        (past := lines.filter(pl.col("date") <= cut)).write_csv(folder / "cut.csv")
        self.inputs = Inputs.of(upload(folder / "cut.csv", folder))
        self.options = {"columns": {"hierarchy": levels}, "churn": ChurnOptions(horizon_days=days)}
        past, later = (
            it.filter(pl.col("amount") > 0) for it in (past, lines.filter(pl.col("date") > cut))
        )
        self.habits = (
            past.group_by("customer_id")
            .agg(
                (cut - pl.max("date")).dt.total_days(),
                days=pl.n_unique("date"),
                spend=pl.sum("amount"),
            )
            .sort("customer_id")
        )
        category = levels[min(1, len(levels) - 1)]
        self.roots, self.next_roots = (self._roots(it, category) for it in (past, later))

    def _roots(self, lines: pl.DataFrame, category: str) -> csr_matrix:
        """Shape (customers, categories): the square roots of the shares of spend."""
        known = lines.join(self.habits.select("customer_id").with_row_index(), on="customer_id")
        column = known[category].fill_null("").rank("dense")
        cells = known["amount"], (known["index"], column - 1)
        return normalize(csr_matrix(cells, (self.habits.height, column.max())), "l1").sqrt()

    def job(self, seed: int, **options: object) -> np.ndarray:
        asked = Options(n_segments=SEGMENTS, seed=seed, **self.options, **options)
        found = analyse(self.inputs, asked).assignments
        ordered = self.habits.join(found, on="customer_id", maintain_order="left")
        return np.unique(ordered["segment"].cast(pl.String), return_inverse=True)[1]

    def k_means_on_shares(self, seed: int) -> np.ndarray:
        return KMeans(SEGMENTS, n_init=10, random_state=seed).fit_predict(self.roots)

    def k_means_on_habits(self, seed: int) -> np.ndarray:
        logs = scale(np.log1p(self.habits.drop("customer_id").to_numpy()))
        return KMeans(SEGMENTS, n_init=10, random_state=seed).fit_predict(logs)

    def judge(self, labels: np.ndarray) -> tuple[float, float]:
        """The R² of the next baskets given the segment, and the AUC of the segments' rates."""
        left = self.next_roots.getnnz(axis=1) == 0
        baskets, of_buyers = self.next_roots[~left], labels[~left]

        def explained(members: np.ndarray) -> float:
            return np.square(baskets[members].sum(axis=0)).sum() / members.sum()

        by_mean = explained(of_buyers >= 0)
        between = sum(explained(of_buyers == label) for label in np.unique(of_buyers)) - by_mean
        rates = np.bincount(labels, left) / np.bincount(labels)
        return between / (len(of_buyers) - by_mean), roc_auc_score(left, rates[labels])


def _with_random_groups(log: NextHorizon, seed: int) -> np.ndarray:
    with random_groups():
        return log.job(seed)


METHODS: dict[str, Callable[[NextHorizon, int], np.ndarray]] = {
    "**kinfold, default**": NextHorizon.job,
    "The same, from random groups": _with_random_groups,
    "Not steered": lambda log, seed: log.job(seed, params={"risk_weight": 0, "value_weight": 0}),
    "Trees as sets": lambda log, seed: log.job(seed, params={"trees": "sets"}),
    "As published": lambda log, seed: log.job(seed, params={"consolidate": False}),
    "By behaviour (`sc-s`)": lambda log, seed: log.job(seed, algorithm="sc-s"),
    "k-means on the roots of spend shares": NextHorizon.k_means_on_shares,
    "k-means on log recency, frequency and spend": NextHorizon.k_means_on_habits,
}


def steadiness(inputs: Inputs, columns: ColumnChoices) -> list[object]:
    """The counts, the mean adjusted Rand index, and the share who keep their verdict."""
    results = [analyse(inputs, Options(columns=columns, seed=seed)) for seed in range(SEEDS)]
    keys = [result.assignments["segment"].cast(pl.String) for result in results]
    verdicts = [
        own.replace_strict({it.key: it.verdict for it in result.overview.segments})
        for own, result in zip(keys, results, strict=True)
    ]
    return [
        ", ".join(str(result.metrics.n_segments) for result in results),
        f"{np.mean([adjusted_rand_score(*pair) for pair in combinations(keys, 2)]):.2f}",
        f"{np.mean([(one == other).mean() for one, other in combinations(verdicts, 2)]):.0%}",
    ]


def _files(folder: Path) -> Iterator[tuple[str, Inputs, ColumnChoices]]:
    for name, outcome in TABLES.items():
        yield name, Inputs.of(upload(DATA / "tables" / name, folder)), ColumnChoices(churn=outcome)
    for name, products in LOGS.items():
        catalogue = products and upload(DATA / "logs" / products, folder)
        yield name, Inputs.of(upload(DATA / "logs" / name, folder), catalogue), ColumnChoices()
    for name in SUBSCRIPTIONS:
        yield name, Inputs.of(upload(DATA / "subscriptions" / name, folder)), ColumnChoices()


def main() -> None:
    with TemporaryDirectory() as scratch:
        logs = {name: NextHorizon(*log, Path(scratch)) for name, *log in offers.logs()}
        rows = []
        for name, method in METHODS.items():
            seen = (
                [log.judge(method(log, seed)) for seed in range(SEEDS)] for log in logs.values()
            )
            rows.append([name, *("{:.4f}, {:.3f}".format(*np.mean(it, axis=0)) for it in seen)])
        print_table("Eight segments on the next horizon: baskets, churn", ["Method", *logs], rows)

        rows = []
        for name, inputs, columns in _files(Path(scratch)):
            rows.append([name])
            for groups in (nullcontext, random_groups):
                with groups():
                    rows[-1] += steadiness(inputs, columns)
            del rows[-1][4]
        header = ["File", "Segments", "Agreement", "Verdicts kept"]
        header += ["Agreement, random groups", "Verdicts kept, random groups"]
        print_table(f"Default jobs under {SEEDS} seeds", header, rows)


if __name__ == "__main__":
    main()
