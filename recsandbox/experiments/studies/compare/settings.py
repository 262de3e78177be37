"""A sweep's comparisons together: which setting of each recommender is best, and who wins in each."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from recsandbox.data.summary import too_thin
from recsandbox.experiments.audit import witnesses
from recsandbox.experiments.evaluation import comparison
from recsandbox.experiments.evaluation.comparison import Comparison
from recsandbox.experiments.evaluation.estimates import Estimate
from recsandbox.experiments.evaluation.lifts import lifts
from recsandbox.experiments.evaluation.metrics import describe, direction, labelled
from recsandbox.experiments.report import charts, verdict
from recsandbox.experiments.results.estimate_table import EstimateTable
from recsandbox.experiments.results.findings import Findings, Point, Section
from recsandbox.experiments.results.trial import Trial
from recsandbox.experiments.simulation.context import Lab
from recsandbox.experiments.studies import study_of
from recsandbox.experiments.studies.compare.scores import head_to_head
from recsandbox.experiments.studies.compare.study import Compare

MOST_OUTCOMES = 3
MOST_SETTINGS = 20
"""Of one recommender's settings, this many of the best are compared in pairs."""
CHOICES = ("recommenders", "session", "timeline")
"""The sections whose keys a team chooses. The others are what a verdict should not depend on."""
Cells = Sequence[tuple[Mapping[str, str], Lab]]
"""Each cell's swept values, and its lab."""


def assess(lab: Lab, cells: Cells) -> Findings:
    """What the cells show together. Those that differ only in their seed, and have the same users,
    are one setting."""
    first = cells[0][1].split.train.user_ids
    have_same_users = all(own.split.train.user_ids.equals(first) for _, own in cells)
    sheet, winners = EstimateTable("setting", "metric", "recommender"), []
    for (setting, metric), trials in _by_setting(cells, have_same_users).items():
        winners.append(_compared(trials, metric))
        sheet.update({(setting, metric, name): score for name, score in winners[-1].scores.items()})
    lab.tables["sweep"] = sheet.frame()[
        ["setting", "recommender", "value", "low", "high", "metric"]
    ]
    scores = sheet.table(
        "Scores", "Over all of a setting's seeds, which its interval covers.", headline=True
    )
    sections = [Section(title="Scores by setting", tables=[scores])]
    suspicions = next(filter(None, map(verdict.suspicions, winners)), [])
    who = " ".join([*suspicions, tally([verdict.headline(each) for each in winners], "settings")])
    varied = dict(_settings(cells)) if have_same_users else {}
    if not varied:
        return Findings(title="Which recommender wins?", verdict=who, sections=sections)
    varied = dict(
        sorted(
            varied.items(),
            key=lambda each: -each[1].scores[each[1].order[0]].value * direction(each[1].metric),
        )
    )
    lab.tables["sweep_pairs"] = pd.concat(
        {name: comparison.table([each]) for name, each in varied.items()}, names=["recommender"]
    ).reset_index(level=0)
    has_rivals = any(len(each.scores) > 1 for each in winners)
    points = [
        Point(label=name, text=verdict.sentences(each))
        for name, each in list(varied.items())[:MOST_OUTCOMES]
    ]
    sections = [_section(name, each) for name, each in varied.items()] + sections
    if has_rivals and not any(key.startswith(CHOICES) for key in cells[0][0]):
        return Findings(
            title="Which recommender wins?", verdict=who, points=points, sections=sections
        )
    points += [Point(label="Who wins", text=who)] * has_rivals
    answer = " ".join(_best(name, each) for name, each in list(varied.items())[:MOST_OUTCOMES])
    return Findings(
        title="Which setting is best?", verdict=answer, points=points, sections=sections
    )


