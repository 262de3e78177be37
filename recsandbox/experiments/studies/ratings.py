"""Do agents rate their users' held-out items as those users did?"""

from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from recsandbox.data.scale import Scale
from recsandbox.experiments.evaluation import sampling
from recsandbox.experiments.evaluation.estimates import Estimate
from recsandbox.experiments.report import charts
from recsandbox.experiments.results.estimate_table import EstimateTable
from recsandbox.experiments.results.findings import Findings, Section, format_estimate
from recsandbox.experiments.simulation.context import Lab
from recsandbox.experiments.studies import Study
from recsandbox.support.errors import ConfigError


class Ratings(Study):
    """Simulated against real ratings of test items."""

    per_user: Annotated[int, Field(ge=1, le=4000)] = 40
    """The most test items that each agent rates."""

    def conduct(self, lab: Lab) -> Findings:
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
        return Findings(
            title="Do agents rate as people do?",
            verdict=f"RMSE is {ours}, against {baseline} for the item's mean. Sampled ratings are "
            f"{format_estimate(apart)} from people's in total variation.",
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


def rate_test_items(lab: Lab, per_user: int) -> pd.DataFrame:
    """Impressions of test items, with the person's own rating as `real`."""
    test = lab.split.test
    shown = lab.present(
        "test items", sampling.own_items(test, lab.population.users, per_user, lab.config.seed), 20
    )
    shown["real"] = test.ratings_of(shown["user"].to_numpy(), shown["item"].to_numpy())
    return shown.assign(
        expected_rating=shown["expected_rating"].fillna(shown["would_rate"])
    ).dropna(subset="real")


def histograms(rated: pd.DataFrame, scale: Scale) -> pd.DataFrame:
    given = {"people": rated["real"], "agents": rated["would_rate"].dropna()}
    shares = {
        who: np.bincount(scale.level_of(ratings.to_numpy()), minlength=len(scale.levels))
        / max(len(ratings), 1)
        for who, ratings in given.items()
    }
    return pd.DataFrame(shares, index=pd.Index(scale.levels, name="rating"))


def distance(lab: Lab, rated: pd.DataFrame, scale: Scale) -> Estimate:
    """Total variation: how much more often agents give the ratings that they give too often."""
    rated = rated.dropna(subset="would_rate")
    return lab.mean(overuse(rated, rated, scale), rated["user"])


def overuse(rated: pd.DataFrame, reference: pd.DataFrame, scale: Scale) -> np.ndarray:
    """For each row, the agent's use less the person's of the ratings that agents overuse in `reference`."""
    shares = histograms(reference, scale)
    overused = (shares["agents"] > shares["people"]).to_numpy(dtype=float)
    ours, theirs = (
        overused[scale.level_of(rated[column].to_numpy())] for column in ("would_rate", "real")
    )
    return ours - theirs
