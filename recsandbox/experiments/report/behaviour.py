"""Which of the agents' behaviours were learned from the log, and which are assumed."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from recsandbox.agents.brains import brain_class
from recsandbox.agents.response.model import ResponseModel
from recsandbox.agents.response.selection import Basis
from recsandbox.agents.settings import Assumptions
from recsandbox.experiments.report import charts
from recsandbox.experiments.results.findings import Chart, Section, Table
from recsandbox.experiments.simulation.context import Lab

LEARNED, ASSUMED = "learned", "assumed"
CURVES = {
    "examination": ("position", "watch rate, relative to the first"),
    "exit": ("skips_in_a_row", "chance of leaving"),
}
"""For each learned curve: what it varies with, and what it measures."""


def tables(lab: Lab) -> dict[str, pd.DataFrame]:
    """The curves that were learned, by name, with their intervals."""
    model = lab.responses if brain_class(lab.config.agents.brain).is_fitted else None
    found = {}
    for first, name in ((1, "examination"), (0, "exit")):
        if rule := getattr(model, name, None):
            table = pd.DataFrame(rule.rates, columns=["value", "low", "high"])
            table.insert(0, CURVES[name][0], first + np.arange(len(table)))
            found[name] = table
    return found


def section(lab: Lab) -> Section:
    """The section on what is learned and assumed."""
    session, is_fitted = lab.config.session, brain_class(lab.config.agents.brain).is_fitted
    text = (
        f"Agents saw up to {session.max_pages} pages of {session.page_size} items, and "
        f"{'could' if session.early_exit else 'could not'} leave early. What the log cannot teach "
        "rests on the assumptions below, and n_exit and s_sat rest on them most."
    )
    origins = Table(
        name="Learned or assumed", columns=["behaviour", "origin", "basis"], rows=_origins(lab)
    )
    rows = [
        [name, f"{value:g}", Assumptions.model_fields[name].description or ""]
        for name, value in lab.config.assumptions
    ]
    assumed = Table(name="Assumptions", columns=["assumption", "value", "meaning"], rows=rows)
    return Section(
        title="Assumptions",
        text=[text],
        tables=[*[origins] * is_fitted, assumed],
        charts=[_chart(name, table) for name, table in tables(lab).items()],
        role="common",
    )


def _origins(lab: Lab) -> list[list[str]]:
    model = lab.responses
    watching = (
        f"{model.impressions:,} impressions. It is the chance of a response if the item is shown."
        if model
        else "Choices. It is the chance that the item appears in the user's log."
    )
    rows = [["watching", LEARNED, watching]]
    if lab.split.scale:
        rows.append(
            ["liking and rating", LEARNED, "What users said of the items that they watched."]
        )
    if model:
        rows.append(["correction for what was shown", *_correction(model)])
    exits = (
        [
            LEARNED,
            "Where sessions ended, by their length and the run of skips. The exit_ assumptions are not used.",
        ]
        if model and model.exit
        else [
            ASSUMED,
            "The log has too few impressions in whole, ordered sessions of unequal length.",
        ]
    )
    return [
        *rows,
        ["examination", *_examination(model)],
        *[["exit", *exits]] * (not lab.uses_llm),
        *[["emotions", ASSUMED, "No log shows them."]] * (not lab.uses_llm),
    ]


def _correction(model: ResponseModel) -> list[str]:
    if model.basis is not Basis.ASSUMED:
        return [LEARNED, model.basis.value]
    effect = (
        f"The odds of watching fall by {1 - 2**-model.correction:.1%} with each halving of a "
        "rare pair's exposure."
        if model.correction >= 0.001
        else "The ranker that made it shows no personal skill, or hidden_selection is 0, so "
        "nothing is corrected."
    )
    return [ASSUMED, f"The log has no propensities or randomised rows. {effect}"]


def _examination(model: ResponseModel | None) -> list[str]:
    if not (model and model.examination):
        return [ASSUMED, "The log has no impressions with positions."]
    if model.examination.is_unconfounded:
        return [
            LEARNED,
            "Positions, with propensities or randomised rows. position_effect is not used.",
        ]
    return [
        LEARNED,
        "Positions, with no propensities or randomised rows. The ranker put better items first, so "
        "the curve may be too steep. position_effect is not used.",
    ]


def _chart(name: str, table: pd.DataFrame) -> Chart:
    x, meaning = CURVES[name]

    def draw(axes: Axes) -> None:
        axes.plot(table[x], table["value"], "o-", ms=3, color=charts.COLOURS[0])
        axes.fill_between(
            table[x], table["low"], table["high"], color=charts.COLOURS[0], alpha=0.15, lw=0
        )
        axes.set(xlabel=x.replace("_", " "), ylabel=meaning, ylim=(0, None))
        axes.grid(axis="y")

    return charts.chart(f"Learned {name}", "with its 95% interval", draw)
