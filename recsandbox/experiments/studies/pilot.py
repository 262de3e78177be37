"""What should real users be shown, and how many times, to settle a comparison?"""

from collections.abc import Sequence
from itertools import combinations
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from recsandbox.experiments.audit import witnesses
from recsandbox.experiments.audit.logged_impressions import Lists
from recsandbox.experiments.evaluation.comparison import Comparison, Evidence, ranked
from recsandbox.experiments.evaluation.design import (
    Design,
    standard_errors_needed,
    systematic_sample,
)
from recsandbox.experiments.report.verdict import listed
from recsandbox.experiments.results.findings import Findings, Section, Table
from recsandbox.experiments.results.trial import Trial
from recsandbox.experiments.simulation.context import Lab
from recsandbox.experiments.studies.base import Study
from recsandbox.support import draws
from recsandbox.support.errors import ConfigError

TITLE = "What should real users be shown?"
FEWEST = 300
"""Agents learn too little from fewer impressions, whatever gap those could settle."""
MOST_PAIRS = 50_000_000


class Pilot(Study):
    """Plans the pairs to show to real users. Their answers come back through `data.random_sample`."""

    follows_timeline = False

    difference: Annotated[float, Field(gt=0, lt=1)] | None = None
    """The smallest gap in watch rate that is worth settling. By default it is 0.03 on a choice log.
    With impressions it is the gap that the agents expect, or a twentieth of the rate if that is more."""
    impressions: Annotated[int, Field(ge=1)] | None = None
    """How many pairs to show. By default as many as should settle every gap."""

    def conduct(self, lab: Lab) -> Findings:
        """Find where the recommenders disagree, and draw the pairs."""
        trials = [trial for trial in lab.try_all() if trial.replicates[0].held_out]
        if len(trials) < 2:
            raise ConfigError(
                "A pilot compares the lists of two or more recommenders that neither listen nor learn "
                "in a live service. Add them to `recommenders`."
            )
        users, items, shares = _listed(lab, trials)
        found = witnesses.compare(trials)["p_view"] if lab.responses else None
        differences = self._differences(found, trials, shares)
        chances = (
            lab.responses.chances(users, items)[0] if lab.responses else np.full(len(users), 0.5)
        )
        design = Design(shares, list(differences), chances * (1 - chances))
        margin = standard_errors_needed(len(trials) * (len(trials) - 1) // 2)
        # Precisions, or inverse variances, add up over samples.
        earlier = np.array(
            [_precision(found, trials[a], trials[b]) for a, b in differences]
        ) * bool(len(lab.split.sampled))
        wanted = (margin / np.array(list(differences.values()))) ** 2 - earlier
        if not (self.impressions or (wanted > 0).any()):
            return Findings(title=TITLE, verdict=(
                "Nothing more: the random sample is large enough for these gaps. Any that is still "
                f"unsettled is likely under {max(differences.values()):.3f} in watch rate."
            ))  # fmt: skip
        needed = design.needed(np.maximum(wanted, 1e-9) ** -0.5)
        propensities = design.propensities(self.impressions or max(needed or len(users), FEWEST))
        drawn = systematic_sample(
            propensities, draws.generator(lab.config.seed, f"pilot {len(lab.split.sampled)}")
        )
        log = lab.split.train
        lab.tables["pilot"] = pd.DataFrame({
            "user_id": log.user_ids[users[drawn]], "item_id": log.item_ids[items[drawn]],
            "propensity": propensities[drawn],
        })  # fmt: skip
        errors = design.errors(propensities)
        open_pairs = (
            log.shape[1] - lab.mind.knowledge.consumed.activity[lab.population.users]
        ).sum()
        lab.tables["pilot_gaps"] = gaps = pd.DataFrame({
            "first": [trials[first].recommender for first, _ in differences],
            "second": [trials[second].recommender for _, second in differences],
            "difference": differences.values(),
            "settles": np.minimum(margin * (errors**-2 + earlier) ** -0.5, 1),
            "uniform_impressions": np.ceil((design.errors(np.full(len(users), 1 / open_pairs)) / errors) ** 2),
        })  # fmt: skip
        return Findings(
            title=TITLE,
            verdict=_verdict(gaps, len(drawn), len(np.unique(users[drawn])), needed),
            cautions=[
                "Show each pair once, in the same kind of slot. Keep "
                "pilot.csv's columns and add `watched`, with "
                "1 or 0 for each pair that was shown and blank for the rest, and `rating` or `liked` "
                "if the log has them. Add the rows of any earlier sample, name the file in "
                "data.random_sample, and run the config again."
            ],
            sections=[_section(gaps, bool(lab.responses))],
        )

    def _differences(
        self, found: Comparison | None, trials: Sequence[Trial], shares: np.ndarray
    ) -> dict[tuple[int, int], float]:
        """The pairs of trials to tell apart, each with the gap in watch rate to plan for."""
        pairs = [
            (a, b)
            for a, b in combinations(range(len(trials)), 2)
            if not np.allclose(shares[a], shares[b], atol=0)
        ]
        if not pairs:
            raise ConfigError(
                "These recommenders show the same lists, so no pilot can tell them apart."
            )
        if not found:  # a choice log cannot say which of them is best
            return dict.fromkeys(pairs, self.difference or 0.03)
        names = [trial.recommender for trial in trials]
        best, rates = (
            names.index(ranked(found.scores)[0]),
            [found.scores[name].value for name in names],
        )
        confirmed = {
            frozenset((p.better, p.worse)) for p in found.pairs if p.evidence is Evidence.CONFIRMED
        }
        own = [pair for pair in pairs if best in pair]
        unsettled = [(a, b) for a, b in own if {names[a], names[b]} not in confirmed]
        return {
            (a, b): self.difference or max(abs(rates[a] - rates[b]), rates[best] / 20)
            for a, b in unsettled or own
        }


def _precision(found: Comparison | None, first: Trial, second: Trial) -> float:
    """How well real impressions already measure the gap between two trials."""
    real = found.real if found else {}
    if not {first.recommender, second.recommender} <= real.keys():
        return 0
    return max((real[first.recommender] - real[second.recommender]).std_error, 1e-9) ** -2


def _listed(lab: Lab, trials: Sequence[Trial]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The user and the item of each pair that any trial shows, and its share of each one's impressions."""
    reach = witnesses.reach(trials)
    weights = [
        Lists.of(trial, each, reach).weights
        for trial in trials
        if (each := trial.replicates[0].held_out)
    ]
    users, items = (rows.astype(np.int32) for rows in sum(weights[1:], weights[0]).nonzero())
    if len(users) * len(trials) ** 2 / 2 > MOST_PAIRS:
        raise ConfigError(
            "A pilot of so many users and recommenders is too large to plan. Lower agents.count."
        )
    lab.require_impressions()
    return (
        users,
        items,
        np.array(
            [np.asarray(each[users, items]).ravel() / max(each.sum(), 1e-9) for each in weights]
        ),
    )


def _verdict(gaps: pd.DataFrame, impressions: int, users: int, needed: int | None) -> str:
    names = listed(list(dict.fromkeys([*gaps["first"], *gaps["second"]])))
    plan = (
        f"Show the {impressions:,} pairs in pilot.csv to their {users:,} users. With a power of 80%, that "
        f"settles a gap in watch rate of {gaps['settles'].max():.3f} among {names}."
    )
    wanted = f"{gaps['difference'].min():.3f}"
    if needed is None:
        return f"{plan} These users' lists are too few to settle one of {wanted}."
    return (
        f"{plan} A gap of {wanted} takes {needed:,} impressions." if needed > impressions else plan
    )


def _section(gaps: pd.DataFrame, knows_rates: bool) -> Section:
    text = (
        "Pairs are drawn from the recommenders' lists, most often where only one of them shows the item "
        "early. A pair's propensity is its chance of being drawn. "
    ) + (
        "The plan is for the leader against each rival that real impressions have not yet confirmed it over."
        if knows_rates
        else "A choice log does not give watch rates, so the plan assumes one half, "
        "which takes the most impressions."
    )
    table = Table(
        name="Gaps",
        caption="Gaps are in the share of shown items that are watched. The last column is "
        "how many uniformly random impressions would measure the gap as well.",
        columns=[
            "pair",
            "gap to settle",
            "gap that the plan settles",
            "random impressions for the same",
        ],
        rows=[
            [
                f"{gap.first} and {gap.second}",
                f"{gap.difference:.3f}",
                f"{gap.settles:.3f}",
                f"{gap.uniform_impressions:,.0f}",
            ]
            for gap in gaps.itertuples()
        ],
        headline=True,
    )
    return Section(title="The plan", text=[text], tables=[table])
