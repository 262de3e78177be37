"""ConvApparel's three checks (Meshi et al. 2026), for sessions of any kind.

A table of sessions has `participant`, `is_human` and `policy`, and a column for each statistic.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special, stats
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from recsandbox.experiments.audit.scorecard import Doubt, Interval, Scorecard
from recsandbox.experiments.evaluation.estimates import LEVEL, Estimate
from recsandbox.experiments.results.estimate_table import EstimateTable
from recsandbox.experiments.results.findings import Table
from recsandbox.experiments.results.formatting import format_float, format_p_value
from recsandbox.support import draws

LABELS = ["participant", "is_human", "policy"]
RESAMPLES = 1999
CONTROL = "people against people"


def two_sample(first: np.ndarray, second: np.ndarray, seed: int) -> dict[str, float]:
    """KS and Mann-Whitney, ties counting half. P-values are exact where there are at most
    `RESAMPLES` ways to divide the samples, and otherwise Monte Carlo with the +1 correction."""
    pooled = np.r_[first, second]
    ranks, levels = stats.rankdata(pooled), np.unique(pooled, return_inverse=True)[1]
    totals, pairs = np.bincount(levels).cumsum(), len(first) * len(second)

    def wins(rows: np.ndarray) -> float:
        return ranks[rows].sum() - len(rows) * (len(rows) + 1) / 2

    def ks(rows: np.ndarray, _: object) -> float:
        below = np.bincount(levels[rows], minlength=len(totals)).cumsum()
        return np.abs(below * len(pooled) - totals * len(rows)).max() / pairs

    rows = np.split(np.arange(len(pooled)), [len(first)])
    ks_test, u_test = (
        stats.permutation_test(
            rows,
            statistic,
            n_resamples=RESAMPLES,
            alternative="greater",
            rng=seed,
            vectorized=False,
            batch=100,
        )
        for statistic in (ks, lambda rows, _: abs(wins(rows) - pairs / 2))
    )
    u = wins(rows[0])
    return {
        "ks": ks_test.statistic,
        "ks_p": ks_test.pvalue,
        "u": u,
        "rank_biserial": 2 * u / pairs - 1,
        "u_p": u_test.pvalue,
    }


def halves(participants: pd.Series, seed: int, purpose: str) -> np.ndarray:
    """True for half of the participants, whatever the order of the rows."""
    luck = draws.mix(draws.stream(seed, purpose), draws.id_keys(pd.Index(participants)))
    return pd.Series(luck).rank(method="dense").to_numpy() % 2 == 0


def alignment(sessions: pd.DataFrame, statistics: Sequence[str], seed: int) -> pd.DataFrame:
    """Population alignment (PLSA): two-sample tests of each statistic, with no participant on both sides."""
    each = sessions.groupby(["is_human", "participant"])[list(statistics)].mean().reset_index()
    people, simulated = each[each["is_human"]], each[~each["is_human"]]
    first = halves(people["participant"], seed, "alignment")
    sides = {CONTROL: people[~first]}
    if len(simulated):
        sides["simulated against people"] = simulated[
            ~simulated["participant"].isin(people["participant"][first])
        ]
    rows = []
    for comparison, side in sides.items():
        for name in statistics:
            ours, theirs = side[name].dropna().to_numpy(), people[name][first].dropna().to_numpy()
            if min(len(ours), len(theirs)) >= 2:
                row = {
                    "comparison": comparison,
                    "statistic": name,
                    "n": len(ours),
                    "n_people": len(theirs),
                }
                rows.append(row | two_sample(ours, theirs, seed))
    return pd.DataFrame(
        rows,
        columns=[
            "comparison",
            "statistic",
            "n",
            "n_people",
            "ks",
            "ks_p",
            "u",
            "rank_biserial",
            "u_p",
        ],
    )


def likeness(
    train: pd.DataFrame, heldout: pd.DataFrame, seen: Sequence[str], seed: int
) -> EstimateTable:
    """Human-likeness (HLS): how well a discriminator on the `seen` columns tells people from agents."""

    def among_people(sessions: pd.DataFrame) -> pd.DataFrame:
        people = sessions[sessions["is_human"]]
        return people.assign(is_human=halves(people["participant"], seed, "likeness"))

    sheet = EstimateTable("comparison", "measure")
    tasks = {
        CONTROL: (among_people(train), among_people(heldout)),
        "simulated against people": (train, heldout),
    }
    for comparison, (learn, judge) in tasks.items():
        if learn["is_human"].nunique() < 2 or judge["is_human"].nunique() < 2:
            continue
        numbers = (
            SimpleImputer(add_indicator=True, keep_empty_features=True),
            [c for c in seen if c != "text"],
        )
        words = [(TfidfVectorizer(token_pattern=r"\w+|\S|^$", max_features=2000), "text")] * (
            "text" in seen
        )
        forest = RandomForestClassifier(
            100, min_samples_leaf=3, class_weight="balanced", random_state=seed
        )
        model = make_pipeline(make_column_transformer(numbers, *words), forest).fit(
            learn[list(seen)], learn["is_human"]
        )
        chance, human = model.predict_proba(judge[list(seen)])[:, 1], judge["is_human"].to_numpy()
        who, everyone = pd.factorize(judge["participant"])
        share = np.where(human, human.mean(), 1 - human.mean())
        right = (chance > 0.5) == human
        rates = np.where(human, right[human].mean(), right[~human].mean())
        balanced = (right[human].mean() + right[~human].mean()) / 2 + (right - rates) / share / 2
        sheet[comparison, "held-out balanced accuracy"] = Estimate.of(balanced, who, len(everyone))
        sheet[comparison, "human-likeness"] = Estimate.of(
            chance[~human], who[~human], len(everyone)
        )
    return sheet


def shifts(
    sessions: pd.DataFrame, statistics: Sequence[str], source: str, unseen: str
) -> EstimateTable:
    """Counterfactual validation: how each statistic moves from the source policy to an unseen one."""
    sheet, (who, everyone) = (
        EstimateTable("statistic", "shift"),
        pd.factorize(sessions["participant"]),
    )
    for name in statistics:
        for side, human in (("people", True), ("simulated", False)):
            masks = [
                ((sessions["is_human"] == human) & (sessions["policy"] == p)).to_numpy()
                for p in (source, unseen)
            ]
            if all(sessions[name][rows].notna().any() for rows in masks):
                before, after = (
                    Estimate.of(sessions[name][rows], who[rows], len(everyone)) for rows in masks
                )
                sheet[name, side] = after - before
        if (name, "people") in sheet and (name, "simulated") in sheet:
            sheet[name, "simulated − people"] = sheet[name, "simulated"] - sheet[name, "people"]
    return sheet


def tables(aligned: pd.DataFrame, alike: EstimateTable, card: Scorecard) -> list[Table]:
    """Add both checks to `card` and return their tables. With no simulator, the control is checked."""
    if len(aligned):
        judged = aligned[aligned["comparison"] == aligned["comparison"].iloc[-1]]
        # Kolmogorov's bound on how far sampling moves a distance, shared among the statistics.
        margin = special.kolmogi((1 - LEVEL) / len(judged)) * np.sqrt(
            1 / judged["n"] + 1 / judged["n_people"]
        )
        ends = (judged["ks"] - margin).clip(0).max(), (judged["ks"] + margin).clip(0, 1).max()
        worst = judged.loc[judged["ks"].idxmax()]
        card.at_most(
            "Is their behaviour distributed as people's is?",
            f"KS on {worst['statistic']}",
            Interval(worst["ks"], *ends, (judged["n"] + judged["n_people"]).max()),
            0.1,
            Doubt.REALISM,
        )
    if alike:
        accuracy = alike[list(alike)[-1][0], "held-out balanced accuracy"]
        card.at_most(
            "Do they pass for people?", "discriminator's accuracy", accuracy, 0.55, Doubt.REALISM
        )
    rows = [
        [
            r.comparison,
            r.statistic,
            format_float(r.ks),
            format_p_value(r.ks_p),
            format_float(r.rank_biserial),
            format_p_value(r.u_p),
        ]
        for r in aligned.itertuples()
    ]
    columns = ["comparison", "statistic", "KS distance", "p", "rank-biserial", "Mann-Whitney p"]
    return [
        Table(
            name="Population alignment (PLSA)",
            caption="Permutation tests. The control shows what chance alone gives.",
            columns=columns,
            rows=rows,
        ),
        alike.table(
            "Human-likeness (HLS)",
            "An accuracy of 0.5 is guessing. A high one shows a gap, not a success.",
            headline=True,
        ),
    ]
