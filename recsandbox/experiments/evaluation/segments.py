"""Lifts within groups of users or of items, and which of them are findings and not noise."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from recsandbox.experiments.evaluation.comparison import Comparison, Evidence, Scores
from recsandbox.experiments.evaluation.estimates import FEWEST_USERS, LEVEL, corrected
from recsandbox.experiments.evaluation.groups import Group
from recsandbox.experiments.evaluation.lifts import Lift, lift_of
from recsandbox.experiments.evaluation.tally import COUNTED, Tally

Key = tuple[Group, str]
"""A group and a candidate."""


@dataclass(eq=False)
class Breakdown:
    """One metric by group. A metric that counts items has groups of items too, and another has not."""

    comparison: Comparison
    baseline: str
    groups: Sequence[Group]
    tallies: Mapping[str, Tally]
    real: Scores = field(default_factory=dict)
    """The whole scores by held-out behaviour, as plain means."""

    @cached_property
    def scores(self) -> dict[Group, Scores]:
        """Each group's score under each recommender, if any agent is of the group."""
        whole, counted = self.comparison.scores, COUNTED.get(self.comparison.metric)
        found: dict[Group, Scores] = {}
        for group in self.groups:
            if not group.of_items and any(
                each.present[group.rows].any() for each in whole.values()
            ):
                found[group] = {name: each.among(group.rows) for name, each in whole.items()}
            elif group.of_items and counted:
                found[group] = {
                    name: self.tallies[name].mean(counted, group.rows).as_part_of(each)
                    for name, each in whole.items()
                }
        return found

    @cached_property
    def lifts(self) -> dict[Key, Lift]:
        """Each candidate's lift in each group. All are corrected together."""
        found, real = self._lifts(self.scores), self._lifts(self._real_scores)
        for key, lift in found.items():
            lift.real, ahead = real.get(key), key[1] if lift.difference.value > 0 else self.baseline
            if self.comparison.offline:
                lift.evidence = Evidence.HELD_OUT if lift.difference.sign else Evidence.NONE
            else:
                lift.evidence = self.comparison.evidence(
                    ahead, lift.difference, lift.real.difference if lift.real else None
                )
        return found

    @cached_property
    def losers(self) -> dict[Key, Lift]:
        """The groups in which a witness sees a loss that no random group would show, with that witness's lift.

        Such a loss is certain if its interval is below zero, and likely if only the correction hides it.
        """
        tests, found = sum(1 + bool(lift.real) for lift in self.lifts.values()), {}
        for key in self.lifts:
            for lift, whole in sorted(
                self._witnesses(key), key=lambda each: each[0].difference.sign
            ):
                is_loss = (
                    replace(lift.difference, tests=1).sign < 0
                    and lift.difference.users >= FEWEST_USERS
                )
                if key not in found and is_loss and tests * self._chance(*key, whole) < 1 - LEVEL:
                    found[key] = lift
        return found

    def _witnesses(self, key: Key) -> Iterator[tuple[Lift, Scores]]:
        """A group's lift and the whole scores, by each witness whose word on a loss there would count."""
        lift, comparison = self.lifts[key], self.comparison
        if comparison.offline or (
            comparison.agents_testify and not (lift.real and lift.real.difference.sign > 0)
        ):
            yield lift, comparison.scores
        if lift.real and self.baseline not in comparison.suspects:
            yield lift.real, self.real

    @cached_property
    def _real_scores(self) -> dict[Group, Scores]:
        found: dict[Group, Scores] = {}
        for group in (group for group in self.scores if not group.of_items):
            parts = {name: each.among(group.rows) for name, each in self.real.items()}
            found[group] = {
                name: each
                for name, each in parts.items()
                if each.effective_users > FEWEST_USERS - 1
            }
        return found

    def _lifts(self, scores: Mapping[Group, Scores]) -> dict[Key, Lift]:
        leads = {
            (group, name): self.comparison.lead(own, name, self.baseline)
            for group, own in scores.items()
            for name in own
            if name != self.baseline and self.baseline in own
        }
        return {
            key: lift_of(scores[key[0]], key[1], self.baseline, lead)
            for key, lead in corrected(leads).items()
        }

    def _chance(self, group: Group, name: str, whole: Scores) -> float:
        """Of a random group falling as far short of what the overall lift would give it."""
        score, base = whole[name], whole[self.baseline]
        ratio = score.value / base.value if base.value > 0 else 1
        if group.of_items:
            if (score - base).sign < 0 and self.scores[group][self.baseline].value > base.value / 2:
                return 1  # that is the overall loss, told again
            counted = COUNTED[self.comparison.metric]
            ours, theirs = (self.tallies[each].by_item(counted) for each in (name, self.baseline))
            excess, counts = ours - ratio * theirs, np.ones(len(ours), bool)
        else:
            gap = score - base * ratio
            excess, counts = gap.influence.mean(axis=0), gap.present
            if (score - base).sign < 0 and counts[group.rows].sum() > 0.9 * counts.sum():
                return 1  # so is a loss for nearly everyone
        inside = np.zeros(len(excess), bool)
        inside[group.rows] = True
        return chance_of_as_much(-excess[counts], inside[counts])


def chance_of_as_much(values: np.ndarray, inside: np.ndarray) -> float:
    """Chernoff's bound on the chance that a random group as large as `inside` has as high a sum of `values`.

    Unlike a t-test, it holds when a few users or items carry most of the sum.
    """
    values, share = values - values.mean(), inside.mean()
    total, variance = values[inside].sum(), share * (1 - share) * values @ values
    if not (variance > 0 and total > 0):
        return 1
    tilts = total / variance * 2.0 ** np.arange(-2, 3)
    cumulants = [
        np.logaddexp(np.log1p(-share), np.log(share) + tilt * values).sum() for tilt in tilts
    ]
    return float(np.exp(min(0, *(cumulants - tilts * total))))
