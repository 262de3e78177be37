"""Do the traits' tiers behave differently, as real ones do, and what does each part of an agent add?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse

from recsandbox.agents.profile import main_genres
from recsandbox.experiments.audit import impression_replay
from recsandbox.experiments.evaluation.estimates import Estimate, corrected
from recsandbox.experiments.report import charts, verdict
from recsandbox.experiments.results.estimate_table import EstimateTable
from recsandbox.experiments.results.findings import Findings, Section, Table
from recsandbox.experiments.results.formatting import format_estimate, format_p_value
from recsandbox.experiments.results.trial import Trial
from recsandbox.experiments.simulation.context import Lab
from recsandbox.experiments.studies.base import Study
from recsandbox.support.errors import ConfigError

BEHAVIOURS = {
    "activity": "shown items that were watched",
    "conformity": "squared distance of ratings from the item's mean",
    "diversity": "main genres among the watched items",
}
GAP = "tier 3 − tier 1"


class Traits(Study):
    """Agents browse the first recommender, and people are judged on the same pages or impressions."""

    follows_timeline = False

    def conduct(self, lab: Lab) -> Findings:
        """Compare the tiers, and take out each part of an agent in turn."""
        origin = lab.simulate(lab.config.recommenders[0], offline=False)
        seeds = [_sides(lab, shown) for shown in _judged(lab, origin)]
        sheet, tests, sides = EstimateTable("trait", "who", "tier"), [], list(seeds[0])
        for trait, tiers in lab.mind.profiles.tiers.items():
            for who in sides:
                each = [seed[who].groupby("user")[trait].mean().dropna() for seed in seeds]
                for tier in (1, 2, 3):
                    groups = [values[tiers[values.index] == tier] for values in each]
                    sheet[trait, who, f"tier {tier}"] = Estimate.over_seeds(
                        [lab.mean(g, g.index) for g in groups]
                    )
                sheet[trait, who, GAP] = sheet[trait, who, "tier 3"] - sheet[trait, who, "tier 1"]
        for who in sides:
            sheet.update(
                corrected({key: gap for key, gap in sheet.items() if key[1:] == (who, GAP)})
            )
            tests += [
                [key[0], who, format_estimate(gap, signed=True), format_p_value(gap.p_value)]
                for key, gap in sheet.items()
                if key[1:] == (who, GAP)
            ]
        ablations = _ablations(lab, origin)
        lab.tables.update(traits=sheet.frame(), ablations=ablations.frame())
        traits = list(lab.mind.profiles.tiers)
        alike = [
            t for t in traits if sheet[t, "agents", GAP].sign == sheet[t, "people", GAP].sign != 0
        ]
        plots = [
            charts.lines(
                t,
                "",
                "tier",
                [1, 2, 3],
                {who: [sheet[t, who, f"tier {n}"] for n in (1, 2, 3)] for who in sides},
                axis=BEHAVIOURS[t],
            )
            for t in traits
        ]
        tiers_table = sheet.table(
            "Behaviour by tier",
            "; ".join(f"{t}: {BEHAVIOURS[t]}" for t in traits) + ".",
            headline=True,
        )
        tests_table = Table(
            name="Do the tiers differ?",
            caption="Intervals and p-values have Holm's correction for the number of traits.",
            columns=["trait", "who", GAP, "p"],
            rows=tests,
        )
        return Findings(
            title="Do traits show in behaviour?",
            verdict=(
                f"{verdict.how_many(len(alike), len(traits))}: for {len(alike)} of {len(traits)} traits, the "
                "agents' top and bottom tiers differ, and in "
                f"the same direction as people's{f' ({verdict.listed(alike)})' if alike else ''}."
            ),
            sections=[
                Section(title="Tiers", tables=[tiers_table, tests_table], charts=plots),
                Section(
                    title="Ablations",
                    text=[
                        "With the fitted brain, what tiers watch and how they rate comes from "
                        "the data, and stays when a trait is left out. What goes is assumed: "
                        "activity makes an agent patient, diversity easily bored, and conformity "
                        "open to a changed displayed rating, which only the causal study brings "
                        "about."
                    ],
                    tables=[
                        ablations.table(
                            "Ablations", "Paired differences from the whole agent.", signed=True
                        )
                    ],
                ),
            ],
        )


def _judged(lab: Lab, origin: Trial) -> Iterator[pd.DataFrame]:
    """For each training seed, the agents' impressions with their users' answers as `chosen` and `real`."""
    if lab.responses:  # people answered only what they were really shown
        if (shown := impression_replay.replayed(lab)).empty:
            raise ConfigError(
                "The traits study needs impressions in test. Set agents.calibrate to false."
            )
        yield shown
        return
    for replicate in origin.replicates:
        shown = replicate.frame("impressions").query("examined")
        pairs = shown["user"].to_numpy(), shown["item"].to_numpy()
        yield shown.assign(
            chosen=origin.future.find(*pairs) >= 0, real=origin.future.ratings_of(*pairs)
        )


def _sides(lab: Lab, shown: pd.DataFrame) -> dict[str, pd.DataFrame]:
    people = shown.assign(watched=shown["chosen"], rating=shown["real"])
    return {"agents": _behaviour(lab, shown), "people": _behaviour(lab, people)}


def _behaviour(lab: Lab, shown: pd.DataFrame) -> pd.DataFrame:
    """For each agent, the behaviour that each trait should show in."""
    known, watched = lab.mind.knowledge.log, shown[shown["watched"]]
    deviation = (shown["rating"] - known.item_means[shown["item"]]) ** 2
    each = shown.assign(deviation=deviation).groupby("agent_id")
    table = each.agg(
        user=("user", "first"), activity=("watched", "sum"), conformity=("deviation", "mean")
    )
    if known.catalogue.genre_names:
        pairs = (np.ones(len(watched)), (watched["agent_id"], watched["item"]))
        counts = (
            sparse.csr_matrix(pairs, (lab.population.count, known.shape[1]))
            @ known.catalogue.genres
        )[table.index]
        table["diversity"] = np.where(counts.any(axis=1), main_genres(counts), np.nan)
    return table


def _ablations(lab: Lab, origin: Trial) -> EstimateTable:
    traits, sheet = lab.config.agents.traits, EstimateTable("without", "metric")
    changes: dict[str, dict[str, object]] = {
        trait: {"agents.traits": [other for other in traits if other != trait]} for trait in traits
    }
    for without, kept in (
        ("factual memory", "emotional"),
        ("emotional memory", "factual"),
        ("any memory", "none"),
    ):
        changes[without] = {"agents.memory": kept}
    for without, change in changes.items():
        trial = lab.vary(f"without {without}", change).simulate(
            lab.config.recommenders[0], offline=False
        )
        for metric in ("n_view", "p_view", "n_exit", "s_sat"):
            sheet[without, metric] = trial.metrics[metric] - origin.metrics[metric]
    sheet.correct(over="without")
    return sheet
