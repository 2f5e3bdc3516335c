"""A short name for each segment, true of most of it, and shared with no other."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from kinfold.analysis.describe.facts import MAJORITY, Facts, best
from kinfold.analysis.describe.rules import (
    LAPSED,
    Rule,
    buyers_rule,
    covered,
    parts,
    table_rule,
    told_apart,
)
from kinfold.analysis.describe.wording import sentence

_OR = "|"  # among a name's phrases, between two ways into the segment
_TYPICAL = "Typical customers"
_NEAR = np.geomspace(0.75, 1.33, 61)
_SLACK = 0.1  # so that a name does not change back and forth from run to run


@dataclass(frozen=True)
class Name:
    """A name, and the phrases that it is made of."""

    text: str
    phrases: tuple[str, ...]


def name_segments(
    facts: Facts, keys: tuple[str, ...], earlier: dict[str, Name]
) -> list[tuple[Name, list[int]]]:
    """Each label's name, and the places of its conditions. An earlier one is kept while true."""
    new_rule = buyers_rule if _is_shop(facts) else table_rule
    rules = [
        _still_true(facts, label, earlier.get(key))
        or told_apart(facts, label, new_rule(facts, label))
        for label, key in enumerate(keys)
    ]
    names = [Name(_text(facts, rule), _phrases(facts, rule)) for rule in rules]
    namesakes = defaultdict(list)
    for label, name in enumerate(names):
        namesakes[frozenset(phrase.casefold() for phrase in name.phrases)].append(label)
    for labels in (it for it in namesakes.values() if len(it) > 1):
        before = [earlier[keys[label]].text if keys[label] in earlier else "" for label in labels]
        remarks = _medians(facts, labels, before) or [keys[label] for label in labels]
        for label, remark in zip(labels, remarks, strict=True):
            names[label] = replace(names[label], text=f"{names[label].text} ({remark})")
    return list(zip(names, map(parts, rules), strict=True))


def _is_shop(facts: Facts) -> bool:
    return bool((facts.roles != "other").any())


def _phrases(facts: Facts, rule: Rule) -> tuple[str, ...]:
    ways = ([_OR, *facts.phrases[way].tolist()] for way in rule)
    return tuple(phrase for way in ways for phrase in way)[1:]


def _text(facts: Facts, rule: Rule) -> str:
    def said(role: str, way: list[int] = rule[0]) -> list[str]:
        return [facts.conditions[at].phrase for at in way if facts.roles[at] == role]

    if len(rule) > 1:
        ways = [" and ".join(said("other", way)) for way in rule]
        is_plain = not any(" and " in way or " or " in way for way in ways)
        return sentence((" or " if is_plain else ", or ").join(ways))
    if not rule[0]:
        return _TYPICAL
    if not _is_shop(facts):
        return sentence(", ".join(said("other")))
    who = " ".join([*said("stage"), *said("spend"), *(said("habit") or ["customers"])])
    if favourites := said("product"):
        who += f" who favour{'ed' * (said('stage') == ['lapsed'])} {' and '.join(favourites)}"
    return sentence(", ".join([who, *said("other")]))


def _medians(facts: Facts, labels: list[int], before: list[str]) -> list[str] | None:
    """The segments' medians on the scale that sets them furthest apart, if any clearly does.

    The figures in their names from `before` stay while they are about right.
    """
    widest, found = 0.2, None
    for scale in dict.fromkeys(one.scale for one in facts.conditions if one.scale):
        medians = [scale.median(facts.sample, label) for label in labels]
        if np.isnan(medians).any():
            continue
        near = ([scale.about(median * it) for it in _NEAR] for median in medians)
        kept = {
            name: remark
            for name, remarks in zip(before, near, strict=True)
            for remark in remarks
            if name.endswith(f"({remark})")
        }
        if len(set(kept.values())) == len(labels):
            return list(kept.values())
        values = scale.values[np.isin(facts.sample.labels, labels)]
        ranks = np.sort([(np.mean(values < it) + np.mean(values <= it)) / 2 for it in medians])
        spread = np.diff(ranks).min() * len(labels)  # 1 where the segments do not overlap
        remarks = [scale.about(median) for median in medians]
        if spread > widest and len(set(remarks)) == len(labels):
            widest, found = spread, remarks
    return found


def _still_true(facts: Facts, label: int, name: Name | None) -> Rule | None:
    if name is None:
        return None
    if not name.phrases:
        is_marked = (facts.inside[label] >= facts.needs) & (facts.contrast[label] >= 3 * _SLACK)
        is_marked &= facts.odds_ratio[label] > 0
        return [[]] if name.text.startswith(_TYPICAL) and not is_marked.any() else None
    has_ways = _OR in name.phrases
    allowed = facts.odds_ratio[label] > 0
    if not has_ways:
        allowed &= facts.inside[label] >= np.maximum(facts.needs - _SLACK, MAJORITY)
    rule: Rule = [[]]
    for phrase in name.phrases:
        if phrase == _OR:
            rule.append([])
        elif found := best(2 + facts.contrast[label], allowed & (facts.phrases == phrase)):
            rule[-1] += found
        else:
            return None
    # What has become true of everybody no longer names anybody.
    if not ((facts.contrast[label] >= _SLACK) | (facts.phrases == LAPSED))[parts(rule)].any():
        return None
    has_lapsed = ((facts.phrases == LAPSED) & (facts.inside[label] >= facts.needs + _SLACK)).any()
    if has_lapsed and LAPSED not in name.phrases:
        return None
    together = [[at for at in way if facts.roles[at] != "product"] for way in rule]
    return rule if facts.is_true(label, covered(facts, together), MAJORITY) else None
