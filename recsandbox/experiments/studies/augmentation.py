"""Does a recommender improve when it is retrained on the agents' feedback?"""

from functools import partial

import numpy as np
import pandas as pd

from recsandbox.data.log import Log
from recsandbox.experiments.evaluation import sampling
from recsandbox.experiments.evaluation.estimates import Estimate
from recsandbox.experiments.evaluation.metrics import K
from recsandbox.experiments.report import charts, verdict
from recsandbox.experiments.results.estimate_table import EstimateTable
from recsandbox.experiments.results.findings import Findings, Section
from recsandbox.experiments.results.trial import Trial
from recsandbox.experiments.simulation.context import Lab
from recsandbox.experiments.studies.base import Study
from recsandbox.recommenders.policy import Policy
from recsandbox.recommenders.spec import RecommenderSpec

RECALL = f"recall@{K}"
SHOWN_METRICS = (RECALL, f"ndcg@{K}", "n_like", "p_view", "s_sat")


class Augmentation(Study):
    """Agents browse once. Each recommender is then retrained with some of the shown items added."""

    def conduct(self, lab: Lab) -> Findings:
        """Retrain under each condition, and compare with the original."""
        conditions = ["viewed", "unviewed", "control"]
        levels, gains = (
            EstimateTable("recommender", "condition", "metric"),
            EstimateTable("recommender", "comparison", "metric"),
        )
        sources, plots = EstimateTable("recommender", "condition", "part"), []
        specs = {spec.name: spec for spec in lab.config.recommenders}
        origins = lab.try_all()
        lab.require_impressions()
        for origin in origins:
            name, trials = origin.recommender, {"origin": origin}
            for condition in conditions:
                retrain = partial(_retrained, lab, specs[name], origin, condition)
                trials[condition] = lab.vary(condition).simulate(specs[name], retrain)
                for part, added in (("items that were added", True), ("other items", False)):
                    now, then = (
                        _recall_of(lab, origin, trials[c], condition, added)
                        for c in (condition, "origin")
                    )
                    sources[name, condition, part] = now - then
            comparisons = [(condition, "origin") for condition in conditions] + [
                ("viewed", "control")
            ]
            for metric in (metric for metric in SHOWN_METRICS if metric in origin.metrics):
                levels.update(
                    {(name, c, metric): trial.metrics[metric] for c, trial in trials.items()}
                )
                for after, before in comparisons:
                    gains[name, f"{after} − {before}", metric] = (
                        trials[after].metrics[metric] - trials[before].metrics[metric]
                    )
        gains.correct(over="recommender")
        for name in (origin.recommender for origin in origins):
            changes = {c: gains[name, f"{c} − origin", RECALL] for c in conditions}
            plots.append(charts.dots(f"{name}: change in {RECALL}", "", changes, zero=True))
        lab.tables.update(augmentation=gains.frame(), recall_sources=sources.frame())
        names = [origin.recommender for origin in origins]
        helped, specific = (
            [n for n in names if gains[n, f"viewed − {other}", RECALL].sign > 0]
            for other in ("origin", "control")
        )
        text = [
            "viewed adds the watched items to train, unviewed the skipped ones, and control as "
            "many shown items as were watched, picked with no agent. Added items are not masked "
            "when test is scored, and may be shown again, so the simulated metrics reward a "
            "model for repeating what an agent has watched."
        ]
        origin_of_gain = (
            f"The change in {RECALL}, split by whether the "
            "test item that was found had itself been added."
        )
        return Findings(
            title="Does agents' feedback improve a recommender?",
            verdict=(
                f"Adding watched items raises {RECALL} for "
                f"{verdict.listed(helped or ['none'])}, and beats "
                f"the control for {verdict.listed(specific or ['none'])}."
            ),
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


def _added(lab: Lab, origin: Trial, condition: str, seed: int) -> pd.DataFrame:
    shown = origin.replicates[seed].frame("impressions")
    if condition == "control":
        return shown[sampling.as_many_as_watched(shown, lab.config.seed + seed)]
    return shown[shown["watched"] == (condition == "viewed")]


def _grown(lab: Lab, origin: Trial, condition: str, seed: int) -> Log:
    rows = _added(lab, origin, condition, seed)
    return lab.split.train.concat_latest(
        *(rows[column].to_numpy() for column in ("user", "item", "would_rate"))
    )


def _retrained(lab: Lab, spec: RecommenderSpec, origin: Trial, condition: str, seed: int) -> Policy:
    return lab.fit(spec, seed, _grown(lab, origin, condition, seed))


def _recall_of(lab: Lab, origin: Trial, trial: Trial, condition: str, added: bool) -> Estimate:
    """The part of a trial's recall that is owed to the items that the condition added, or to others."""
    test, each = lab.split.test, []
    for seed, replicate in enumerate(trial.replicates):
        users, top = replicate.top()
        was_added = _grown(lab, origin, condition, seed).find(users[:, None], top) >= 0
        hits = (test.find(users[:, None], top) >= 0) & (was_added == added)
        each.append(
            lab.mean(
                hits.sum(axis=1) / np.where(test.activity, test.activity, np.nan)[users], users
            )
        )
    return Estimate.over_seeds(each)
