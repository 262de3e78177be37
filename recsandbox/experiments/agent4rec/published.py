"""Agent4Rec's figures and claims (Zhang et al., SIGIR 2024), beside what a run found."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import pandas as pd

from recsandbox.experiments.results.findings import Section, Table, Tone
from recsandbox.experiments.studies.traits import GAP

Tables = Mapping[str, pd.DataFrame]
TONES: dict[str, Tone] = {"held": "good", "did not hold": "bad", "not settled": "unsure"}
CLAIM_COLUMNS = ["the paper's claim", "here", "our figure (95% interval)"]

SECOND_HAND, LOGS, RELEASED = "second-hand", "its training logs", "our measure of its released run"
OUR_TEST = " (our own test)"
METRICS = ("p_view", "p_like", "n_exit", "s_sat", "recall@20", "ndcg@20")
RECOMMENDERS = {
    "random": (0.312, 0.269, 2.99, 2.93),
    "popular": (0.398, 0.360, 3.01, 3.42),
    "mf": (0.488, 0.462, 3.17, 3.80, 0.1506, 0.3561),
    "multvae": (0.495, 0.452, 3.10, 3.75, 0.1609, 0.3513),
    "lightgcn": (0.502, 0.465, 3.02, 3.85, 0.1757, 0.3937),
}
TASTE_TEST = {
    ("1:1", "accuracy"): 0.691,
    ("1:1", "f1"): 0.698,
    ("1:2", "f1"): 0.587,
    ("1:3", "f1"): 0.543,
    ("1:9", "f1"): 0.323,
}
EDGES = {
    ("quality", "popularity"): 0.36,
    ("popularity", "exposure"): 0.87,
    ("exposure", "views"): 0.98,
    ("quality", "rating"): 0.42,
    ("popularity", "rating"): 0.14,
}
STARS = {1: 0.0, 2: 0.0, 3: 0.08, 4: 0.75, 5: 0.17}
LEARNED = ("mf", "multvae", "lightgcn")


class Claim(NamedTuple):
    """One of the paper's claims, whether it held here, and our figure for it."""

    claim: str
    outcome: str
    figure: str


class Replication:
    """The paper's `figures` and `claims` for one study, beside those in a run's `tables`.

    What a changed config did not measure is passed over.
    """

    def __init__(self, study: str, tables: Tables) -> None:
        self.tables = tables
        self.figures: list[list[str]] = []
        self.claims: list[Claim] = []
        STUDIES[study](self)

    def find(self, table: str, **labels: object) -> pd.Series | None:
        """The first row with these values in these columns, whose spaces are written as _."""
        rows = self.tables[table].rename(columns=lambda name: name.replace(" ", "_"))
        rows = rows[(rows[list(labels)] == pd.Series(labels)).all(axis=1)]
        return rows.iloc[0] if len(rows) else None

    def figure(self, what: str, ours: pd.Series | None, theirs: float | None, source: str) -> None:
        """Add a figure of ours beside the paper's, with that one's `source`."""
        if ours is not None:
            self.figures.append(
                [
                    what,
                    f"{ours['value']:.3f}",
                    _interval(ours),
                    "n/a" if theirs is None else f"{theirs:g}",
                    source,
                ]
            )

    def claim(self, text: str, gap: pd.Series | None, way: int = 1, beyond: float = 0) -> None:
        """Add a claim that `gap` lies above `beyond`, or with `way` -1 below. Its whole interval decides."""
        if gap is not None:
            above, below = gap["low"] > beyond, gap["high"] < beyond
            outcome = (
                "not settled"
                if above == below
                else "held"
                if above == (way > 0)
                else "did not hold"
            )
            self.claims.append(
                Claim(text, outcome, f"{gap['value']:{'+' * (not beyond)}z.3f} ({_interval(gap)})")
            )

    def figures_table(self) -> list[Table]:
        """The figures as a table, if there are any."""
        caption = (
            "The paper's agents ran on GPT-3.5. Second-hand figures are the paper's as later papers "
            "reprint them, so check them in Zhang et al. (2024) before you cite them."
        )
        columns = ["figure", "ours", "95% interval", "Agent4Rec", "its source"]
        return [
            Table(
                name="Our figures beside the paper's",
                caption=caption,
                columns=columns,
                rows=self.figures,
            )
        ] * bool(self.figures)

    def section(self) -> Section:
        """The claims and the figures, to open the study's report."""
        claims = Table(
            name="The paper's claims",
            columns=CLAIM_COLUMNS,
            rows=list(map(list, self.claims)),
            headline=True,
            tones=[TONES[claim.outcome] for claim in self.claims],
        )
        tables = [claims] * bool(self.claims) + self.figures_table()
        return Section(title="Beside the paper", tables=tables, role="paper")


