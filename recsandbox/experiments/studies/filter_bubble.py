"""Do lists narrow as a recommender is retrained on its own feedback, and what helps?"""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from recsandbox.environments.platform import Retrained
from recsandbox.experiments.evaluation import diversity, metrics, sampling
from recsandbox.experiments.evaluation.diversity import NARROWER
from recsandbox.experiments.evaluation.estimates import Estimate
from recsandbox.experiments.report import charts, verdict
from recsandbox.experiments.results.estimate_table import EstimateTable
from recsandbox.experiments.results.findings import Findings, Section
from recsandbox.experiments.results.trial import Trial
from recsandbox.experiments.simulation.context import Lab
from recsandbox.experiments.studies.base import Study
from recsandbox.recommenders.policy import Policy
from recsandbox.recommenders.spec import RecommenderSpec

CONTROLS, REMEDIES = ("no retraining", "random feedback"), ("diversified", "exploring")


class FilterBubble(Study):
    """Rounds of browsing and retraining with the first recommender. Nobody leaves early."""

    rounds: Annotated[int, Field(ge=2, le=100)] = 6
    """Sessions for each agent, with a retraining between each two."""
    diversify: Annotated[float, Field(gt=0, le=1)] = 0.5
    """The strength of the re-ranking remedy."""
    explore: Annotated[float, Field(gt=0, le=1)] = 0.15
    """The share of slots that the exploration remedy fills at random."""

    def conduct(self, lab: Lab) -> Findings:
        """Run the loop, its controls and its remedies, and measure each round."""
        spec, levels = lab.config.recommenders[0], EstimateTable("condition", "round", "measure")
        blind = partial(sampling.as_many_as_watched, seed=lab.config.seed)
        plans = {
            "retrained": (spec, _watched),
            "no retraining": (spec, None),
            "random feedback": (spec, blind),
            "diversified": (spec.model_copy(update={"diversify": self.diversify}), _watched),
            "exploring": (spec.model_copy(update={"explore": self.explore}), _watched),
        }
        if not lab.split.train.catalogue.genre_names:
            del plans["diversified"]
        for condition, (variant, keep) in plans.items():
            looping = lab.vary(
                condition, {"session.rounds": self.rounds, "session.early_exit": False}
            )
            make = keep and partial(_retraining, lab, variant, keep)
            levels.update(_by_round(lab, looping.simulate(variant, make, offline=False)))
        rounds = [str(number) for number in range(1, self.rounds + 1)]
        measures = list(dict.fromkeys(key[-1] for key in levels))
        gaps, costs = (
            EstimateTable("compared with", "round", "measure"),
            EstimateTable("remedy", "measure"),
        )
        for measure in measures:
            ours = {number: levels["retrained", number, measure] for number in rounds}
            gaps["round 1", rounds[-1], measure] = ours[rounds[-1]] - ours["1"]
            for control in CONTROLS:
                gaps.update(
                    {
                        (control, n, measure): ours[n] - levels[control, n, measure]
                        for n in rounds[1:]
                    }
                )
            costs.update(
                {
                    (r, measure): levels[r, rounds[-1], measure] - ours[rounds[-1]]
                    for r in REMEDIES
                    if r in plans
                }
            )
        for sheet in (gaps, costs):
            sheet.correct(over="measure")
        lab.tables.update(rounds=levels.frame(), bubble=gaps.frame(), remedies=costs.frame())
        plots = [
            charts.lines(
                m,
                "",
                "round",
                range(1, self.rounds + 1),
                {c: [levels[c, n, m] for n in rounds] for c in plans},
            )
            for m in measures
        ]
        text = (
            "Watched items never return, so lists change even with no retraining: people run out "
            "of what they like. Only a difference from the controls is the loop's doing. "
            "Similarity is the share of a list that another agent's also holds."
        )
        return Findings(
            title="Does retraining make a filter bubble?",
            verdict=" ".join(_finding(gaps, other, rounds[-1]) for other in ("round 1", *CONTROLS)),
            sections=[
                Section(
                    title="The bubble",
                    text=[text],
                    charts=plots,
                    tables=[gaps.table("Retrained, less each control", signed=True, headline=True)],
                ),
                Section(
                    title="Remedies",
                    tables=[
                        costs.table(
                            "Remedies",
                            "The last round, less that of plain retraining.",
                            signed=True,
                            headline=True,
                        )
                    ],
                ),
            ],
        )


def _watched(feedback: pd.DataFrame) -> np.ndarray:
    return feedback["watched"].to_numpy()


def _retraining(
    lab: Lab, spec: RecommenderSpec, keep: Callable[[pd.DataFrame], np.ndarray], seed: int
) -> Policy:
    plain = spec.unwrapped()
    return spec.wrapped(
        Retrained(partial(lab.fit, plain, seed), lab.split.train, keep), lab.config.seed
    )


def _by_round(lab: Lab, trial: Trial) -> dict[tuple[str, ...], Estimate]:
    each: dict[tuple[str, ...], list[Estimate]] = {}
    for replicate in trial.replicates:
        impressions = replicate.frame("impressions")
        for number, sessions in replicate.frame("sessions").groupby("round"):
            found = diversity.measure(impressions[impressions["round"] == number], lab.split.train)
            felt = metrics.simulated(sessions, rated=False)
            found |= {name: lab.mean(felt[name], sessions["user"]) for name in ("p_view", "s_sat")}
            for name, estimate in found.items():
                each.setdefault((trial.condition, str(number), name), []).append(estimate)
    return {key: Estimate.over_seeds(seeds) for key, seeds in each.items()}


def _finding(gaps: EstimateTable, other: str, last: str) -> str:
    moves = {
        m: way * gaps[other, last, m].sign
        for m, way in NARROWER.items()
        if (other, last, m) in gaps
    }
    tighter, looser = ([m for m, move in moves.items() if move == way] for way in (1, -1))
    parts = [
        f"{word} by {verdict.listed(names)}"
        for word, names in (("narrower", tighter), ("wider", looser))
        if names
    ]
    return f"Against {other}, round {last} is {', and '.join(parts) or 'no different'}."
