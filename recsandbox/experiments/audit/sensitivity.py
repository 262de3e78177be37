"""Does the winner depend on what we assumed, and how many users would settle a close call?"""

from collections.abc import Iterable
from functools import partial
from math import ceil, isfinite

import numpy as np
import pandas as pd

from recsandbox.experiments.audit.scorecard import Doubt, Interval, Scorecard
from recsandbox.experiments.evaluation.comparison import Comparison, ranked
from recsandbox.experiments.evaluation.design import standard_errors_needed
from recsandbox.experiments.evaluation.estimates import Estimate
from recsandbox.experiments.report import verdict
from recsandbox.experiments.results.findings import Section, Table
from recsandbox.experiments.results.formatting import format_estimate
from recsandbox.experiments.results.trial import Trial
from recsandbox.experiments.simulation.context import Lab
from recsandbox.llm.prompts import BUILT_IN
from recsandbox.recommenders.policy import Policy
from recsandbox.recommenders.spec import RecommenderSpec
from recsandbox.recommenders.wrappers.interventions import Shuffled

FATIGUE: dict[str, dict[str, float]] = {
    "no fatigue": {"fatigue_per_page": 0},
    "twice the fatigue": {"fatigue_per_page": 2},
}
FITTED: dict[str, dict[str, float]] = {
    "no position effect": {"position_effect": 0},
    "thrice the position effect": {"position_effect": 3},
    "fatigue matters twice as much": {"fatigue_effect": 2, "exit_fatigue": 2},
    "thrice the exit rate": {"exit_rate": 3},
    "exits ignore mood": {"exit_mood": 0},
    "exits follow mood and boredom twice as much": {"exit_mood": 2, "exit_boredom": 2},
    "no effect of traits or of others' ratings": {"trait_effect": 0, "social_effect": 0},
    "harder to please": {
        "appeal": 0,
        "unrated_worth": 0.5,
        "boredom_cost": 3,
        "last_page_weight": 3,
    },
    "shorter memories": {"memory_decay": 3, "reflection_decay": 3, "rest_pages": 3},
    "skips and moods weigh half": {"skip_importance": 0.5, "mood_carryover": 0.5},
}
SELECTION: dict[str, dict[str, float]] = {
    "the logger knew nothing more": {"hidden_selection": 0},
    "the logger knew twice as much more": {"hidden_selection": 2},
}
RETURNS: dict[str, dict[str, float]] = {
    "items rest for half as long": {"rest_days": 0.5},
    "people come more and quit more": {"visit_rate": 2, "quit_rate": 3},
    "satisfaction does not bring people back": {"return_effect": 0},
    "satisfaction matters twice as much to returns": {"return_effect": 2},
}
"""Each variation's factor on some assumptions. Together they vary every one."""


def assess(lab: Lab, origin: list[Trial], metric: str, card: Scorecard) -> Section:
    """Run the `origin` trials under each variation, add the check to `card`, and return the section."""
    names = [trial.recommender for trial in origin]
    specs = [spec for spec in lab.config.recommenders if spec.name in names]
    outcomes = {"as configured": origin}
    for condition, changes in _variations(lab).items():
        outcomes[condition] = [
            lab.vary(condition, changes).simulate(spec, offline=False) for spec in specs
        ]
    if lab.uses_llm:
        shuffled = lab.vary("slots shuffled")
        outcomes["slots shuffled"] = [
            shuffled.simulate(spec, partial(_shuffled, lab, spec), offline=False) for spec in specs
        ]
    found = {
        condition: Comparison(metric, {t.recommender: t.metrics[metric] for t in trials})
        for condition, trials in outcomes.items()
    }
    usual, rows = found["as configured"], []
    best = ranked(usual.scores)[0]
    for condition, each in found.items():
        first = ranked(each.scores)[0]
        rows.append([condition, first, "no" if first == best else "yes", verdict.headline(each)])
    if usual.winner:
        card.at_least(
            "Does the winner survive other assumptions?",
            "smallest lead",
            _smallest_lead(best, found.values()),
            0,
            Doubt.ASSUMPTIONS,
        )
    columns = ["variation", "first", "changed", "verdict"]
    lab.tables["sensitivity"] = pd.DataFrame(rows, columns=columns)
    tables = [
        Table(name="Variations", columns=columns, rows=rows),
        _close_calls(usual),
    ]
    return Section(title="Sensitivity", tables=[table for table in tables if table.rows])


def users_to_settle(gap: Estimate, comparisons: int = 1) -> str:
    """How many real users would settle `gap` four times in five, if it is as large as it looks."""
    needed = standard_errors_needed(comparisons)
    users = gap.users * (needed * gap.std_error / gap.value) ** 2 if gap.value else float("inf")
    return f"{ceil(users):,}" if isfinite(users) else "no number"


def _smallest_lead(winner: str, comparisons: Iterable[Comparison]) -> Interval:
    leads = [
        (gap.value, gap.low, gap.high, gap.users)
        if pair.better == winner
        else (-gap.value, -gap.high, -gap.low, gap.users)
        for each in comparisons
        for pair in each.pairs
        if winner in (pair.better, pair.worse) and (gap := pair.lead)
    ]
    return Interval(*np.min(leads, axis=0))


def _close_calls(usual: Comparison) -> Table:
    gaps = {f"{p.better} and {p.worse}": p.lead for p in usual.pairs if not p.settled}
    return Table(
        name="Close calls",
        headline=True,
        caption=(
            "Real users for an 80% chance of settling it, if the "
            "gap is as large as it looks. Clones are no substitute."
        ),
        columns=["pair", f"difference in {usual.metric}", "users now", "users needed"],
        rows=[
            [
                pair,
                format_estimate(gap, signed=True),
                f"{gap.users:,}",
                users_to_settle(gap, len(gaps)),
            ]
            for pair, gap in gaps.items()
        ],
    )


def _variations(lab: Lab) -> dict[str, dict[str, object]]:
    variations: dict[str, dict[str, object]] = {
        "nobody leaves early": {"session.early_exit": False},
        "another seed for the agents": {"agents.luck": lab.config.agents.luck + 1},
    }
    if lab.uses_llm:
        variations["reworded prompt"] = {"llm.prompts": str(BUILT_IN / "reworded")}
    fitted = FITTED | (SELECTION if lab.responses and lab.responses.correction else {})
    for name, factors in (
        FATIGUE | ({} if lab.uses_llm else fitted) | (RETURNS if lab.config.timeline else {})
    ).items():
        variations[name] = {
            f"assumptions.{key}": lab.config.assumptions.scaled(key, factor)
            for key, factor in factors.items()
        }
    return variations


def _shuffled(lab: Lab, spec: RecommenderSpec, seed: int) -> Policy:
    return Shuffled(lab.fit(spec, seed), lab.config.session.page_size, lab.config.seed)
