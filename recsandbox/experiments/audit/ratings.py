"""Agents' ratings of held-out items, beside their users' own."""

import numpy as np
import pandas as pd

from recsandbox.data.scale import Scale
from recsandbox.experiments.evaluation import sampling
from recsandbox.experiments.evaluation.estimates import Estimate
from recsandbox.experiments.simulation.context import Lab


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
    """The share of each rating, for people and for agents."""
    given = {"people": rated["real"], "agents": rated["would_rate"].dropna()}
    shares = {
        who: np.bincount(scale.level_of(ratings.to_numpy()), minlength=len(scale.levels))
        / max(len(ratings), 1)
        for who, ratings in given.items()
    }
    return pd.DataFrame(shares, index=pd.Index(scale.levels, name="rating"))


def distance(lab: Lab, rated: pd.DataFrame, scale: Scale) -> Estimate:
    """The total variation distance between agents' ratings and people's."""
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
