"""Agent4Rec's 1:m taste test: can an agent pick its user's items out of a mixed list?"""

from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from recsandbox.data.topk import packed
from recsandbox.experiments.evaluation import sampling
from recsandbox.experiments.evaluation.estimates import Estimate
from recsandbox.experiments.report import charts, verdict
from recsandbox.experiments.results.estimate_table import EstimateTable
from recsandbox.experiments.results.findings import Findings, Point, Section
from recsandbox.experiments.results.formatting import format_estimate
from recsandbox.experiments.simulation.context import Lab
from recsandbox.experiments.studies.base import Study
from recsandbox.support import draws

LIST_LENGTH = 20
JUDGES = ("agents", "popularity alone")


class Alignment(Study):
    """Each list holds test items, and m times as many that the user never rated or, if known, skipped."""

    follows_timeline = False

    ratios: Annotated[list[Annotated[int, Field(ge=1, lt=LIST_LENGTH)]], Field(min_length=1)] = [
        1,
        2,
        3,
        9,
    ]
    """The values of m."""

    def conduct(self, lab: Lab) -> Findings:
        """Show the mixed lists, and score the agents beside popularity."""
        popularity, sheet = (
            lab.split.train.popularity,
            EstimateTable("distractors", "ratio", "judge", "metric"),
        )
        kinds: dict[str, np.ndarray | None] = {
            "uniform": (popularity > 0) * 1.0,
            "by popularity": popularity * 1.0,
        }
        if len(lab.split.shown[2]):  # an item that was never shown is not one that was not wanted
            kinds = {"skipped": None}
        for kind, weights in kinds.items():
            for m in self.ratios:
                shown = _show(lab, f"1:{m} {kind}", m, weights)
                real = lab.split.test.find(shown["user"].to_numpy(), shown["item"].to_numpy()) >= 0
                by_agent = shown.assign(real=real, known=popularity[shown["item"]]).groupby(
                    "agent_id"
                )
                popular = by_agent["known"].rank(method="first", ascending=False) <= by_agent[
                    "real"
                ].transform("sum")
                for judge, says in zip(JUDGES, (shown["aligned"], popular), strict=True):
                    for metric, found in _scores(lab, shown, says.to_numpy(), real).items():
                        sheet[kind, f"1:{m}", judge, metric] = found
        lab.tables["alignment"], ratios = sheet.frame(), [f"1:{m}" for m in self.ratios]
        ours, theirs, *harder = (
            format_estimate(sheet[kind, ratios[0], judge, "accuracy"])
            for kind in kinds
            for judge in JUDGES
        )
        caption = (
            "Scores are per user, then averaged. Agents are not told the ratio; the baseline is."
        )
        plots = [
            charts.lines(
                f"F1, distractors {kind}",
                "",
                "distractors for each of the user's items",
                self.ratios,
                {j: [sheet[kind, r, j, "f1"] for r in ratios] for j in JUDGES},
                axis="F1",
            )
            for kind in kinds
        ]
        agents, popular = (
            sheet[next(iter(kinds)), ratios[0], judge, "accuracy"] for judge in JUDGES
        )
        lead = (agents - popular).sign if agents.low > 0.5 else min((agents - popular).sign, 0)
        how = {1: "better than", 0: "about as well as", -1: "worse than"}[lead]
        return Findings(
            title="Do agents know their users' tastes?",
            verdict=f"{verdict.ANSWERS[lead]}: they pick out their users' items {how} popularity alone does.",
            points=[
                Point(
                    label="How well",
                    text=(
                        f"At {ratios[0]}, accuracy is {ours} for the "
                        f"agents and {theirs} for popularity alone. "
                        + (
                            f"Against distractors drawn by popularity, the agents' is {harder[0]}."
                            if harder
                            else "The distractors are items that the user was shown and skipped."
                        )
                    ),
                )
            ],
            sections=[
                Section(
                    title="Taste test",
                    tables=[sheet.table("Taste test", caption, headline=True)],
                    charts=plots,
                )
            ],
        )


def _show(lab: Lab, name: str, m: int, weights: np.ndarray | None) -> pd.DataFrame:
    split, users, seed = lab.split, lab.population.users, lab.config.seed
    rng = draws.generator(seed, name)
    own = sampling.own_items(split.test, users, LIST_LENGTH // (m + 1), seed)
    chosen = split.train + split.held_out
    if weights is None:
        skipped = chosen.with_pairs(split.shown[2].user, split.shown[2].item)
        skipped = skipped.take(chosen.find(skipped.user, skipped.item) < 0)
        others = sampling.own_items(skipped, users, LIST_LENGTH, seed)
        counts = np.minimum((own >= 0).sum(axis=1), (others >= 0).sum(axis=1) // m)[:, None]
        own, others = (
            np.where(np.arange(each.shape[1]) < times * counts, each, -1)
            for each, times in ((packed(own, rng), 1), (packed(others, rng), m))
        )
        return lab.present(
            name, packed(np.hstack([own, others]), rng)[:, :LIST_LENGTH], LIST_LENGTH
        )
    others = sampling.other_items(chosen, users, m * (own >= 0).sum(axis=1), weights, rng)
    return lab.present(name, packed(np.hstack([own, others]), rng), LIST_LENGTH)


def _scores(
    lab: Lab, shown: pd.DataFrame, says: np.ndarray, real: np.ndarray
) -> dict[str, Estimate]:
    each = shown.assign(says=says, real=real, hit=says & real, right=says == real).groupby(
        "agent_id"
    )
    said, wanted, hits = (each[column].sum() for column in ("says", "real", "hit"))
    scores = {
        "accuracy": each["right"].mean(),
        "precision": hits / said.clip(lower=1),
        "recall": hits / wanted,
        "f1": 2 * hits / (said + wanted),
    }
    return {name: lab.mean(values, each["user"].first()) for name, values in scores.items()}
