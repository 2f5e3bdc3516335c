"""A short name for each segment, true of most of it, and shared with no other."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinfold.analysis.describe.conditions import Mask
from kinfold.analysis.describe.facts import Facts, best
from kinfold.analysis.describe.wording import sentence

_MOST_PARTS = 3
_LONGEST = 64
_MOST_MEMBERS = 0.6
_MANY_BUYERS = 0.25  # few products are bought by most of any segment
_MARKED_ODDS = 2.5
_LEAST_GAIN = 0.12


@dataclass(frozen=True)
class Name:
    """A name, and the phrases that it is made of."""

    text: str
    phrases: tuple[str, ...]


Named = tuple[Name, list[int]]  # with the places of its conditions


def name_segments(facts: Facts, keys: tuple[str, ...], earlier: dict[str, Name]) -> list[Named]:
    """Each label's name. An earlier name is kept while it is still true."""
    new_name = _basket_name if facts.leads.any() else _table_name
    named = [
        _still_true(facts, label, earlier.get(key)) or new_name(facts, label)
        for label, key in enumerate(keys)
    ]
    words = [set(name.phrases) for name, _ in named]
    for label, (name, chosen) in enumerate(named):
        # "A, B" says nothing of how its segment differs from "A, B, C".
        twins = [other for other in range(len(keys)) if words[label] <= words[other]]
        kept = name == earlier.get(keys[label])
        if len(twins) > 1 and not kept and 0 < len(chosen) < _MOST_PARTS:
            rivals = np.isin(facts.sample.labels, twins) & (facts.sample.labels != label)
            most = (facts.inside[label] >= 0.5) & (facts.odds_ratio[label] > 1)
            if more := _telling(facts, label, chosen, rivals, most):
                phrase = facts.conditions[more[0]].phrase
                text = _joined((name.text, phrase))
                named[label] = Name(text, (*name.phrases, phrase)), chosen + more

    medians = [_first_median(facts, label, chosen) for label, (_, chosen) in enumerate(named)]
    return _told_apart(_told_apart(named, medians), keys)


def _first_median(facts: Facts, label: int, chosen: list[int]) -> str:
    scale = next(filter(None, (facts.conditions[at].scale for at in chosen)), None)
    return f"{scale.words} about {scale.amount(scale.median(facts.sample, label))}" if scale else ""


def _told_apart(named: list[Named], remarks: Sequence[str]) -> list[Named]:
    """Names that several segments have take a remark, which is not carried into the next run."""
    # "A, B" is the same name as "B, A".
    said = [frozenset(name.text.lower().split(", ")) for name, _ in named]
    uses = Counter(said)
    return [
        (Name(f"{name.text} ({remark})", ()) if remark and uses[parts] > 1 else name, chosen)
        for remark, parts, (name, chosen) in zip(remarks, said, named, strict=True)
    ]


def _still_true(facts: Facts, label: int, name: Name | None) -> Named | None:
    if name is None or not name.phrases:
        return None
    marked = facts.odds_ratio[label] >= _MARKED_ODDS * 0.6
    chosen = []
    for phrase in name.phrases:
        worded = np.array([one.phrase == phrase for one in facts.conditions], bool)
        chosen += best(facts.contrast[label], marked & worded)
    if len(chosen) < len(name.phrases):
        return None
    shares = np.where(facts.leads, 2, 1)[chosen] * facts.inside[label, chosen]
    covered = shares.sum() if " or " in name.text else shares.min()
    return (name, chosen) if covered >= _MOST_MEMBERS * 0.7 else None


def _table_name(facts: Facts, label: int) -> Named:
    chosen = _conjunction(facts, label)
    text = _joined(_phrases(facts, chosen))
    if either := _alternatives(facts, label, chosen):
        chosen, text = either, sentence(" or ".join(_phrases(facts, either)))
    elif not chosen and (chosen := _tendency(facts, label, np.ones_like(facts.leads))):
        text = f"Mixed, often {_phrases(facts, chosen)[0]}"
    return Name(text or "Typical customers", _phrases(facts, chosen)), chosen