def tally(outcomes: Sequence[str], noun: str) -> str:
    """The commonest outcomes, each with the number of settings or cells that end in it."""
    counts = Counter(outcomes).most_common()
    said = [
        f"In {count} of {len(outcomes)} {noun}: {text}" for text, count in counts[:MOST_OUTCOMES]
    ]
    return " ".join(said + ["The others end in yet other ways."] * (len(counts) > MOST_OUTCOMES))


def label_of(parameters: Mapping[str, str]) -> str:
    """What tables call a combination of swept values."""
    return ", ".join(f"{key}={value}" for key, value in parameters.items())


def _by_setting(cells: Cells, pool_seeds: bool) -> dict[tuple[str, str], list[Trial]]:
    groups: dict[tuple[str, str], list[Trial]] = {}
    for parameters, lab in cells:
        kept = {key: value for key, value in parameters.items() if key != "seed" or not pool_seeds}
        groups.setdefault((label_of(kept) or "all seeds", _metric(lab)), []).extend(_trials(lab))
    return groups


def _settings(cells: Cells) -> Iterator[tuple[str, Comparison]]:
    """For each recommender whose score the sweep changes, its settings in pairs."""
    metric, *other_metrics = {_metric(lab) for _, lab in cells}
    found: dict[str, dict[tuple[str, str | None], Trial]] = {}
    for parameters, lab in [] if other_metrics else cells:
        for trial in _trials(lab):
            own = {
                key.removeprefix(f"recommenders.{trial.recommender}."): value
                for key, value in parameters.items()
                if key != "seed"
            }
            label = label_of(
                {key: value for key, value in own.items() if not key.startswith("recommenders.")}
            )
            found.setdefault(trial.recommender, {}).setdefault(
                (label, parameters.get("seed")), trial
            )
    for name, trials in found.items():
        labels = {trial: label for (label, _), trial in trials.items()}
        scores = {
            label: Estimate.over_seeds(
                [trial.metrics[metric] for trial in labels if labels[trial] == label]
            )
            for label in dict.fromkeys(labels.values())
        }
        if (
            len({each.value for each in scores.values()}) < 2
            or len({len(each.by_seed) for each in scores.values()} - {1}) > 1
        ):
            continue
        best = Comparison(metric, scores).order[:MOST_SETTINGS]
        # Held-out behaviour can judge other lists, but not other sessions or other agents.
        if all(key == "seed" or key.startswith("recommenders") for key in cells[0][0]):
            yield (
                name,
                _compared([trial for trial in labels if labels[trial] in best], metric, labels),
            )
        else:
            yield name, Comparison(metric, {label: scores[label] for label in best})


def _compared(
    trials: Sequence[Trial], metric: str, labels: Mapping[Trial, str] | None = None
) -> Comparison:
    names = labels or {trial: trial.recommender for trial in trials}
    return witnesses.compare(trials, not too_thin(trials[0].split.past), name_of=names.__getitem__)[
        metric
    ]


def _metric(lab: Lab) -> str:
    study = study_of(lab.config)
    assert isinstance(study, Compare)
    return study.verdict_metric(lab)


def _trials(lab: Lab) -> list[Trial]:
    return [trial for trial in lab.simulator.trials if trial.cell == lab.cell]


def _best(name: str, settings: Comparison) -> str:
    if settings.winner:
        return f"For {name}, {settings.winner} is best."
    return f"For {name}, {settings.order[0]} scores best, but is not clearly ahead of every other setting."


def _section(name: str, settings: Comparison) -> Section:
    best = settings.order[0]
    against = charts.lifts(f"{name}: lift over its best setting, {best}", lifts(settings, best), {})
    scores = {label: settings.scores[label] for label in settings.order}
    return Section(
        title=f"Settings of {name}",
        tables=[
            head_to_head(settings, f"Settings of {name} in pairs, on {labelled(settings.metric)}")
        ],
        charts=[
            against.model_copy(update={"headline": True}),
            charts.dots(f"{name} by setting", "", scores, axis=describe(settings.metric).label),
        ],
    )
