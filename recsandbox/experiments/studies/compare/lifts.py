"""How much: each candidate's lift over the baseline."""

from collections.abc import Mapping
from math import isnan

import pandas as pd

from recsandbox.experiments.evaluation.lifts import Lift
from recsandbox.experiments.evaluation.metrics import describe, labelled
from recsandbox.experiments.report import charts, verdict
from recsandbox.experiments.results.findings import Chart, Point, Section, Table
from recsandbox.experiments.results.formatting import format_estimate, format_lift
from recsandbox.experiments.studies.compare.contest import Contest

TRADED = ("diversity", "retention")


def assess(contest: Contest, limits: Mapping[str, float]) -> tuple[Point, Section]:
    """The verdict's point and the report's section. `limits` is the worst lift that the gate
    allows, by metric."""
    baseline, main = contest.baseline, contest.lifts[contest.metric]
    contest.lab.tables["lifts"] = pd.DataFrame(
        contest.keys(name) | row(baseline, metric, lift)
        for metric, own in contest.lifts.items()
        for name, lift in own.items()
    )
    by_candidate = Table(
        name=f"Lift over {baseline} in {labelled(contest.metric)}",
        caption=f"{baseline} scores {format_estimate(contest.main.scores[baseline])}.",
        columns=["recommender", "score", "lift", "held-out lift", "evidence"],
        rows=[
            [
                name,
                format_estimate(lift.score),
                format_lift(lift),
                format_lift(lift.real),
                lift.evidence.value,
            ]
            for name, lift in main.items()
        ],
        headline=True,
    )
    by_metric = Table(
        name=f"Lift over {baseline} in every metric",
        caption=(
            "What each candidate gains, and what that costs elsewhere. "
            "Only for concentration is less better."
        ),
        columns=["metric", f"{baseline}'s score", *main],
        rows=[
            [
                metric,
                format_estimate(contest.comparisons[metric].scores[baseline]),
                *(format_lift(own[name]) for name in main),
            ]
            for metric, own in contest.lifts.items()
        ],
    )
    section = Section(
        title="Lifts", tables=[by_candidate, by_metric], charts=[_chart(contest, limits)]
    )
    return Point(label="How much", text=_size(contest)), section


def row(baseline: str, metric: str, lift: Lift) -> dict[str, object]:
    """A row of lifts.csv, without its recommender and condition."""
    return {
        "baseline": baseline,
        "metric": metric,
        **lift.row(),
        "evidence": lift.evidence.value,
    }


def _size(contest: Contest) -> str:
    best, *others = contest.candidates
    lift, label = contest.lifts[contest.metric][best], describe(contest.metric).label
    said = (
        f"{best} scores {_figure(lift.score.value)} on {label}, and the "
        f"baseline {contest.baseline} {_figure(lift.base.value)}."
    )
    if not isnan((ends := lift.interval)[0]):
        said += (
            f" That is a lift of {lift.value:+.1%}, with a 95% "
            f"interval from {ends[0]:+.1%} to {ends[1]:+.1%}."
        )
    if lift.real and not isnan(lift.real.value):
        said += f" By held-out behaviour it is {format_lift(lift.real)}."
    if moved := _elsewhere(contest, best):
        said += f" It also changes {verdict.listed(moved)}."
    rivals = [pair.worse for pair in contest.main.pairs if pair.better == best and pair.settled]
    return f"{said} {verdict.size(contest.main)}" if rivals and rivals[0] in others else said


def _figure(value: float) -> str:
    return f"{value:#.3g}".rstrip(".")


def _elsewhere(contest: Contest, name: str) -> list[str]:
    """A candidate's clear lifts in what a team may be trading for the verdict's metric."""
    lifts = {
        m: contest.lifts[m][name] for m in TRADED if m in contest.lifts and m != contest.metric
    }
    return [
        f"{describe(metric).label} by {lift.value:+.1%}"
        for metric, lift in lifts.items()
        if lift.difference.sign and not isnan(lift.value)
    ]


def _chart(contest: Contest, limits: Mapping[str, float]) -> Chart:
    shown, found, marks = list(dict.fromkeys([contest.metric, *limits])), {}, dict[str, float]()
    by_name = len(contest.candidates) > 1 or len(shown) == 1
    for name in contest.candidates:
        for metric in shown:
            label = ": ".join([name] * by_name + [describe(metric).label] * (len(shown) > 1))
            found[label] = contest.lifts[metric][name]
            marks |= {label: limits[metric]} if metric in limits else {}
    of = f" in {describe(contest.metric).label}" * (len(shown) == 1)
    whose = "Lift" if by_name else f"{contest.candidates[0]}'s lift"
    plot = charts.lifts(f"{whose} over {contest.baseline}{of}", found, marks)
    return plot.model_copy(update={"headline": True})
