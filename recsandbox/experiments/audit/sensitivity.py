"""Does the winner depend on what we assumed, and how many users would settle a close call?"""

from functools import partial
from math import ceil, isfinite

import pandas as pd
from scipy import special

from recsandbox.experiments import verdict
from recsandbox.experiments.audit.scorecard import Scorecard
from recsandbox.experiments.lab import Lab
from recsandbox.experiments.report.findings import Section, Table, figure
from recsandbox.experiments.statistics import LEVEL, Estimate
from recsandbox.experiments.trial import Trial
from recsandbox.llm.prompts import BUILT_IN
from recsandbox.recommenders.feed import Feed
from recsandbox.recommenders.layers import Shuffled
from recsandbox.recommenders.spec import RecommenderSpec

POWER = 0.8


def assess(lab: Lab, origin: list[Trial], metric: str, card: Scorecard) -> Section:
    names = [trial.recommender for trial in origin]
    specs = [spec for spec in lab.config.recommenders if spec.name in names]
    outcomes = {"as configured": origin}
    for condition, changes in _variations(lab).items():
        outcomes[condition] = [
            lab.vary(condition, changes).simulate(spec, offline=False) for spec in specs
        ]
    if lab.brain_class.uses_llm:
        shuffled = lab.vary("slots shuffled")
        outcomes["slots shuffled"] = [
            shuffled.simulate(spec, partial(_shuffled, lab, spec), offline=False) for spec in specs
        ]
    scores = {
        condition: {t.recommender: t.metrics[metric] for t in trials}
        for condition, trials in outcomes.items()
    }
    winner, rows, overturned = verdict.ranked(scores["as configured"])[0], [], 0
    for condition, estimates in scores.items():
        first = verdict.ranked(estimates)[0]
        overturned += (estimates[first] - estimates[winner]).sign > 0
        rows.append(
            [
                condition,
                first,
                "no" if first == winner else "yes",
                verdict.sentence(estimates, metric),
            ]
        )
    if verdict.has_winner(scores["as configured"]):
        card.at_most(
            "Does the winner survive other assumptions?", "times clearly beaten", overturned, 0
        )
    columns = ["variation", "first", "changed", "verdict"]
    lab.tables["sensitivity"] = pd.DataFrame(rows, columns=columns)
    tables = [
        Table(name="Variations", columns=columns, rows=rows),
        _close_calls(scores["as configured"], metric),
    ]
    return Section(title="Sensitivity", tables=[table for table in tables if table.rows])


def users_to_settle(gap: Estimate, comparisons: int = 1) -> str:
    """If the gap is as large as it looks."""
    needed = special.ndtri(1 - (1 - LEVEL) / 2 / comparisons) + special.ndtri(POWER)
    users = gap.users * (needed * gap.error / gap.value) ** 2 if gap.value else float("inf")
    return f"{ceil(users):,}" if isfinite(users) else "no number"


def _close_calls(estimates: dict[str, Estimate], metric: str) -> Table:
    pairs = verdict.pairs(estimates)
    close = pairs[~pairs["settled"].astype(bool)]
    gaps = {
        f"{p.better} and {p.worse}": estimates[p.better] - estimates[p.worse]
        for p in close.itertuples()
    }
    return Table(
        name="Close calls",
        headline=True,
        caption=(
            "Real users for an 80% chance of settling it, if the "
            "gap is as large as it looks. Clones are no substitute."
        ),
        columns=["pair", f"difference in {metric}", "users now", "users needed"],
        rows=[
            [pair, figure(gap, signed=True), f"{gap.users:,}", users_to_settle(gap, len(close))]
            for pair, gap in gaps.items()
        ],
    )


def _variations(lab: Lab) -> dict[str, dict[str, object]]:
    assumed = lab.config.assumptions
    variations: dict[str, dict[str, object]] = {
        "no fatigue": {"assumptions.fatigue_per_page": 0},
        "twice the fatigue": {"assumptions.fatigue_per_page": min(2 * assumed.fatigue_per_page, 1)},
        "nobody leaves early": {"session.early_exit": False},
        "another seed for the agents": {"agents.luck": lab.config.agents.luck + 1},
    }
    if lab.brain_class.uses_llm:
        return variations | {"reworded prompt": {"llm.prompts": str(BUILT_IN / "reworded")}}
    return variations | {
        "no position effect": {"assumptions.position_effect": 0},
        "thrice the position effect": {
            "assumptions.position_effect": min(3 * assumed.position_effect, 1)
        },
        "exits ignore mood": {"assumptions.exit_mood": 0},
        "exits follow mood and boredom twice as much": {
            "assumptions.exit_mood": min(2 * assumed.exit_mood, 50),
            "assumptions.exit_boredom": min(2 * assumed.exit_boredom, 50),
        },
    }


def _shuffled(lab: Lab, spec: RecommenderSpec, seed: int) -> Feed:
    return Shuffled(lab.fit(spec, seed), lab.config.session.page_size, lab.config.seed)
