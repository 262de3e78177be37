"""Which recommender do the agents like best?"""

from collections.abc import Mapping

import pandas as pd

from recsandbox.data import survey
from recsandbox.experiments import metrics, verdict
from recsandbox.experiments.audit.short import short_audit
from recsandbox.experiments.lab import Lab
from recsandbox.experiments.report import charts
from recsandbox.experiments.report.findings import Findings, Section, Table, figure, p_value
from recsandbox.experiments.statistics import Estimate
from recsandbox.experiments.studies import Study
from recsandbox.experiments.trial import Trial
from recsandbox.support.errors import ConfigError, suggest


class Compare(Study):
    """Each recommender's simulated and offline metrics, and a verdict."""

    metric: str | None = None
    """The one metric that the verdict rests on: `n_like`, or `n_view` where there are no ratings."""

    def conduct(self, lab: Lab) -> Findings:
        metric = primary_metric(lab, self.metric)
        trials = {trial.recommender: trial for trial in lab.try_all()}
        estimates = {name: trial.metrics[metric] for name, trial in trials.items()}
        trials = {name: trials[name] for name in verdict.ranked(estimates)}
        learned = not survey.too_thin(lab.mind.knowledge.log)
        lab.tables["comparisons"] = pd.concat(
            verdict.pairs({name: trial.metrics[each] for name, trial in trials.items()}).assign(
                metric=each
            )
            for each in next(iter(trials.values())).metrics
        )
        lab.tables["comparisons"]["settled"] &= learned
        trust, audit = short_audit(lab, list(trials.values()))
        return Findings(
            title="Which recommender wins?",
            verdict=verdict.sentence(estimates, metric),
            cautions=[trust],
            sections=[
                scoreboard(trials),
                *(_head_to_head(estimates, metric) if learned else []),
                audit,
            ],
        )


def primary_metric(lab: Lab, wanted: str | None = None) -> str:
    rated = lab.split.scale is not None
    if wanted is None:
        return "n_like" if rated else "n_view"
    if wanted not in metrics.MEANINGS:
        raise ConfigError(
            f"compare.metric: '{wanted}' is unknown. {suggest(wanted, metrics.MEANINGS)}"
        )
    if wanted in metrics.NEED_RATINGS and not rated:
        raise ConfigError(
            f"compare.metric: {wanted} needs ratings, and the log has none. Use n_view."
        )
    return wanted


def scoreboard(trials: Mapping[str, Trial], title: str = "Metrics") -> Section:
    names = list(next(iter(trials.values())).metrics)
    if "n_like" in names:
        names.remove("n_view")
    table = Table(
        name=title,
        caption="Means, each with the half-width of its 95% interval over real users.",
        columns=["recommender", *names],
        rows=[[label, *(figure(t.metrics[name]) for name in names)] for label, t in trials.items()],
        headline=True,
    )
    plots = [
        charts.dots(
            name, metrics.MEANINGS[name], {label: t.metrics[name] for label, t in trials.items()}
        )
        for name in names
    ]
    return Section(title=title, tables=[table], charts=plots)


def _head_to_head(estimates: Mapping[str, Estimate], metric: str) -> list[Section]:
    rows = [
        [
            f"{pair.better} beats {pair.worse}"
            if pair.settled
            else f"{pair.better} and {pair.worse}: {verdict.TOO_CLOSE}",
            figure(estimates[pair.better] - estimates[pair.worse], signed=True),
            p_value(pair.p_holm),
        ]
        for pair in verdict.pairs(estimates).itertuples()
    ]
    table = Table(
        name="Head to head",
        caption="Differences are paired by user. P-values have Holm's correction for all pairs.",
        columns=["outcome", f"difference in {metric}", "p"],
        rows=rows,
        headline=len(rows) <= 15,
    )
    return [Section(title="Head to head", tables=[table])] if rows else []
