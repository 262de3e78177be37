"""A comparison over days: its course, whether the first day's winner lasts, and what returns do to it."""

from collections.abc import Mapping

import pandas as pd

from recsandbox.experiments.evaluation.comparison import Comparison, ranked
from recsandbox.experiments.evaluation.estimates import Estimate, pooled
from recsandbox.experiments.evaluation.metrics import labelled
from recsandbox.experiments.report import charts, verdict
from recsandbox.experiments.results.estimate_table import EstimateTable
from recsandbox.experiments.results.findings import Chart, Point, Section
from recsandbox.experiments.results.trial import Trial
from recsandbox.experiments.simulation.context import Lab

MEANINGS = {
    "visits": "share of agents who visit on the day",
    "retention": "share of agents who visit within a week from the day",
    "watches": "watched items for each agent on the day",
    "likes": "liked items for each agent on the day",
    "value": "value of the watched items for each agent on the day",
    "s_sat": "exit interview score of the day's visits, 1 to 10",
}
DAILY = {
    "n_like": "likes",
    "total_likes": "likes",
    "total_value": "value",
    "value": "value",
    "total_visits": "visits",
    "retention": "visits",
}
"""What stands for a metric on one day, where that is not `watches`."""
STRENGTHS = {"none": 0, "as used": 1, "twice as strong": 2}


def assess(lab: Lab, trials: Mapping[str, Trial], metric: str) -> tuple[Point, Section]:
    """The verdict's point, and the report's section. Adds its tables to the lab's."""
    daily, days = DAILY.get(metric, "watches"), lab.config.days
    ends = {
        f"day {day}": {name: t.on_day(day)[daily] for name, t in trials.items()}
        for day in (1, days)
    }
    sheet = EstimateTable("recommender", "when")
    sheet.update({(name, when): scores[name] for name in trials for when, scores in ends.items()})
    tables = [
        sheet.table("First and last day", f"The {MEANINGS[daily].removesuffix(' on the day')}.")
    ]
    leads = [Comparison(daily, scores) for scores in ends.values()]
    said = [_lasting(leads[0], leads[-1], days)] * (min(days, len(trials)) > 1)
    if lab.returns and lab.returns.fitted.effects.any() and days > 1:
        varied = _by_strength(lab, trials, f"total_{daily}")
        sheet = EstimateTable("effect of satisfaction", "recommender")
        sheet.update(
            {(label, name): each.scores[name] for label, each in varied.items() for name in trials}
        )
        caption = (
            f"total_{daily}, with other effects of a visit on returns. Only the days of visits are drawn "
            "again: each agent has its own sessions in turn."
        )
        lab.tables["return_range"] = sheet.frame().assign(metric=f"total_{daily}")
        tables.append(sheet.table("If returns depended less or more on satisfaction", caption))
        said += [_range(varied)] if len(trials) > 1 else []
    text = (
        "Each recommender has a world of its own, with the same people and the same luck. Figures are for "
        "each agent, whether or not it came, so a recommender that drives people away pays for it. "
        "Held-out behaviour can judge one visit, and says nothing of totals over days."
    )
    plots = [
        _chart(name, trials) for name in MEANINGS if name in next(iter(trials.values())).days[0]
    ]
    return Point(label="Over time", text=" ".join(filter(None, said))), Section(
        title="Day by day", text=[text], tables=tables, charts=plots
    )


def _lasting(first: Comparison, last: Comparison, days: int) -> str:
    if not first.winner:
        end = f"{last.winner} leads" if last.winner else "none does"
        return (
            f"In a single day's {first.metric}, no recommender clearly "
            f"leads on day 1, and {end} on day {days}."
        )
    ahead = [pair.better for pair in last.pairs if pair.worse == first.winner and pair.settled]
    end = "no longer clearly ahead"
    if ahead or last.winner == first.winner:
        end = f"behind {verdict.listed(ahead)}" if ahead else "still ahead"
    return f"{first.winner} leads in {first.metric} on day 1, and is {end} on day {days}."


def _by_strength(lab: Lab, trials: Mapping[str, Trial], metric: str) -> dict[str, Comparison]:
    assert lab.returns
    models = {
        label: lab.returns.with_effects(factor * lab.returns.fitted.effects)
        for label, factor in STRENGTHS.items()
    }
    scores: dict[str, dict[str, Estimate]] = {label: {} for label in models}
    for name, trial in trials.items():
        seeds = [
            {label: each.under(m)[metric] for label, m in models.items()} for each in trial.outcomes
        ]
        for label, total in pooled(seeds).items():
            total.model = trial.metrics[metric].model
            scores[label][name] = total
    return {label: Comparison(metric, each) for label, each in scores.items()}


def _range(varied: Mapping[str, Comparison]) -> str:
    none, usual, twice = varied.values()
    if not (winner := usual.winner):
        return ""
    changes = []
    for other, how in (
        (none, "did not change returns"),
        (twice, "mattered twice as much to returns"),
    ):
        first, second = ranked(other.scores)[:2]
        is_tied = other.scores[first].value == other.scores[second].value
        if first != winner or is_tied:
            changes.append(f"{'none' if is_tied else first} would be first if satisfaction {how}")
    if changes:
        return f"On {labelled(usual.metric)}, {', and '.join(changes)}."
    how = "whether satisfaction changes returns not at all or twice as much"
    return f"{winner} stays first on {labelled(usual.metric)} {how}."


def _chart(name: str, trials: Mapping[str, Trial]) -> Chart:
    series = {
        label: pd.DataFrame([day[name] for day in trial.days]) for label, trial in trials.items()
    }
    days = range(1, len(next(iter(series.values()))) + 1)
    return charts.curves(f"{name} by day", MEANINGS[name], "day", name, days, series)
