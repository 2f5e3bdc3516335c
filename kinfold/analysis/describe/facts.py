"""How common each condition is in each segment, and which conditions say the same thing."""

from functools import reduce

import numpy as np
from numpy.typing import NDArray

from kinfold.analysis.describe.conditions import Condition, Mask, Sample
from kinfold.cluster.landmarks import Floats

MAJORITY = 0.5
_SAME_FACT = 0.7  # the correlation of two conditions over all customers
_FEW = 30  # active members


class Facts:
    """Shares are rounded, so that ties between conditions always break the same way."""

    def __init__(self, conditions: list[Condition], sample: Sample, active: Mask | None) -> None:
        self.conditions, self.sample, self._active = conditions, sample, active
        shape = len(conditions), len(sample.rows)
        self._holds = np.array([one.holds for one in conditions], bool).reshape(shape)
        self._everyone = np.ones(len(sample.rows), bool)
        # Customers are counted as bits, and each segment begins on a new word of 64.
        members = np.bincount(sample.labels)
        owners = np.repeat(np.arange(len(members)), -(-members // 64))
        self._words = owners.searchsorted(np.arange(len(members) + 1))
        self._summing = (owners == np.arange(len(members))[:, None]).astype(np.float32)
        self._weights = np.array([sample.weights[part.start] for part in sample.members])
        self._shifts = list(zip(sample.members, (64 * self._words).tolist(), strict=False))
        self._bits = np.ascontiguousarray(self._packed(self._holds).T)  # (word, condition)
        self._repeats: dict[int, Mask] = {}
        self._naming: dict[int, Mask] = {}
        self.phrases = np.array([one.phrase for one in conditions], str)
        self.roles = np.array([one.role for one in conditions], str)
        self.appeal = np.array([one.appeal for one in conditions], float)
        self.needs = np.array([one.needs for one in conditions], float)
        self.sizes = np.bincount(sample.labels, sample.weights)
        counts = self.counts(self.all_of([]))
        self.inside = (counts / self.sizes[:, None]).round(9)  # (segment, condition)
        self.overall = (counts.sum(axis=0) / self.sizes.sum()).round(9)
        others = np.maximum(1 - self.sizes / self.sizes.sum(), 1e-9)
        # The share in the segment, less the share among everybody else.
        self.contrast = ((self.inside - self.overall) / others[:, None]).round(9)
        self.odds_ratio = _odds(self.inside) / _odds(self.overall)
        # What each condition asks of a reader, in parts. What most customers meet says little.
        self.effort = 1 + 10 * (1 - self.appeal) + 6 * (self.overall - 0.4).clip(min=0)
        for at, one in enumerate(conditions):
            if one.only_for is not None:
                self.odds_ratio[~one.only_for, at] = 0

    def all_of(self, chosen: list[int]) -> Mask:
        """The customers who meet every one of these conditions."""
        return reduce(np.logical_and, (self._holds[at] for at in chosen), self._everyone)

    def counts(self, among: Mask) -> Floats:
        """(segment, condition): how many customers meet it, of those that these stand for."""
        ones = np.bitwise_count(self._bits & self._packed(among)[:, None])
        return np.asarray(self._summing @ ones.astype(np.float32) * self._weights[:, None])

    def totals(self, among: Mask) -> Floats:
        """How many customers these stand for, in each segment."""
        counts = [np.count_nonzero(among[part]) for part in self.sample.members]
        return np.asarray(self._weights * counts)

    def share(self, among: Mask) -> Floats:
        """Of each condition, among these customers; 0 if there are none."""
        total = max(float(self.sample.weights @ among), 1e-9)
        return np.asarray(self.counts(among).sum(axis=0) / total).round(9)

    def is_true(self, label: int, holds: Mask, needs: float) -> bool:
        """Of so many members, and of most of those who are still customers."""
        own = holds[self.sample.members[label]]
        return all(own[among].mean() >= least for among, least in self._audiences(label, needs))

    def are_true(self, label: int, given: Mask, needs: Floats | float) -> Mask:
        """The same of each condition, together with `given`."""
        own = given[self.sample.members[label]]
        true = np.ones(len(self.conditions), bool)
        for among, least in self._audiences(label, needs):
            true &= self._count(label, among & own) >= least * np.count_nonzero(among)
        return true

    def may_name(self, label: int) -> Mask:
        """The conditions that are true of as many members as each needs."""
        if label not in self._naming:
            is_true = self.are_true(label, self.all_of([]), self.needs)
            self._naming[label] = is_true & (self.odds_ratio[label] > 0)
        return self._naming[label]

    def fresh(self, chosen: list[int]) -> Mask:
        """The conditions that repeat none of these."""
        fresh = np.ones(len(self.conditions), bool)
        for at in chosen:
            if at not in self._repeats:
                self._repeats[at] = self._repeating(at)
            fresh &= ~self._repeats[at]
        return fresh

    def _audiences(self, label: int, needs: Floats | float) -> list[tuple[Mask, Floats | float]]:
        part = self.sample.members[label]
        audiences = [(np.ones(part.stop - part.start, bool), needs)]
        if self._active is not None and np.count_nonzero(self._active[part]) >= _FEW:
            audiences.append((self._active[part], MAJORITY))
        return audiences

    def _count(self, label: int, among: Mask) -> NDArray[np.int64]:
        own = self._bits[self._words[label] : self._words[label + 1]]
        return np.asarray(np.bitwise_count(own & _as_words(among)[:, None]).sum(0, np.int64))

    def _packed(self, flags: Mask) -> NDArray[np.uint64]:
        spaced = np.zeros((*flags.shape[:-1], 64 * self._words[-1]), bool)
        for part, first in self._shifts:
            spaced[..., first : first + part.stop - part.start] = flags[..., part]
        return np.packbits(spaced, axis=-1).view(np.uint64)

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


def _as_words(flags: Mask) -> NDArray[np.uint64]:
    """The last axis as bits, in whole words."""
    octets = np.packbits(flags, axis=-1)
    words = np.zeros((*flags.shape[:-1], -(-flags.shape[-1] // 64) * 8), np.uint8)
    words[..., : octets.shape[-1]] = octets
    return words.view(np.uint64)


def _odds(share: Floats) -> Floats:
    return (share + 0.01) / (1.01 - share)
