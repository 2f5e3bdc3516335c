"""Customer segments and churn verdicts from a feature table or a transaction log."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kinfold.client import Client as Client
    from kinfold.cluster.purtree.density_peaks import SnnDensityPeaks as SnnDensityPeaks
    from kinfold.cluster.purtree.distance import purtree_distance as purtree_distance
    from kinfold.cluster.purtree.estimator import SnnPurTreeClustering as SnnPurTreeClustering
    from kinfold.cluster.scs.estimator import (
        SDistanceSpectralClustering as SDistanceSpectralClustering,
    )
    from kinfold.cluster.scs.sdistance import s_distance as s_distance
    from kinfold.local.notebook import analyse as analyse

# Loaded on first use: importing numba and scikit-learn takes longer than most commands run.
_HOMES = {
    "Client": "kinfold.client",
    "SDistanceSpectralClustering": "kinfold.cluster.scs.estimator",
    "SnnDensityPeaks": "kinfold.cluster.purtree.density_peaks",
    "SnnPurTreeClustering": "kinfold.cluster.purtree.estimator",
    "analyse": "kinfold.local.notebook",
    "purtree_distance": "kinfold.cluster.purtree.distance",
    "s_distance": "kinfold.cluster.scs.sdistance",
}
__all__ = list(_HOMES)

# A wheel holds app/, workers/ and migrations/ inside this package; a checkout holds them beside it.
if not (Path(__file__).parent / "workers").is_dir():
    __path__.append(str(Path(__file__).parent.parent))


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
