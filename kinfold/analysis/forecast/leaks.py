"""What each column says of churn on its own: the simplest rule, and columns that say too much."""

import re
from dataclasses import dataclass

import numpy as np

from kinfold.analysis.describe.wording import plain_words
from kinfold.analysis.features import Feature, Values
from kinfold.analysis.forecast.learner.binning import fit_edges, to_bins
from kinfold.analysis.forecast.learner.kernels import BINS
from kinfold.analysis.forecast.ranking import auc_of_counts
from kinfold.cluster.landmarks import Floats
from kinfold.tables.roles import names

_DECIDES = 0.98
_STRONG = 0.8
_OUTCOME_WORDS = re.compile(
    r"\b(churn|attrit|cancel|terminat|deactivat|defect(ed|ion)|exit|left\b|leav(e|er|ing)\b"
    r"|lost\b|clos(ed|ure)\b|retained|unsubscrib|win ?back|offboard|final\b|refund|kundig|abwander)"
)


@dataclass(frozen=True)
class ColumnRule:
    """The better of two rankings by one column: by its values, or by its bins' churn rates."""

    feature: Feature
    edges: Values
    scores: Floats  # per bin
    auc: float
    # The shares of all leavers found among values that almost nobody who stayed has.
    caught_by_values: float
    caught_by_blanks: float
    is_overwritten: bool  # all the leavers have one value, or a blank, which few others have

    def score(self, column: Values) -> Floats:
        return self.scores[to_bins(column[:, None], self.edges[None])[:, 0]]

    def gives_away(self, churn_column: str) -> bool:
        """Whether it all but decides the outcome, or is both named for it and tied to it."""
        if self.auc >= _DECIDES or self.caught_by_blanks >= 0.25 or self.is_overwritten:
            return True
        return self.speaks_of(churn_column) and (
            self.auc >= _STRONG or self.caught_by_values >= 0.1
        )

    @property
    def is_suspect(self) -> bool:
        """Whether some values mark many leavers and nobody else, as a leak or a hard rule does."""
        return self.caught_by_values >= 0.25

    def speaks_of(self, churn_column: str) -> bool:
        name = plain_words(self.feature.name).lower()
        outcome = plain_words(churn_column).lower()
        return names.mentions(name, _OUTCOME_WORDS) or (
            len(outcome) > 2 and f" {outcome} " in f" {name} "
        )


def column_rules(
    features: tuple[Feature, ...], values: Values, outcome: Floats
) -> list[ColumnRule]:
    """One rule for each column, from rows in random order whose outcome is known."""
    edges = fit_edges(values)
    bins = to_bins(values, edges)
    cells = (np.arange(len(values)) % 2 * 2 + outcome).astype(np.intp) * BINS
    return [
        _rule(feature, edges[at], np.bincount(cells + bins[:, at], minlength=4 * BINS))
        for at, feature in enumerate(features)
    ]


def _rule(feature: Feature, edges: Values, counts: np.ndarray) -> ColumnRule:
    halves = counts.reshape(2, 2, BINS).astype(np.float64)  # half, outcome, bin
    stayed, left = whole = halves.sum(axis=0)
    # Each half is ranked by the other's rates, or a column of many values would flatter itself.
    by_rate = np.mean([_auc(_rates(halves[1 - half]), halves[half]) for half in (0, 1)])
    options = [(float(by_rate), _rates(whole))]
    if feature.kind != "category":
        for direction in (1, -1):
            for blank in (-BINS, BINS):
                scores = np.r_[blank, direction * np.arange(1.0, BINS)]
                options.append((_auc(scores, whole), scores))
    auc, scores = max(options, key=lambda option: option[0])

    def caught(leavers: Floats, stayers: Floats) -> float:
        # Purity means little where nearly everyone left, so each class is set against its own size.
        pure = (leavers >= 5) & (stayers / stayed.sum() <= 0.005 * leavers / left.sum())
        beyond_chance = leavers[pure].sum() * np.log(whole.sum() / left.sum()) > 15
        return float(leavers[pure].sum() / left.sum()) if beyond_chance else 0.0

    def caught_apart(at: int) -> float:
        """One bin against all the others, each of which may be too small to tell."""
        return caught(*(np.r_[side[at], side.sum() - side[at]] for side in (left, stayed)))

    by_blanks = caught_apart(0)
    by_values = max(caught(left, stayed), by_blanks, caught_apart(int(stayed.argmax())))
    shared = left.argmax()
    overwritten = left[shared] >= 0.99 * left.sum() and stayed[shared] <= 0.1 * stayed.sum()
    return ColumnRule(feature, edges, scores, auc, by_values, by_blanks, overwritten)


def _rates(counts: Floats) -> Floats:
    stayed, left = counts
    return np.asarray((left + left.sum() / max(counts.sum(), 1)) / (left + stayed + 1))


def _auc(scores: Floats, counts: Floats) -> float:
    group = np.unique(scores, return_inverse=True)[1]
    stayed, left = (np.bincount(group, side).astype(np.float64) for side in counts)
    return auc_of_counts(left, stayed)
