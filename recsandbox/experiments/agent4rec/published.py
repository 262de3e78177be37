"""Agent4Rec's figures and claims (Zhang et al., SIGIR 2024), beside what a run found."""

from collections.abc import Callable, Mapping

import pandas as pd

from recsandbox.experiments.results.findings import Section, Table
from recsandbox.experiments.studies.traits import GAP

Tables = Mapping[str, pd.DataFrame]
Rows = list[list[str]]

SECOND_HAND, LOGS, RELEASED = "second-hand", "its training logs", "our measure of its released run"
OUR_TEST = " (our stricter test)"
CLAIMS = "Claims"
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


class _Sheet:
    """The rows of one study. What a changed config did not measure is passed over."""

    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self.figures: Rows = []
        self.claims: Rows = []

    def find(self, table: str, *labels: object) -> pd.Series | None:
        rows = self.tables[table]
        rows = rows[(rows.iloc[:, : len(labels)] == list(labels)).all(axis=1)]
        return rows.iloc[0] if len(rows) else None

    def figure(self, what: str, ours: pd.Series | None, theirs: float | None, source: str) -> None:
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
        """It held if the whole interval lies on the claimed side, and failed if on the other."""
        if gap is not None:
            above, below = gap["low"] > beyond, gap["high"] < beyond
            outcome = (
                "not settled"
                if above == below
                else "held"
                if above == (way > 0)
                else "did not hold"
            )
            self.claims.append([text, outcome, f"{gap['value']:.3f} ({_interval(gap)})"])


def beside_the_paper(study: str, tables: Tables) -> Section:
    sheet = _Sheet(tables)
    STUDIES[study](sheet)
    claims = Table(
        name=CLAIMS,
        columns=["the paper's claim", "here", "our figure (95% interval)"],
        rows=sheet.claims,
        headline=True,
    )
    figures = Table(
        name="Figures",
        caption=(
            "The paper's agents ran on GPT-3.5. Second-hand "
            "figures come from later papers' reprints."
        ),
        columns=["figure", "ours", "95% interval", "Agent4Rec", "its source"],
        rows=sheet.figures,
    )
    return Section(
        title="Beside the paper", tables=[table for table in (claims, figures) if table.rows]
    )


def _interval(row: pd.Series) -> str:
    return f"{row['low']:.3f} to {row['high']:.3f}" if "low" in row else "n/a"


def _alignment(sheet: _Sheet) -> None:
    for (ratio, metric), theirs in TASTE_TEST.items():
        sheet.figure(
            f"{ratio} {metric}",
            sheet.find("alignment", "uniform", ratio, "agents", metric),
            theirs,
            SECOND_HAND,
        )
    for kind, ours in (
        ("uniform", ""),
        ("by popularity", f", against popular distractors{OUR_TEST}"),
    ):
        accuracy = sheet.find("alignment", kind, "1:1", "agents", "accuracy")
        sheet.claim(
            f"Agents pick their users' items better than a coin{ours}",
            accuracy,
            beyond=0.5,
        )


def _ratings(sheet: _Sheet) -> None:
    rmse = sheet.find("ratings", "all", "agents' expected rating", "rmse")
    sheet.figure("RMSE (theirs on served pages)", rmse, 1.07, RELEASED)
    for stars, theirs in STARS.items():
        if (shares := sheet.find("histograms", "all", stars)) is not None:
            ours = shares.rename({"agents": "value"})
            sheet.figure(
                f"share of {stars} stars (people: {shares['people']:.2f})", ours, theirs, RELEASED
            )
    distance = sheet.find("ratings", "all", "agents' sampled rating", "total variation")
    sheet.claim(
        "Agents' ratings are spread as people's are (total variation under .05)", distance, -1, 0.05
    )


def _traits(sheet: _Sheet) -> None:
    for trait in ("activity", "conformity", "diversity"):
        sheet.claim(
            f"The top {trait} tier shows more of it than the bottom one",
            sheet.find("traits", trait, "agents", GAP),
        )


def _recommenders(sheet: _Sheet) -> None:
    for name, figures in RECOMMENDERS.items():
        for metric, theirs in zip(METRICS, figures, strict=False):
            sheet.figure(
                f"{name} {metric}",
                sheet.find("metrics", name, "origin", metric),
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
        sheet.tables = {
            **sheet.tables,
            metric: sheet.tables["comparisons"].query(f"metric == '{metric}'"),
        }
        for better, worse in pairs:
            gap, reverse = sheet.find(metric, better, worse), sheet.find(metric, worse, better)
            if reverse is not None:
                gap = -reverse[["value", "high", "low"]].set_axis(["value", "low", "high"])
            sheet.claim(f"{better} is above {worse} on {metric}", gap)


def _augmentation(sheet: _Sheet) -> None:
    for name in LEARNED:
        viewed, unviewed = (
            sheet.find("augmentation", name, f"{c} − origin", "recall@20")
            for c in ("viewed", "unviewed")
        )
        sheet.claim(f"Adding watched items raises {name}'s recall@20", viewed)
        sheet.claim(f"Adding unwatched items lowers {name}'s recall@20", unviewed, -1)


def _filter_bubble(sheet: _Sheet) -> None:
    last = sheet.tables["bubble"]["round"].iloc[0]
    for other in ("round 1", "no retraining", "random feedback"):
        against = " over the rounds" if other == "round 1" else f", against {other}{OUR_TEST}"
        share, genres = (
            sheet.find("bubble", other, last, m) for m in ("top genre's share", "genres")
        )
        sheet.claim(f"The top genre's share rises{against}", share)
        sheet.claim(f"The number of genres falls{against}", genres, -1)


def _causal(sheet: _Sheet) -> None:
    for (cause, effect), theirs in EDGES.items():
        edge = sheet.find("causal_edges", "imposed", cause, effect)
        sheet.figure(f"{cause} → {effect}", edge, theirs, RELEASED)
        sheet.claim(f"With the order imposed, {cause} raises {effect}", edge)


STUDIES: dict[str, Callable[[_Sheet], None]] = {
    "alignment": _alignment,
    "ratings": _ratings,
    "traits": _traits,
    "recommenders": _recommenders,
    "augmentation": _augmentation,
    "filter-bubble": _filter_bubble,
    "causal": _causal,
}
