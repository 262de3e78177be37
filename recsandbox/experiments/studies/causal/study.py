"""Causal discovery on the simulated log, and interventions that test what such a log suggests."""

from typing import Annotated

import pandas as pd
from pydantic import Field, PositiveInt

from recsandbox.experiments.evaluation.estimates import corrected
from recsandbox.experiments.report import charts, verdict
from recsandbox.experiments.results.estimate_table import EstimateTable
from recsandbox.experiments.results.findings import Findings, Point, Section, Table
from recsandbox.experiments.results.trial import Trial
from recsandbox.experiments.simulation.context import Lab
from recsandbox.experiments.studies.base import Study
from recsandbox.experiments.studies.causal import lingam
from recsandbox.experiments.studies.causal.interventions import Interventions
from recsandbox.support.errors import ConfigError

VARIABLES = ["quality", "popularity", "exposure", "views", "rating"]
FEWEST_ITEMS = 15
ORDERS = {"imposed": True, "free": False}


class Causal(Study):
    """Causal discovery on the first recommender's log, and interventions beside what that log suggests."""

    follows_timeline = False

    min_exposure: PositiveInt = 10
    """Items shown fewer times than this are left out of the graph."""
    resamples: Annotated[int, Field(ge=10, le=10_000)] = 100
    """Bootstrap resamples of the items."""

    def conduct(self, lab: Lab) -> Findings:
        """Find the graph, and run each intervention."""
        scale, spec = lab.split.scale, lab.config.recommenders[0]
        if scale is None:
            raise ConfigError(
                "The causal study needs ratings, and the log has none. Choose another study."
            )
        logged = lab.simulate(spec, offline=False)
        items = self._items(lab, logged)
        with lab.stage("Finding the graph"):
            graphs = {
                o: lingam.discover(items, imposed, self.resamples, lab.config.seed)
                for o, imposed in ORDERS.items()
            }
        change, step = Interventions(lab, spec, logged), (scale.high - scale.low) / 8
        middling = items["exposure"].sort_values(kind="stable").index[len(items) // 2]
        pairs = {
            ("force exposure", "views for each exposure", "data"): change.force_exposure(items),
            ("promote one item", "share who watch it", "data"): change.promote(middling),
            ("shuffle slots", "watching, first less last slot", "assumed"): change.shuffle_slots(),
        } | {
            (f"display {step:g} higher", outcome, "assumed"): pair
            for outcome, pair in change.raise_displayed(step).items()
        }
        effects = EstimateTable("change", "outcome", "effect rests on", "estimate")
        for key, (observed, caused) in pairs.items():
            effects[*key, "observational"], effects[*key, "intervention"] = observed, caused
        lab.tables.update(
            causal_edges=pd.concat(graphs, names=["order"]).reset_index(level=0),
            interventions=effects.frame(),
        )
        # The first observational estimate is over items, and the others are over users.
        first, *others = pairs.values()
        gaps = [first[0].unpaired_less(first[1]), *(seen - true for seen, true in others)]
        missed = sum(gap.sign != 0 for gap in corrected(dict(enumerate(gaps))).values())
        return Findings(
            title="What causes what?",
            verdict=_strongest(graphs["imposed"]),
            points=[
                Point(
                    label="A warning",
                    text=(
                        f"For {missed} of {len(pairs)} effects, the observational estimate "
                        "clearly differs from the effect of intervening."
                    ),
                )
            ],
            cautions=[
                "This tests estimators against effects that are known. With the fitted brain, "
                "the effects of position and of a displayed rating are our own assumptions, and "
                "not findings about people."
            ],
            sections=[
                _graphs(graphs, len(items), self.min_exposure),
                Section(
                    title="Interventions",
                    tables=[
                        effects.table(
                            "Interventions",
                            "The last two columns estimate the same quantity.",
                            headline=True,
                        )
                    ],
                ),
            ],
        )

    def _items(self, lab: Lab, logged: Trial) -> pd.DataFrame:
        """Each item's figures, averaged over the training seeds."""
        train = lab.split.train
        items = (
            logged.frame("impressions")
            .groupby("item")
            .agg(exposure=("watched", "size"), views=("watched", "sum"), rating=("rating", "mean"))
        )
        items[["exposure", "views"]] /= len(logged.replicates)
        items = items.assign(
            quality=train.item_means[items.index], popularity=train.popularity[items.index]
        )
        items = items.loc[items["exposure"] >= self.min_exposure, VARIABLES].dropna()
        if len(items) < FEWEST_ITEMS:
            raise ConfigError(
                f"Only {len(items)} items were shown {self.min_exposure} times and rated, and a "
                f"graph needs {FEWEST_ITEMS}. Raise agents.count, or lower causal.min_exposure."
            )
        return items


def _strongest(edges: pd.DataFrame) -> str:
    clear = edges[(edges["low"] > 0) | (edges["high"] < 0)].sort_values(
        "value", key=abs, ascending=False
    )
    said = [
        f"{edge.cause} {'raises' if edge.value > 0 else 'lowers'} {edge.effect}"
        for edge in clear.head(3).itertuples()
    ]
    return f"With the paper's order imposed, {verdict.listed(said or ['no effect is clear'])}."


def _graphs(graphs: dict[str, pd.DataFrame], items: int, min_exposure: int) -> Section:
    strong = {
        order: edges[edges["value"].abs() >= lingam.WEAKEST_EDGE] for order, edges in graphs.items()
    }
    rows = [
        [
            order,
            f"{edge.cause} → {edge.effect}",
            f"{edge.value:.2f}",
            f"{edge.low:.2f} to {edge.high:.2f}",
            f"{edge.stability:.0%}",
        ]
        for order, edges in strong.items()
        for edge in edges.itertuples()
    ]
    text = (
        f"DirectLiNGAM on the {items:,} items that were shown {min_exposure} times or more and "
        f"rated, z-scored. The paper imposes the order {', '.join(VARIABLES)}; the free graph "
        "shows what the data says without it. Stability is the share of resamples that have the "
        "edge. Quality is an item's mean rating in train, popularity "
        "its rows there, and exposure, views and rating "
        "what it got from the agents. Weights under 0.05 are not shown."
    )
    return Section(
        title="Discovered graphs",
        text=[text],
        tables=[
            Table(
                name="Edges",
                columns=["order", "edge", "weight", "95% interval", "stability"],
                rows=rows,
            )
        ],
        charts=[
            charts.graph(f"{order} order", "weight (stability)", VARIABLES, edges)
            for order, edges in strong.items()
        ],
    )
