"""Does a recommender improve when it is retrained on the agents' feedback?"""

from functools import partial

import numpy as np
import pandas as pd

from recsandbox.environments.platform import Keep
from recsandbox.experiments.evaluation import metrics, sampling
from recsandbox.experiments.evaluation.estimates import Estimate, pooled
from recsandbox.experiments.evaluation.metrics import K
from recsandbox.experiments.report import charts, verdict
from recsandbox.experiments.results.estimate_table import EstimateTable
from recsandbox.experiments.results.findings import Findings, Point, Section
from recsandbox.experiments.results.formatting import format_estimate
from recsandbox.experiments.results.trial import Trial
from recsandbox.experiments.simulation.context import Lab
from recsandbox.experiments.studies.base import Study

RECALL = f"recall@{K}"
SHOWN_METRICS = (RECALL, f"ndcg@{K}", "n_like", "p_view", "s_sat")


class Augmentation(Study):
    """Agents browse once, or for the timeline's days. Each recommender is then retrained with some of
    the shown items added, and the same agents browse it for as long again."""

    def conduct(self, lab: Lab) -> Findings:
        """Retrain under each condition, and compare with the original."""
        conditions = ["viewed", "unviewed", "control"]
        levels, gains = (
            EstimateTable("recommender", "condition", "metric"),
            EstimateTable("recommender", "comparison", "metric"),
        )
        sources, plots = EstimateTable("recommender", "condition", "part"), []
        specs = {spec.name: spec for spec in lab.config.recommenders}
        days, daily = lab.config.days, not lab.config.timeline or lab.config.timeline.daily
        twice = {"timeline.days": 2 * days, "timeline.daily": daily, "session.rounds": 1}
        origins = lab.vary("origin", twice | {"timeline.retrain_every": 0}).try_all()
        lab.require_impressions()
        for origin in origins:
            name, trials = origin.recommender, {"origin": origin}
            for condition in conditions:
                keep = partial(_added, condition, lab.config.seed)
                retrained = lab.vary(condition, twice | {"timeline.retrain_every": days})
                trials[condition] = retrained.simulate(specs[name], keep=keep)
                for part, added in (("items that were added", True), ("other items", False)):
                    now, then = (
                        _recall_of(lab, origin, trials[c], keep, added)
                        for c in (condition, "origin")
                    )
                    sources[name, condition, part] = now - then
            comparisons = [(condition, "origin") for condition in conditions] + [
                ("viewed", "control")
            ]
            scores = {c: trial.metrics | _afterwards(lab, trial) for c, trial in trials.items()}
            for metric in (metric for metric in SHOWN_METRICS if metric in origin.metrics):
                levels.update({(name, c, metric): each[metric] for c, each in scores.items()})
                for after, before in comparisons:
                    gains[name, f"{after} − {before}", metric] = (
                        scores[after][metric] - scores[before][metric]
                    )
        gains.correct(over="recommender")
        for name in (origin.recommender for origin in origins):
            changes = {c: gains[name, f"{c} − origin", RECALL] for c in conditions}
            plots.append(
                charts.dots(
                    f"{name}: change in {RECALL}",
                    "",
                    changes,
                    zero=True,
                    axis=f"change in {RECALL}",
                )
            )
        lab.tables.update(augmentation=gains.frame(), recall_sources=sources.frame())
        names = [origin.recommender for origin in origins]
        helped, specific = (
            [n for n in names if gains[n, f"viewed − {other}", RECALL].sign > 0]
            for other in ("origin", "control")
        )
        sizes = [
            f"{format_estimate(gains[n, 'viewed − origin', RECALL], signed=True)} for {n}"
            for n in names
        ]
        text = [
            "viewed adds the watched items to train, unviewed the skipped ones, and control as "
            "many shown items as were watched, picked with no agent. Added items are not masked "
            "when test is scored. The simulated metrics are those of the sessions after the retraining, "
            "whose pages leave out what the agent has watched, and origin is not retrained."
        ]
        origin_of_gain = (
            f"The change in {RECALL}, split by whether the "
            "test item that was found had itself been added."
        )
        return Findings(
            title="Does agents' feedback improve a recommender?",
            verdict=(
                f"{verdict.how_many(len(helped), len(names))}: adding watched items "
                f"{'raises' if helped else 'is not shown to raise'} {metrics.labelled(RECALL)} "
                f"for {verdict.listed(helped or names)}."
            ),
            points=[
                Point(label="How much", text=f"The change is {verdict.listed(sizes)}."),
                Point(
                    label="Control",
                    text=f"For {verdict.listed(specific or names)}, adding watched items "
                    f"{'does' if specific else 'is not shown to do'} better "
                    "than adding as many shown ones at random.",
                ),
            ],
            sections=[
                Section(
                    title="Augmentation",
                    text=text,
                    tables=[
                        gains.table("Changes", "Paired by user.", signed=True, headline=True),
                        levels.table("Before and after"),
                        sources.table("Where a gain comes from", origin_of_gain, signed=True),
                    ],
                    charts=plots,
                )
            ],
        )


def _added(condition: str, seed: int, shown: pd.DataFrame) -> np.ndarray:
    if condition == "control":
        return sampling.as_many_as_watched(shown, seed)
    return shown["watched"].to_numpy() == (condition == "viewed")


def _afterwards(lab: Lab, trial: Trial) -> dict[str, Estimate]:
    """The simulated metrics of the sessions after the retraining."""
    seeds = (each.frame("sessions").query(f"day > {lab.config.days}") for each in trial.replicates)
    felt = [(metrics.simulated(later, bool(lab.split.scale)), later["user"]) for later in seeds]
    return pooled(
        [{name: lab.mean(values, users) for name, values in each.items()} for each, users in felt]
    )


def _recall_of(lab: Lab, origin: Trial, trial: Trial, keep: Keep, added: bool) -> Estimate:
    """The part of a trial's recall that is owed to the items that `keep` adds, or to others."""
    test, each = lab.split.test, []
    for before, replicate in zip(origin.replicates, trial.replicates, strict=True):
        users, top = replicate.top()
        shown = before.frame("impressions").query(f"day <= {lab.config.days}")
        shown = shown[keep(shown) & lab.population.is_first(shown["agent_id"].to_numpy())]
        pairs = test.with_pairs(shown["user"].to_numpy(), shown["item"].to_numpy())
        was_added = pairs.find(users[:, None], top) >= 0
        hits = (test.find(users[:, None], top) >= 0) & (was_added == added)
        each.append(
            lab.mean(
                hits.sum(axis=1) / np.where(test.activity, test.activity, np.nan)[users], users
            )
        )
    return Estimate.over_seeds(each)
