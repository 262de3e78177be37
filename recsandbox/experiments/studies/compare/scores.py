"""Every recommender's scores, and every pair's difference."""

from collections.abc import Mapping

from recsandbox.experiments.evaluation import metrics
from recsandbox.experiments.evaluation.comparison import Comparison
from recsandbox.experiments.evaluation.estimates import Estimate
from recsandbox.experiments.report import charts, verdict
from recsandbox.experiments.results.findings import Section, Table
from recsandbox.experiments.results.formatting import format_estimate, format_p_value
from recsandbox.experiments.results.trial import Trial


def scoreboard(trials: Mapping[str, Trial], endings: Table) -> Section:
    """Tables of every metric, with the table of `endings`, and charts of those of agents and offline."""
    first = next(iter(trials.values()))
    names = [
        name
        for name in first.metrics
        if name != "n_view" or first.responses or "n_like" not in first.metrics
    ]
    of_lists = [
        name for name in names if name in metrics.OF_LISTS or name.endswith(metrics.CONCENTRATION)
    ]
    parts = {
        "Over all days": [name for name in names if name in metrics.OVER_TIME],
        "Metrics": [name for name in names if name not in (*of_lists, *metrics.OVER_TIME)],
        "What was shown": of_lists,
    }
    tables = [
        Table(
            name=title,
            columns=["recommender", *own],
            rows=[
                [label, *(format_estimate(t.metrics[name]) for name in own)]
                for label, t in trials.items()
            ],
            headline=True,
        )
        for title, own in parts.items()
        if own
    ]
    plots = [
        charts.dots(name, "", {label: trial.metrics[name] for label, trial in trials.items()})
        for name in names
        if name not in of_lists
    ]
    text = "These intervals may overlap even where a lift is clear: a lift compares each user with themselves."
    return Section(
        title="Metrics", text=[text] * (len(trials) > 1), tables=[*tables, endings], charts=plots
    )


def head_to_head(main: Comparison, name: str) -> Table:
    """Every pair's difference, by both witnesses."""
    return Table(
        name=name,
        caption=(
            "Each difference is paired by user, and is how far the one with the better score is ahead. "
            "Intervals and p-values have Holm's correction for all pairs."
        ),
        columns=[
            "outcome",
            "evidence",
            f"difference in {main.metric}",
            "p",
            "held-out difference",
            "its p",
        ],
        rows=[
            [verdict.outcome(p), p.evidence.value, *_cells(p.lead), *_cells(p.real_lead)]
            for p in main.pairs
        ],
    )


def _cells(lead: Estimate | None) -> list[str]:
    return (
        [format_estimate(lead, signed=True), format_p_value(lead.p_value)]
        if lead
        else ["n/a", "n/a"]
    )
