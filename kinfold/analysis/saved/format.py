"""What a saved model holds, by the names that it has in the file.

The names in quotes never change. A class may be renamed or moved freely, and one of its attributes
by an entry in `attributes`. A new field needs a default, for the files that lack it. A file that
an earlier release could not read needs a new `FORMAT`.
"""

from kinfold.analysis.describe.naming import Name
from kinfold.analysis.features import Encoder, Feature
from kinfold.analysis.forecast.exposure import ExposureModel
from kinfold.analysis.forecast.learner.boosting import BoostedTrees
from kinfold.analysis.forecast.learner.model import Peers, RiskModel
from kinfold.analysis.forecast.learner.spend import SpendModel
from kinfold.analysis.forecast.signals import SignalModel
from kinfold.analysis.model import Model
from kinfold.analysis.options import Options
from kinfold.analysis.related.gauge import Gauge
from kinfold.analysis.related.sources import Source
from kinfold.analysis.saved.banded_rules import BandedRules, RiskBands
from kinfold.analysis.saved.codecs import (
    Array,
    Codec,
    Document,
    Frame,
    Keyed,
    OneOf,
    Plain,
    Struct,
    Tuple,
)
from kinfold.analysis.segments.log.fit import LogSegmenter
from kinfold.analysis.segments.log.habits import Habits
from kinfold.analysis.segments.log.weighed import WeighedSegmenter
from kinfold.analysis.segments.table.rules import Rules
from kinfold.analysis.segments.table.segmenter import SegmentCentres, TableLandmarks, TableSegmenter
from kinfold.analysis.segments.table.space import FeatureSpace, LevelAxes, NumberAxis
from kinfold.analysis.segments.table.tree import Tree
from kinfold.analysis.series.drift import Histogram
from kinfold.analysis.timelines.orders.projection import HabitProjection
from kinfold.analysis.timelines.orders.scorer import OrderScorer
from kinfold.analysis.timelines.snapshot.scorer import SnapshotScorer
from kinfold.analysis.timelines.subscriptions.outlook import Adjustments
from kinfold.analysis.timelines.subscriptions.scorer import SubscriptionScorer
from kinfold.analysis.timelines.subscriptions.spans import Billing
from kinfold.cluster.purtree.clusters import TreeClusters
from kinfold.cluster.purtree.shares import ShareSpace
from kinfold.cluster.purtree.trees import PurchaseTrees
from kinfold.tables.related.link import Link
from kinfold.tables.schema import Profile

FORMAT = 3  # docs/contributing.md says what each added

PLAIN, ARRAY, FRAME = Plain(), Array(), Frame()
TEXTS, PAIRS = Tuple(PLAIN), Tuple(Tuple(PLAIN))


def _arrays(*names: str) -> dict[str, Codec]:
    return dict.fromkeys(names, ARRAY)


_FEATURE = Struct(
    "Feature",
    Feature,
    {
        "name": PLAIN,
        "kind": PLAIN,
        "levels": TEXTS,
        "origin": PLAIN,
        "rare": ARRAY,
        "former": PAIRS,
    },
)
_ENCODER = Struct("Encoder", Encoder, {"features": Tuple(_FEATURE), "absent": Tuple(_FEATURE)})

_BOOSTED = Struct("Forest", BoostedTrees, _arrays("ranks", "features", "thresholds", "steps"))
_RISK_MODEL = Struct(
    "RiskModel",
    RiskModel,
    {
        "seed": PLAIN,
        "forest": _BOOSTED,
        "averages_folds": PLAIN,
        "peers": Struct("Peers", Peers, _arrays("risks", "centre", "effects")),
        **_arrays("edges", "intercepts", "linear", "curve", "fitted"),
    },
    attributes={"forest": "trees"},
)
_RISK = OneOf(
    _RISK_MODEL,
    Struct("SignalModel", SignalModel, _arrays("columns", "edges", "ranks")),
    Struct(
        "ExposureModel",
        ExposureModel,
        {"traits": _RISK_MODEL, "age_column": PLAIN, "weights": ARRAY, "horizon": PLAIN},
    ),
)

_SPEND = Struct(
    "SpendModel",
    SpendModel,
    {
        "edges": ARRAY,
        "trees": _BOOSTED,
        "start": PLAIN,
        "carry_over": PLAIN,
        "projection": Struct(
            "HabitProjection",
            HabitProjection,
            dict.fromkeys(("horizon", "repeats", "days", "size"), PLAIN),
        ),
    },
)

_NUMBER_AXIS = Struct(
    "NumberAxis", NumberAxis, {"column": PLAIN, "knots": ARRAY, "heights": ARRAY, "blank": PLAIN}
)
_LEVEL_AXES = Struct("LevelAxes", LevelAxes, {"column": PLAIN, "codes": ARRAY, "height": PLAIN})
_SPACE = Struct(
    "Space", FeatureSpace, {"numbers": Tuple(_NUMBER_AXIS), "levels": Tuple(_LEVEL_AXES)}
)
_TREE = Struct("Tree", Tree, _arrays("columns", "children", "thresholds", "second"))
_BANDS = Struct(
    "RiskBands", RiskBands, {"space": _SPACE, "tree": _TREE, **_arrays("slopes", "steps", "edges")}
)
_RULES = OneOf(
    Struct("TreeRules", Rules, {"tree": _TREE, "segments": ARRAY}),
    Struct(
        "Rules",
        BandedRules,
        {"outline": _TREE, "bands": _BANDS, "segments": ARRAY},
        attributes={"outline": "tree"},
    ),
)
TABLE_SEGMENTER = Struct(
    "TableSegmenter",
    TableSegmenter,
    {
        "features": PAIRS,
        "columns": ARRAY,
        "rules": _RULES,
        "centres": Struct("SegmentCentres", SegmentCentres, {"space": _SPACE, "points": ARRAY}),
        "landmarks": Struct(
            "Landmarks", TableLandmarks, _arrays("rows", "values", "weights", "votes")
        ),
        "voting_space": _SPACE,
        "segment_of_group": ARRAY,
        "first_shares": ARRAY,
        "n_segments": PLAIN,
        "params": PLAIN,
    },
)

