"""Which of the agents' behaviours were learned from the log, and which are assumed."""

import numpy as np
import pandas as pd
from scipy import special

from recsandbox.agents.brains import brain_class
from recsandbox.agents.response.model import ResponseModel
from recsandbox.agents.response.selection import Basis
from recsandbox.agents.returns.model import CAUSES, OUTCOMES, ReturnModel
from recsandbox.agents.settings import Assumptions
from recsandbox.experiments.evaluation.estimates import LEVEL
from recsandbox.experiments.report import charts
from recsandbox.experiments.results.findings import Chart, Section, Table
from recsandbox.experiments.results.formatting import either
from recsandbox.experiments.simulation.context import Lab

LEARNED, ASSUMED = "learned", "assumed"
CURVES = {
    "examination": ("position", "watch rate, relative to the first"),
    "exit": ("skips_in_a_row", "chance of leaving"),
}
"""For each learned curve: what it varies with, and what it measures."""


def tables(lab: Lab) -> dict[str, pd.DataFrame]:
    """The curves and effects that were learned, by name, with their intervals."""
    model = lab.responses if brain_class(lab.config.agents.brain).is_fitted else None
    found = {}
    for first, name in ((1, "examination"), (0, "exit")):
        if rule := getattr(model, name, None):
            table = pd.DataFrame(rule.rates, columns=["value", "low", "high"])
            table.insert(0, CURVES[name][0], first + np.arange(len(table)))
            found[name] = table
    if lab.returns and (returns := lab.returns.fitted).errors.any():
        found["returns"] = _effects(returns)
    return found


def section(lab: Lab) -> Section:
    """The section on what is learned and assumed, under the settings of the trials that ran."""
    configs = [trial.config for trial in lab.simulator.trials]
    sessions, is_fitted = (
        [each.session for each in configs],
        brain_class(lab.config.agents.brain).is_fitted,
    )
    could = either("could" if each.early_exit else "could not" for each in sessions)
    text = (
        f"Agents saw up to {either(each.max_pages for each in sessions)} pages of "
        f"{either(each.page_size for each in sessions)} items, and {could} leave early. What the log cannot "
        "teach rests on the assumptions below, and n_exit and s_sat rest on them most."
    )
    origins = Table(
        name="Learned or assumed",
        caption=f"For the sweep's first cell, {lab.cell}." * bool(lab.cell),
        columns=["behaviour", "origin", "basis"],
        rows=(_origins(lab, any(each.early_exit for each in sessions)) if is_fitted else [])
        + _returning(lab),
    )
    rows = [
        [
            name,
            either(f"{getattr(each.assumptions, name):g}" for each in configs),
            field.description or "",
        ]
        for name, field in Assumptions.model_fields.items()
    ]
    assumed = Table(name="Assumptions", columns=["assumption", "value", "meaning"], rows=rows)
    return Section(
        title="Assumptions",
        text=[text],
        tables=[*[origins] * bool(origins.rows), assumed],
        charts=[_chart(name, table) for name, table in tables(lab).items() if name in CURVES],
        role="common",
    )


def _origins(lab: Lab, can_leave: bool) -> list[list[str]]:
    model = lab.responses
    watching = (
        f"{model.impressions:,} impressions. It is the chance of a response if the item is shown."
        if model
        else "Choices. It is the chance that the item appears in the user's log."
    )
    rows = [["watching", LEARNED, watching]]
    rows.append(["how tastes move", *_drift(lab)])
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
        *[["exit", *exits]] * (can_leave and not lab.uses_llm),
        *[["emotions", ASSUMED, "No log shows them."]] * (not lab.uses_llm),
    ]


def _drift(lab: Lab) -> list[str]:
    if not lab.config.agents.drift:
        return [ASSUMED, "They do not, since agents.drift is false."]
    if (lab.responses or lab.mind.taste).moves:
        return [
            LEARNED,
            "The order of the log. What an agent has just watched changes its next choice.",
        ]
    if lab.split.by_time:
        return [LEARNED, "They do not: the order of the log shows no clear sign of it."]
    return [ASSUMED, "They do not, since the log is not split by time."]


def _returning(lab: Lab) -> list[list[str]]:
    if not lab.returns:
        return []
    model, one_clock = lab.returns.fitted, lab.split.dates.one_clock
    rates = [LEARNED, "Each user's earlier visits. visit_rate and quit_rate are not used."]
    if model.why_assumed:
        rates = [ASSUMED, f"{model.why_assumed} visit_rate and quit_rate stand in."]
    elif not one_clock:
        rates[1] = (
            "Each user's earlier visits. Only a global split shows who has left, so quit_rate stands in."
        )
    effect = [ASSUMED, "The log cannot show it within users, so return_effect stands in."]
    if model.errors.any():
        sizes = "; ".join(
            f"{row.value:+.2f} ± {row.high - row.value:.2f} for {row.outcome}, by {row.cause}"
            for row in _effects(model).itertuples()
        )
        effect = [
            LEARNED,
            "Each user's waits after their better and worse visits. From the worst visit to the best, the "
            f"daily log-odds change by {sizes}. return_effect is not used.",
        ]
    return [["visits", *rates], ["effect of satisfaction on returns", *effect]]


def _effects(model: ReturnModel) -> pd.DataFrame:
    outcome, cause = np.nonzero(model.errors)
    values, margins = (
        model.effects[outcome, cause],
        special.ndtri((1 + LEVEL) / 2) * model.errors[outcome, cause],
    )
    labels = {"outcome": np.take(OUTCOMES, outcome), "cause": np.take(CAUSES, cause)}
    return pd.DataFrame(
        labels | {"value": values, "low": values - margins, "high": values + margins}
    )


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
    return charts.curves(
        f"Learned {name}", "", x.replace("_", " "), meaning, table[x].tolist(), {"": table}
    )