def _interval(row: pd.Series) -> str:
    return f"{row['low']:z.3f} to {row['high']:z.3f}" if "low" in row else "n/a"


def _alignment(found: Replication) -> None:
    for (ratio, metric), theirs in TASTE_TEST.items():
        found.figure(
            f"{ratio} {metric}",
            found.find(
                "alignment", distractors="uniform", ratio=ratio, judge="agents", metric=metric
            ),
            theirs,
            SECOND_HAND,
        )
    for kind, ours in (
        ("uniform", ""),
        ("by popularity", f", against popular distractors{OUR_TEST}"),
    ):
        accuracy = found.find(
            "alignment", distractors=kind, ratio="1:1", judge="agents", metric="accuracy"
        )
        found.claim(
            f"Agents pick their users' items better than a coin{ours}",
            accuracy,
            beyond=0.5,
        )


def _ratings(found: Replication) -> None:
    rmse = found.find("ratings", users="all", guess="agents' expected rating", metric="rmse")
    found.figure("RMSE of the expected rating (theirs on served pages)", rmse, 1.07, RELEASED)
    drawn = found.find("ratings", users="all", guess="agents' sampled rating", metric="rmse")
    found.figure("RMSE of the rating that is drawn and given", drawn, 1.07, RELEASED)
    for stars, theirs in STARS.items():
        if (shares := found.find("histograms", users="all", rating=stars)) is not None:
            ours = shares.rename({"agents": "value"})
            found.figure(
                f"share of {stars} stars (people: {shares['people']:.2f})", ours, theirs, RELEASED
            )
    distance = found.find(
        "ratings", users="all", guess="agents' sampled rating", metric="total variation"
    )
    found.claim(
        "Agents' ratings are spread as people's are (total variation under .05)", distance, -1, 0.05
    )


def _traits(found: Replication) -> None:
    for trait, more in {
        "activity": "The most active tier watches more",
        "conformity": "The least conforming tier rates further from items' means",
        "diversity": "The most diverse tier watches more genres",
    }.items():
        found.claim(
            f"{more} than the opposite tier",
            found.find("traits", trait=trait, who="agents", tier=GAP),
        )


def _recommenders(found: Replication) -> None:
    for name, figures in RECOMMENDERS.items():
        for metric, theirs in zip(METRICS, figures, strict=False):
            found.figure(
                f"{name} {metric}",
                found.find("metrics", recommender=name, condition="origin", metric=metric),
                theirs,
                LOGS if "@" in metric else SECOND_HAND,
            )
    pairs = [
        ("popular", "random"),
        *((name, "popular") for name in LEARNED),
        ("lightgcn", "mf"),
        ("lightgcn", "multvae"),
    ]
    for metric in ("p_view", "s_sat"):
        for better, worse in pairs:
            gap = found.find("comparisons", metric=metric, better=better, worse=worse)
            reverse = found.find("comparisons", metric=metric, better=worse, worse=better)
            if reverse is not None:
                gap = -reverse[["value", "high", "low"]].set_axis(["value", "low", "high"])
            found.claim(f"{better} is above {worse} on {metric}", gap)


def _augmentation(found: Replication) -> None:
    for name in LEARNED:
        viewed, unviewed = (
            found.find(
                "augmentation", recommender=name, comparison=f"{c} − origin", metric="recall@20"
            )
            for c in ("viewed", "unviewed")
        )
        found.claim(f"Adding watched items raises {name}'s recall@20", viewed)
        found.claim(f"Adding unwatched items lowers {name}'s recall@20", unviewed, -1)


def _filter_bubble(found: Replication) -> None:
    last = found.tables["bubble"]["round"].iloc[0]
    for other in ("round 1", "no retraining", "random feedback"):
        against = " over the rounds" if other == "round 1" else f", against {other}{OUR_TEST}"
        share, genres = (
            found.find("bubble", compared_with=other, round=last, measure=m)
            for m in ("top genre's share", "genres")
        )
        found.claim(f"The top genre's share rises{against}", share)
        found.claim(f"The number of genres falls{against}", genres, -1)


def _causal(found: Replication) -> None:
    for (cause, effect), theirs in EDGES.items():
        edge = found.find("causal_edges", order="imposed", cause=cause, effect=effect)
        found.figure(f"{cause} → {effect}", edge, theirs, RELEASED)
        found.claim(f"With the order imposed, {cause} raises {effect}", edge)


STUDIES: dict[str, Callable[[Replication], None]] = {
    "alignment": _alignment,
    "ratings": _ratings,
    "traits": _traits,
    "recommenders": _recommenders,
    "augmentation": _augmentation,
    "filter-bubble": _filter_bubble,
    "causal": _causal,
}