_TREES = Struct("Forest", PurchaseTrees, _arrays("paths", "starts", "leaves", "amounts"))
_TREE_CLUSTERS = Struct(
    "TreeClusters",
    TreeClusters,
    {
        "landmarks": _TREES,
        "consolidated": PLAIN,
        **_arrays("weights", "labels", "level_weights", "spreads", "tolls"),
    },
    attributes={"tolls": "penalties"},
)
_LOG_SEGMENTER = Struct(
    "LogSegmenter",
    LogSegmenter,
    {"clusters": _TREE_CLUSTERS, "landmark_rows": ARRAY, "products": ARRAY, "n_segments": PLAIN},
)

_WEIGHED_SEGMENTER = Struct(
    "WeighedSegmenter",
    WeighedSegmenter,
    {
        "tastes": Struct(
            "ShareSpace",
            ShareSpace,
            _arrays("level_weights", "nodes", "loadings", "origin", "variances"),
        ),
        "habits": Struct(
            "Habits", Habits, {"features": PAIRS, "space": _SPACE, **_arrays("slopes", "scales")}
        ),
        "landmarks": _TREES,
        "n_segments": PLAIN,
        "params": PLAIN,
        **_arrays("centres", "penalties", "landmark_rows", "products"),
    },
)

_BILLING = Struct(
    "Billing",
    Billing,
    _arrays("lapse_rates", "prices", "price_cycles")
    | dict.fromkeys(("form", "grace", "step", "dated_by_start", "flags_every_row"), PLAIN)
    | dict.fromkeys(("tenure_column", "ends_are_terms", "free_is_unpaid", "terms"), PLAIN),
)
_ADJUSTMENTS = Struct(
    "Adjustments", Adjustments, dict.fromkeys(("unannounced", "trial_loss", "usual_risk"), PLAIN)
)

_GAUGE = Struct(
    "Gauge",
    Gauge,
    dict.fromkeys(("types", "flows", "levels", "ignored"), TEXTS)
    | dict.fromkeys(("name", "type_noun", "has_ends", "months", "weekday"), PLAIN)
    | dict.fromkeys(("first_day", "last_day", "as_of", "look_back"), PLAIN),
)
_SOURCES = Tuple(
    Struct(
        "Source",
        Source,
        {
            "link": Document(Link),
            "profile": Document(Profile),
            "gauge": _GAUGE,
            "unused": TEXTS,
            "idle": TEXTS,
        },
    )
)

_SCORER = OneOf(
    Struct(
        "SubscriptionScorer",
        SubscriptionScorer,
        {
            "encoder": _ENCODER,
            "timing": TEXTS,
            "segmenter": TABLE_SEGMENTER,
            "risk": _RISK,
            "billing": _BILLING,
            "common_levels": ARRAY,
            "adjustments": _ADJUSTMENTS,
            "sources": _SOURCES,
            **dict.fromkeys(("as_of", "first_day", "last_day", "horizon"), PLAIN),
        },
    ),
    Struct(
        "TableScorer",
        SnapshotScorer,
        {
            "encoder": _ENCODER,
            "segmenter": TABLE_SEGMENTER,
            "risk": _RISK,
            "day": PLAIN,
            "sources": _SOURCES,
            "horizon": PLAIN,
        },
    ),
    Struct(
        "LogScorer",
        OrderScorer,
        {
            "segmenter": OneOf(_WEIGHED_SEGMENTER, _LOG_SEGMENTER, TABLE_SEGMENTER),
            "measures": TEXTS,
            "as_of": PLAIN,
            "horizon": PLAIN,
            "risk": _RISK,
            "paths": FRAME,
            "suited_horizon": PLAIN,
            "filed": FRAME,
            "spend": _SPEND,
            "first_day": PLAIN,
            "sources": _SOURCES,
            "attributes": _ENCODER,
            "prices": ARRAY,
        },
        attributes={"filed": "mapped_paths"},
    ),
)

MODEL = Struct(
    "Model",
    Model,
    {
        "options": Document(Options),
        "profile": Document(Profile),
        "scorer": _SCORER,
        "keys": TEXTS,
        "next_key": PLAIN,
        "names": Keyed(Struct("Name", Name, {"text": PLAIN, "phrases": TEXTS})),
        "spreads": Tuple(
            Struct("Spread", Histogram, {"column": PLAIN, "edges": ARRAY, "counts": ARRAY})
        ),
        "landmark_ids": TEXTS,
        "landmark_labels": ARRAY,
        "handed_down": Document(Options),
    },
    attributes={"spreads": "histograms"},
)
