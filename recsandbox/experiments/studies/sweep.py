"""A study over a grid of settings, in one run folder and one report."""

from datetime import date
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from recsandbox.data import summary
from recsandbox.experiments.config.schema import Config
from recsandbox.experiments.evaluation import comparison
from recsandbox.experiments.report import verdict
from recsandbox.experiments.results.estimate_table import EstimateTable
from recsandbox.experiments.results.findings import Findings, Section, Table
from recsandbox.experiments.results.trial import Trial
from recsandbox.experiments.simulation.context import Lab
from recsandbox.experiments.studies import Study, findings_of, study_of
from recsandbox.experiments.studies.compare import Compare, primary_metric
from recsandbox.support import progress
from recsandbox.support.secrets import leaves


def cells(config: Config) -> dict[str, Config]:
    """Each cell's label and config. Making them checks every value before any work starts."""
    choices = [
        [
            (key, value, _shown(public, number))
            for number, (value, public) in enumerate(zip(config.sweep[key], swept, strict=True), 1)
        ]
        for key, swept in config.swept().items()
    ]
    found = {
        ", ".join(f"{key}={shown}" for key, _, shown in cell): config.varied(
            {key: value for key, value, _ in cell} | {"sweep": {}}
        ).resolve_paths()
        for cell in product(*choices)
    }
    # There is one budget, so a cell with a higher cap could spend what another's forbids.
    caps = {
        f"llm.{cap}": min(
            filter(None, (getattr(cell.llm, cap) for cell in found.values())), default=None
        )
        for cap in ("max_tokens", "max_cost")
    }
    found = {
        label: cell if cell.llm.model is None else cell.varied(caps)
        for label, cell in found.items()
    }
    for cell in found.values():
        study_of(cell)
        for spec in cell.recommenders:
            spec.fingerprint()
    return found


def _shown(value: Any, number: int) -> str:
    """A secret, or an object that might print one, goes by its place in the list."""
    plain = all(isinstance(leaf, str | int | float | date | Path | None) for leaf in leaves(value))
    return str(value) if plain else f"#{number}"


class Sweep(Study):
    """Cells share data and fitted models wherever their settings allow, and each resumes alone."""

    grid: dict[str, Config]

    def inputs(self) -> list[Path]:
        return list(
            dict.fromkeys(
                path for config in self.grid.values() for path in study_of(config).inputs()
            )
        )

    def conduct(self, lab: Lab) -> Findings:
        labs = {label: lab.cell_of(label, config) for label, config in self.grid.items()}
        compared = [cell for cell in labs.values() if isinstance(study_of(cell.config), Compare)]
        for cell in compared:
            cell.train_ahead()
        found = {}
        for number, (label, cell) in enumerate(labs.items(), 1):
            progress.console.print(f"Cell {number} of {len(labs)}: {label}", style="bold")
            found[label] = findings_of(study_of(cell.config), cell)
            cell.release()
        for name in dict.fromkeys(name for cell in labs.values() for name in cell.tables):
            parts = {
                label: cell.tables[name] for label, cell in labs.items() if name in cell.tables
            }
            lab.tables[name] = pd.concat(parts, names=["cell"]).reset_index(level=0)
        rows = [
            [label, findings.verdict, " ".join(findings.cautions)]
            for label, findings in found.items()
        ]
        tables = [
            Table(
                name="Verdicts",
                columns=["cell", "verdict", "how far to believe it"],
                rows=rows,
                headline=True,
            )
        ]
        summary = f"{len(labs)} cells were run."
        if len(compared) == len(labs):
            summary, table = _pooled(lab, compared)
            tables.insert(0, table)
        details = [
            Section(
                title=label,
                tables=[
                    t.model_copy(update={"headline": False})
                    for s in findings.sections
                    for t in s.tables
                    if t.headline
                ],
            )
            for label, findings in found.items()
        ]
        return Findings(
            title=next(iter(found.values())).title,
            verdict=summary,
            sections=[Section(title="The grid", tables=tables), *details],
        )


def _pooled(lab: Lab, compared: list[Lab]) -> tuple[str, Table]:
    """Cells that differ only in their seed, and have the same users, are one setting."""
    metric = primary_metric(compared[0], getattr(study_of(compared[0].config), "metric", None))
    groups: dict[str, list[Trial]] = {}
    for trial in lab.trials:
        same_users = trial.split.train.user_ids.equals(lab.split.train.user_ids)
        setting = ", ".join(
            part for part in trial.cell.split(", ") if not (same_users and part.startswith("seed="))
        )
        if metric in trial.metrics:
            groups.setdefault(setting or "all seeds", []).append(trial)
    settings = {
        setting: comparison.compare(trials, not summary.too_thin(trials[0].split.past))[metric]
        for setting, trials in groups.items()
    }
    sheet = EstimateTable("setting", "recommender")
    for setting, found in settings.items():
        sheet.update({(setting, name): score for name, score in found.scores.items()})
    lab.tables["sweep"] = sheet.frame().assign(metric=metric)
    counts = pd.Series([verdict.headline(found) for found in settings.values()]).value_counts()
    suspicions = next(filter(None, map(verdict.suspicions, settings.values())), [])
    summary = " ".join(
        [f"In {counts.iloc[0]} of {len(settings)} settings: {counts.index[0]}", *suspicions]
    )
    return summary, sheet.table(
        metric, "Over all of a setting's seeds, which its interval covers.", headline=True
    )
