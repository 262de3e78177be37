"""Measuring a user's own metrics: in a trial, or in a finished run from its tables alone."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from recsandbox.environments.recorder import ENDINGS
from recsandbox.experiments.evaluation import comparison
from recsandbox.experiments.evaluation.comparison import Comparison
from recsandbox.experiments.evaluation.estimates import Estimate
from recsandbox.experiments.evaluation.lifts import lifts
from recsandbox.experiments.evaluation.own_metric import OwnMetric
from recsandbox.experiments.report import charts, html
from recsandbox.experiments.results import writer
from recsandbox.experiments.results.findings import Section, Table
from recsandbox.experiments.results.formatting import format_estimate, format_lift
from recsandbox.experiments.results.result import Result
from recsandbox.experiments.results.run_folder import RunFolder
from recsandbox.experiments.results.trial import Trial
from recsandbox.experiments.studies.compare.lifts import row
from recsandbox.support import plugins, progress
from recsandbox.support.errors import ConfigError

KEYS = ["recommender", "condition", "training_seed"]


def add_metric(
    run: Result | str | Path, function: Callable[[pd.DataFrame], Any] | str, name: str | None = None
) -> Result:
    """Add a metric to a finished run's tables and report, with no simulation, and return its new `Result`.

    `function` takes one recommender's impressions, with the item table's columns and a `session`
    number. It returns a number for each row, which are summed over a session, or one for each session.
    `name` is by default the function's. A metric that was added under that name before is replaced.
    """
    metric = OwnMetric.of(name or name_of(function), plugins.resolve_path(function, Path.cwd()))
    folder = RunFolder(run.folder if isinstance(run, Result) else Path(run))
    with folder.hold():
        amend(folder, [metric])
    return Result(folder.path)


def name_of(target: Any) -> str:
    """What a metric is called, if it is given no name."""
    return target.rpartition(":")[2] if isinstance(target, str) else getattr(target, "__name__", "")


def in_trial(metric: OwnMetric, trial: Trial) -> Estimate:
    """A metric of a trial that is not yet written out."""
    log, items, seeds = trial.split.train, writer.items_table(trial), []
    for each in trial.replicates:
        shown = each.frame("impressions")
        ids = {
            "user_id": log.user_ids[shown.pop("user")],
            "item_id": log.item_ids[shown.pop("item")],
        }
        seeds.append(
            metric.measure(shown.assign(**ids), each.frame("sessions"), items, log.shape[0])
        )
    return Estimate.over_seeds(seeds)


def amend(folder: RunFolder, own: Sequence[OwnMetric]) -> None:
    """Add metrics to the finished run in a folder that is held."""
    for metric in own:
        result = Result(folder.path)
        if "impressions" not in result:
            raise ConfigError(f"No agent browsed in {folder.path}, so there is nothing to measure.")
        if "segments" in result and metric.name in set(result["segments"]["metric"]):
            raise ConfigError(
                f"This run's verdict or gate rests on {metric.name}. Give the new metric another name."
            )
        with progress.stage(f"Measuring {metric.name}"):
            compared = dict(_comparisons(result, metric))
        tables, section = _outputs(result, metric, compared)
        findings = result.findings
        sections = [each for each in findings.sections if each.title != section.title]
        sections.insert(sum(each.role != "common" for each in sections), section)
        with folder.rewriting():
            for name, rows in tables.items():
                if name in result:
                    kept = result[name][result[name]["metric"] != metric.name]
                    writer.write_csv(
                        pd.concat([kept, rows.reindex(columns=kept.columns)]),
                        folder.path / f"{name}.csv",
                    )
            html.write(findings.model_copy(update={"sections": sections}), folder.path)


def _comparisons(result: Result, metric: OwnMetric) -> Iterator[tuple[str, Comparison]]:
    sessions = result["sessions"]
    user, ids = pd.factorize(sessions["user_id"])
    sessions = sessions.assign(user=user, ended=pd.Index(ENDINGS).get_indexer(sessions["ended"]))
    found: dict[str, dict[str, list[Estimate]]] = {}
    for (name, condition, seed), own in sessions.groupby(KEYS, sort=False):
        same = [
            (key, "==", value) for key, value in zip(KEYS, (name, condition, seed), strict=True)
        ]
        shown = result.read("impressions", same).drop(columns=KEYS)
        found.setdefault(condition, {}).setdefault(name, []).append(
            metric.measure(shown, own, result["items"], len(ids))
        )
    for condition, each in found.items():
        yield (
            condition,
            Comparison(
                metric.name, {name: Estimate.over_seeds(seeds) for name, seeds in each.items()}
            ),
        )


def _outputs(
    result: Result, metric: OwnMetric, compared: dict[str, Comparison]
) -> tuple[dict[str, pd.DataFrame], Section]:
    baselines = (
        dict(result["lifts"][["condition", "baseline"]].to_numpy()) if "lifts" in result else {}
    )
    levels, lifted, rows, dots = [], [], [], {}
    for condition, each in compared.items():
        own = lifts(each, baselines[condition]) if condition in baselines else {}
        for name in each.order:
            keys, label = (
                {"cell": condition, "recommender": name, "condition": condition},
                name + f" ({condition})" * (len(compared) > 1),
            )
            levels.append({**keys, "metric": metric.name, **each.scores[name].row()})
            lifted += (
                [keys | row(baselines[condition], metric.name, own[name])] if name in own else []
            )
            rows.append(
                [
                    label,
                    format_estimate(each.scores[name]),
                    *[format_lift(own[name]) if name in own else ""] * bool(baselines),
                ]
            )
            dots[label] = each.scores[name]
    pairs = pd.concat(
        comparison.table([each]).assign(cell=condition) for condition, each in compared.items()
    )
    over = " or ".join(dict.fromkeys(baselines.values()))
    table = Table(
        name=metric.name,
        caption=f"{metric.meaning} The mean for a session, in simulation.".strip(),
        columns=["recommender", "score", *[f"lift over {over}"] * bool(baselines)],
        rows=rows,
        headline=True,
    )
    section = Section(
        title=f"Your metric: {metric.name}",
        tables=[table],
        charts=[charts.dots(metric.name, "", dots)],
    )
    return {
        "metrics": pd.DataFrame(levels),
        "comparisons": pairs,
        "lifts": pd.DataFrame(lifted),
    }, section