def _basket_name(facts: Facts, label: int) -> Named:
    """What a segment buys comes first, and how it buys last."""
    chosen = _conjunction(facts, label)
    habits = np.array([one.scale is not None for one in facts.conditions], bool)
    if not habits[chosen].any():
        habit = best(facts.contrast[label], _fit(facts, label) & habits)
        chosen = chosen[: _MOST_PARTS - len(habit)] + habit or _tendency(facts, label, habits)
    chosen.sort(key=lambda at: (not facts.leads[at], habits[at]))
    phrases = _phrases(facts, chosen)
    return Name(_joined(("mixed baskets",) * bool(habits[chosen].all()) + phrases), phrases), chosen


def _phrases(facts: Facts, chosen: list[int]) -> tuple[str, ...]:
    return tuple(facts.conditions[at].phrase for at in chosen)


def _fit(facts: Facts, label: int) -> Mask:
    """The conditions that are both common enough in the segment and marked enough to name it."""
    common = facts.inside[label] >= np.where(facts.leads, _MANY_BUYERS, _MOST_MEMBERS)
    return np.asarray(common & (facts.odds_ratio[label] >= _MARKED_ODDS))


def _tendency(facts: Facts, label: int, among: Mask) -> list[int]:
    return best(facts.contrast[label], among & (facts.contrast[label] >= _LEAST_GAIN))


def _conjunction(facts: Facts, label: int) -> list[int]:
    """Each part best tells the segment from the others of whom the parts so far are true."""
    fit, rivals = _fit(facts, label), facts.sample.labels != label
    chosen = _telling(facts, label, [], rivals, fit & facts.leads)
    chosen = chosen or _telling(facts, label, [], rivals, fit)
    while chosen and len(chosen) < _MOST_PARTS:
        rivals &= facts.conditions[chosen[-1]].holds
        if facts.sample.weights @ rivals < 0.1 * facts.sizes[label]:
            break
        longer = chosen + _telling(facts, label, chosen, rivals, fit)
        if longer == chosen or len(_joined(_phrases(facts, longer))) > _LONGEST:
            break
        chosen = longer
    return chosen


def _telling(facts: Facts, label: int, chosen: list[int], rivals: Mask, among: Mask) -> list[int]:
    """The new condition, if any, that is most true of the segment and least true of its rivals."""
    inside = facts.inside[label]
    gain = inside - facts.share(rivals)
    return best(gain * inside, among & facts.fresh(chosen) & (gain >= _LEAST_GAIN))


def _alternatives(facts: Facts, label: int, chosen: list[int]) -> list[int]:
    """Two conditions of which members meet one or the other, if that fits them much better."""
    members, weights = facts.sample.labels == label, facts.sample.weights
    marked = facts.odds_ratio[label] >= _MARKED_ODDS

    def fit(holds: Mask) -> float:
        """The Dice coefficient of those described and the members."""
        return float(2 * weights @ (holds & members) / (weights @ holds + facts.sizes[label]))

    sizes = facts.sizes[label], facts.overall * facts.sizes.sum()
    if not (first := best(facts.inside[label] / (sizes[0] + sizes[1]), marked)):
        return []
    holds = facts.conditions[first[0]].holds
    hits = weights @ (holds & members) + facts.share(members & ~holds) * (
        weights @ (members & ~holds)
    )
    described = weights @ holds + facts.share(~holds) * (weights @ ~holds)
    second = best(hits / (described + sizes[0]), marked & facts.fresh(first))
    if not second:
        return []
    either = holds | facts.conditions[second[0]].holds
    named = np.all([np.ones_like(holds), *(facts.conditions[at].holds for at in chosen)], axis=0)
    return first + second if fit(either) >= max(fit(named), fit(holds)) + 0.05 else []


def _joined(phrases: tuple[str, ...]) -> str:
    text = ", ".join(phrases)
    return sentence(text.replace(", buys ", " and ") if text.lower().startswith("buys ") else text)
