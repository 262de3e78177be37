"""Do agents rate their users' held-out items as those users did?"""

from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from recsandbox.experiments.audit.ratings import distance, histograms, rate_test_items
from recsandbox.experiments.report import charts, verdict
from recsandbox.experiments.results.estimate_table import EstimateTable
from recsandbox.experiments.results.findings import Findings, Point, Section
from recsandbox.experiments.results.formatting import format_estimate
from recsandbox.experiments.simulation.context import Lab
from recsandbox.experiments.studies.base import Study
from recsandbox.support.errors import ConfigError


class Ratings(Study):
    """Simulated against real ratings of test items."""

    follows_timeline = False

    per_user: Annotated[int, Field(ge=1, le=4000)] = 40
    """The most test items that each agent rates."""

    def conduct(self, lab: Lab) -> Findings:
        """Have agents rate their users' test items, and score the errors."""
        scale, known = lab.split.scale, lab.mind.knowledge.log
        if scale is None:
            raise ConfigError(
                "The ratings study needs ratings, and the log has none. Choose another study."
            )
        rated = rate_test_items(lab, self.per_user)
        guesses = {
            "agents' expected rating": rated["expected_rating"],
            "agents' sampled rating": rated["would_rate"],
            "item's mean": known.naive_ratings[rated["item"]],
        }
        tiers = lab.mind.profiles.tiers["conformity"][rated["user"]]
        groups = {"all": tiers > 0} | {
            f"conformity tier {tier}": tiers == tier for tier in np.unique(tiers)
        }
        sheet = EstimateTable("users", "guess", "metric")
        for group, rows in groups.items():
            for name, guess in guesses.items():
                errors, users = (guess - rated["real"])[rows], rated["user"][rows]
                sheet[group, name, "rmse"] = lab.mean(errors**2, users).root()
                sheet[group, name, "mae"] = lab.mean(errors.abs(), users)
            sheet[group, "agents' sampled rating", "total variation"] = distance(
                lab, rated[rows], scale
            )
        spreads = {group: histograms(rated[rows], scale) for group, rows in groups.items()}
        lab.tables["ratings"] = sheet.frame()
        lab.tables["histograms"] = pd.concat(spreads, names=["users"]).reset_index()
        levels = [f"{level:g}" for level in scale.levels]
        plots = [
            charts.bars(f"Ratings, {group}", "", "rating", levels, dict(shares.items()))
            for group, shares in spreads.items()
        ]
        ours, _, baseline = (format_estimate(sheet["all", name, "rmse"]) for name in guesses)
        apart = sheet["all", "agents' sampled rating", "total variation"]
        lead = (
            sheet["all", "item's mean", "rmse"] - sheet["all", "agents' expected rating", "rmse"]
        ).sign
        how = {1: "closer to", 0: "about as close to", -1: "further from"}[lead]
        return Findings(
            title="Do agents rate as people do?",
            verdict=(
                f"{verdict.ANSWERS[lead]}: their expected ratings are {how} their users' "
                f"{'than' if lead else 'as'} the item's mean is."
            ),
            points=[
                Point(
                    label="Error", text=f"RMSE is {ours}, against {baseline} for the item's mean."
                ),
                Point(
                    label="Spread",
                    text=f"Sampled ratings are {format_estimate(apart)} from people's in total variation.",
                ),
            ],
            sections=[
                Section(
                    title="Ratings",
                    tables=[
                        sheet.table(
                            "Rating errors", "Tier 1 deviates least from others.", headline=True
                        )
                    ],
                    charts=plots,
                )
            ],
        )
