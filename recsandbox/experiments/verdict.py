"""Which recommender won, from paired differences on one primary metric."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from recsandbox.experiments.statistics import LEVEL, Estimate, holm

TOO_CLOSE = "too close to call"


def ranked(estimates: Mapping[str, Estimate]) -> list[str]:
    return sorted(estimates, key=lambda name: -np.nan_to_num(estimates[name].value, nan=-np.inf))


def pairs(estimates: Mapping[str, Estimate]) -> pd.DataFrame:
    """Every pair, the higher first, with Holm's correction over all of them."""
    names = list(combinations(ranked(estimates), 2))
    gaps = [estimates[better] - estimates[worse] for better, worse in names]
    rows = [
        {"better": better, "worse": worse, **gap.row(), "p_holm": p, "settled": p < 1 - LEVEL}
        for (better, worse), gap, p in zip(
            names, gaps, holm([g.p_value for g in gaps]), strict=True
        )
    ]
    return pd.DataFrame(
        rows, columns=["better", "worse", "value", "low", "high", "p_holm", "settled"]
    )


def has_winner(estimates: Mapping[str, Estimate]) -> bool:
    table = pairs(estimates)
    return len(table) > 0 and bool(
        table.loc[table["better"] == ranked(estimates)[0], "settled"].all()
    )


def sentence(estimates: Mapping[str, Estimate], metric: str) -> str:
    best, *others = ranked(estimates)
    if not others:
        return (
            f"{best} scores {estimates[best].value:.3g} on "
            f"{metric}. There is no other to compare it with."
        )
    table = pairs(estimates)
    beaten = table.loc[(table["better"] == best) & table["settled"], "worse"].tolist()
    level = [name for name in others if name not in beaten]
    if not level:
        return f"{best} wins: it beats {listed(beaten)} on {metric}."
    rest = f" {best} beats {listed(beaten)}." if beaten else ""
    return f"{listed([best, *level])} are {TOO_CLOSE} on {metric}.{rest}"


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
