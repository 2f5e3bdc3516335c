"""Keys that outlast a run: each segment takes the key of the earlier segment that it continues."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kinfold.analysis.results import SegmentChange
from kinfold.cluster.landmarks import Floats, Indices, Labels
from kinfold.notices import Notice

_LEAST_RETURNING = 10
_LEAST_LIKENESS = 0.1


@dataclass(frozen=True)
class Keys:
    """Each label's key, the first number that the series has not used, and what changed."""

    keys: tuple[str, ...]
    next_key: int
    changes: list[SegmentChange]


def first_keys(order: Indices, first: int) -> Keys:
    """s1, s2 … for the labels in this order."""
    return Keys(tuple(f"s{first + place}" for place in np.argsort(order)), first + len(order), [])


def continue_keys(
    earlier_keys: tuple[str, ...],
    next_key: int,
    earlier: Labels,
    labels: Labels,
    returning: NDArray[np.intp],
) -> Keys:
    """Match by overlap. `earlier` is where the previous model puts today's customers.

    That model files a new kind of customer under some old segment, and so cannot tell a new group
    from a split. The `returning` rows, known to have been in their `earlier` segment then, can.
    """
    shape = len(earlier_keys), int(labels.max()) + 1
    everyone = _overlap(earlier, labels, shape)
    returned = _overlap(earlier[returning], labels[returning], shape)
    enough = returned.sum(axis=1, keepdims=True) >= _LEAST_RETURNING
    flows = np.where(enough, returned, everyone)
    shares = flows / np.maximum(flows.sum(axis=1, keepdims=True), 1)  # of each earlier segment
    members = np.minimum(everyone, shares * everyone.sum(axis=1, keepdims=True))
    makeup = members / everyone.sum(axis=0)  # of each present segment

    heirs: dict[int, int] = {}
    likeness = shares * makeup
    for cell in np.argsort(-likeness, axis=None, kind="stable"):
        old, new = divmod(int(cell), shape[1])
        if likeness[old, new] >= _LEAST_LIKENESS and new not in heirs and old not in heirs.values():
            heirs[new] = old

    keys, changes = [], []
    for new in range(shape[1]):
        if new in heirs:
            keys.append(earlier_keys[heirs[new]])
            continue
        keys.append(f"s{next_key}")
        next_key += 1
        if makeup[:, new].sum() >= 0.5:
            source = earlier_keys[int(makeup[:, new].argmax())]
            changes.append(SegmentChange(event="split", segment=keys[-1], other=source))
        else:
            changes.append(SegmentChange(event="appeared", segment=keys[-1], other=None))
    for old, key in enumerate(earlier_keys):
        if old in heirs.values():
            continue
        if enough[old, 0] or everyone[old].sum() >= 0.02 * len(labels):
            target = keys[int(shares[old].argmax())]
            changes.append(SegmentChange(event="merged", segment=key, other=target))
        else:
            changes.append(SegmentChange(event="vanished", segment=key, other=None))
    return Keys(tuple(keys), next_key, changes)


def change_notices(changes: list[SegmentChange]) -> list[Notice]:
    if not changes:
        return []
    links = {"split": " from", "merged": " into"}
    events = [
        f"{one.segment} {one.event}{links.get(one.event, '')} {one.other or ''}".rstrip()
        for one in changes
    ]
    detail = (
        f"Since the previous run, {'; '.join(events)}. Check the campaigns that use these keys."
    )
    return [Notice(code="segments_changed", detail=detail)]


def _overlap(earlier: Labels, labels: Labels, shape: tuple[int, int]) -> Floats:
    cells = earlier.astype(np.intp) * shape[1] + labels
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape).astype(np.float64)
