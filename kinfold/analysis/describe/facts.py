"""How common each condition is in each segment, and which conditions say the same thing."""

import numpy as np

from kinfold.analysis.describe.conditions import Condition, Mask, Sample
from kinfold.cluster.landmarks import Floats

_SAME_FACT = 0.7  # the correlation of two conditions over all customers


class Facts:
    """Shares are rounded, so that ties between conditions always break the same way."""

    def __init__(self, conditions: list[Condition], sample: Sample) -> None:
        self.conditions, self.sample = conditions, sample
        shape = len(conditions), len(sample.rows)
        self._holds = np.array([one.holds for one in conditions], np.float32).reshape(shape)
        self._repeats: dict[int, Mask] = {}
        self.leads = np.array([one.leads for one in conditions], bool)
        self.sizes = np.bincount(sample.labels, sample.weights)
        counts = self._counts(np.ones(len(sample.rows), bool))
        self.inside = (counts / self.sizes[:, None]).round(9)  # (segment, condition)
        self.overall = (counts.sum(axis=0) / self.sizes.sum()).round(9)
        others = np.maximum(1 - self.sizes / self.sizes.sum(), 1e-9)
        # The share in the segment, less the share among everybody else.
        self.contrast = ((self.inside - self.overall) / others[:, None]).round(9)
        self.odds_ratio = _odds(self.inside) / _odds(self.overall)
        for at, one in enumerate(conditions):
            if one.only_for is not None:
                self.odds_ratio[~one.only_for, at] = 0

    def share(self, among: Mask) -> Floats:
        """Of each condition, among these customers; 0 if there are none."""
        total = max(self.sample.weights @ among, 1e-9)
        return np.asarray(self._counts(among).sum(axis=0) / total).round(9)

    def fresh(self, chosen: list[int]) -> Mask:
        """The conditions that repeat none of these."""
        fresh = np.ones(len(self.conditions), bool)
        for at in chosen:
            if at not in self._repeats:
                self._repeats[at] = self._repeating(at)
            fresh &= ~self._repeats[at]
        return fresh

    def _counts(self, among: Mask) -> Floats:
        flags, weights = among.astype(np.float32), self.sample.weights
        parts = self.sample.members
        return np.array(
            [self._holds[:, part] @ flags[part] * weights[part.start] for part in parts]
        )

    def _repeating(self, at: int) -> Mask:
        """The conditions on the same topic, or on one that has a condition much like this one."""
        own, overall = self.conditions[at], self.overall
        covariance = overall[at] * (self.share(own.holds) - overall)
        variance = np.clip(overall * (1 - overall), 1e-12, None)
        alike = np.abs(covariance) >= _SAME_FACT * np.sqrt(variance * variance[at])
        topics = {self.conditions[other].topic for other in np.flatnonzero(alike)}
        return np.array(
            [
                one.topic in topics or one.topic[: len(own.topic)] == own.topic[: len(one.topic)]
                for one in self.conditions
            ]
        )


def best(scores: Floats, allowed: Mask) -> list[int]:
    """The place of the highest allowed score, if there is one above 0."""
    scores = np.where(allowed, scores, 0)
    return [int(scores.argmax())] if scores.max(initial=0) > 0 else []


def _odds(share: Floats) -> Floats:
    return (share + 0.01) / (1.01 - share)
