"""A study over a grid of settings, in one run folder and one report."""

from collections import Counter
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from recsandbox.data.summary import too_thin
from recsandbox.experiments.audit import witnesses
from recsandbox.experiments.config.identity import swept
from recsandbox.experiments.config.loading import resolve_paths
from recsandbox.experiments.config.schema import Config
from recsandbox.experiments.report import verdict
from recsandbox.experiments.results.estimate_table import EstimateTable
from recsandbox.experiments.results.findings import Findings, Section, Table
from recsandbox.experiments.results.trial import Trial
from recsandbox.experiments.simulation.context import Lab
from recsandbox.experiments.studies import findings_of, study_of
from recsandbox.experiments.studies.base import Study
from recsandbox.experiments.studies.compare import Compare, primary_metric
from recsandbox.llm.settings import LLMSettings
from recsandbox.support import progress
from recsandbox.support.secrets import is_plain_data

MOST_OUTCOMES = 3


class Cell(NamedTuple):
    """One combination of a sweep's values."""

    parameters: dict[str, str]
    """Each swept key's value, as it may be shown."""
    config: Config

    @property
    def label(self) -> str:
        """What tables call it."""
        return _label(self.parameters)


def cells(config: Config) -> list[Cell]:
    """Every cell: just one if nothing is swept. Making them checks every value before any work starts."""
    shown, found = swept(config), {}
    for places in product(*(range(len(values)) for values in shown.values())):
        chosen = dict(zip(shown, places, strict=True))
        parameters = {key: _shown(shown[key][at], at + 1) for key, at in chosen.items()}
        varied = config.varied(
            {key: config.sweep[key][at] for key, at in chosen.items()} | {"sweep": {}}
        )
        found[_label(parameters)] = Cell(parameters, resolve_paths(varied, config.folder))
    caps = _lowest_caps([config.llm, *(cell.config.llm for cell in found.values())])
    for _, each in found.values():
        study_of(each)
        for spec in each.recommenders:
            spec.fingerprint()
    return [
        Cell(own, each.varied(caps) if each.llm.model else each) for own, each in found.values()
    ]


def _lowest_caps(sections: list[LLMSettings]) -> dict[str, Any]:
    """The lowest of each cap that is stated anywhere, by dotted key. All cells spend one budget."""
    caps = {}
    for cap in ("max_tokens", "max_cost"):
        default = LLMSettings.model_fields[cap].default
        caps[f"llm.{cap}"] = min(
            {getattr(llm, cap) for llm in sections} - {default}, default=default
        )
    return caps


class Sweep(Study):
    """Cells share data and fitted models wherever their settings allow, and each resumes alone."""

    grid: list[Cell]

    def inputs(self) -> list[Path]:
        """What the cells' studies read."""
        return list(
            dict.fromkeys(path for cell in self.grid for path in study_of(cell.config).inputs())
        )

    def conduct(self, lab: Lab) -> Findings:
        """Each cell's study in turn, and their verdicts side by side."""
        labs = {
            cell.label: replace(lab, config=cell.config, cell=cell.label, tables={})
            for cell in self.grid
        }
        compared = [each for each in labs.values() if isinstance(study_of(each.config), Compare)]
        for each in compared:
            each.train_ahead()
        found = {}
        for number, (label, each) in enumerate(labs.items(), 1):
            progress.console.print(f"Cell {number} of {len(labs)}: {label}", style="bold")
            found[label] = findings_of(study_of(each.config), each)
        for name in dict.fromkeys(name for each in labs.values() for name in each.tables):
            parts = {
                label: each.tables[name] for label, each in labs.items() if name in each.tables
            }
            lab.tables[name] = pd.concat(parts, names=["cell"]).reset_index(level=0)
        rows = [[label, each.verdict, " ".join(each.cautions)] for label, each in found.items()]
        columns = ["cell", "verdict", "how far to believe it"]
        tables = [Table(name="Verdicts", columns=columns, rows=rows, headline=True)]
        summary = f"{len(labs)} cells were run."
        if len(compared) == len(labs):
            summary, table = self._pooled(lab, labs)
            tables.insert(0, table)
        details = [Section(title=label, tables=_headlines(each)) for label, each in found.items()]
        sections = [Section(title="The grid", tables=tables), *details]
        return Findings(title=next(iter(found.values())).title, verdict=summary, sections=sections)

    def _pooled(self, lab: Lab, labs: dict[str, Lab]) -> tuple[str, Table]:
        """Cells that differ only in their seed, and have the same users, are one setting."""
        groups: dict[tuple[str, str], list[Trial]] = {}
        for cell in self.grid:
            own = labs[cell.label]
            metric = primary_metric(own, getattr(study_of(cell.config), "metric", None))
            same_users = own.split.train.user_ids.equals(lab.split.train.user_ids)
            kept = {
                key: value
                for key, value in cell.parameters.items()
                if key != "seed" or not same_users
            }
            trials = groups.setdefault((_label(kept) or "all seeds", metric), [])
            trials += [trial for trial in lab.simulator.trials if trial.cell == cell.label]
        sheet, found = EstimateTable("setting", "metric", "recommender"), []
        for (setting, metric), trials in groups.items():
            found.append(witnesses.compare(trials, not too_thin(trials[0].split.past))[metric])
            sheet.update(
                {(setting, metric, name): score for name, score in found[-1].scores.items()}
            )
        lab.tables["sweep"] = sheet.frame()[
            ["setting", "recommender", "value", "low", "high", "metric"]
        ]
        outcomes = Counter(map(verdict.headline, found)).most_common()
        said = [
            f"In {count} of {len(found)} settings: {text}"
            for text, count in outcomes[:MOST_OUTCOMES]
        ]
        said += ["The others end in yet other ways."] * (len(outcomes) > MOST_OUTCOMES)
        suspicions = next(filter(None, map(verdict.suspicions, found)), [])
        caption = "Over all of a setting's seeds, which its interval covers."
        return " ".join(suspicions + said), sheet.table("Scores", caption, headline=True)


def _label(parameters: dict[str, str]) -> str:
    return ", ".join(f"{key}={value}" for key, value in parameters.items())


def _shown(value: Any, number: int) -> str:
    """A secret, or an object that might print one, goes by its place in the list."""
    return str(value) if is_plain_data(value) else f"#{number}"


def _headlines(findings: Findings) -> list[Table]:
    tables = (table for section in findings.sections for table in section.tables)
    return [table.model_copy(update={"headline": False}) for table in tables if table.headline]
