"""A study over a grid of settings, in one run folder and one report."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from recsandbox.experiments.config.identity import swept
from recsandbox.experiments.config.loading import resolve_paths
from recsandbox.experiments.config.schema import Config
from recsandbox.experiments.results.findings import Findings, Point, Section, Table
from recsandbox.experiments.results.run_folder import RunFolder
from recsandbox.experiments.simulation.context import Lab
from recsandbox.experiments.studies import findings_of, study_of
from recsandbox.experiments.studies.base import Study
from recsandbox.experiments.studies.compare.settings import assess, label_of, tally
from recsandbox.experiments.studies.compare.study import Compare
from recsandbox.llm.settings import LLMSettings
from recsandbox.support import progress
from recsandbox.support.secrets import is_plain_data


class Cell(NamedTuple):
    """One combination of a sweep's values."""

    parameters: dict[str, str]
    """Each swept key's value, as it may be shown."""
    config: Config

    @property
    def label(self) -> str:
        """What tables call it."""
        return label_of(self.parameters)


def cells(config: Config) -> list[Cell]:
    """Every cell: just one if nothing is swept. Making them checks every value before any work starts."""
    shown, found = swept(config), {}
    for places in product(*(range(len(values)) for values in shown.values())):
        chosen = dict(zip(shown, places, strict=True))
        parameters = {key: _shown(shown[key][at], at + 1) for key, at in chosen.items()}
        varied = config.varied(
            {key: config.sweep[key][at] for key, at in chosen.items()} | {"sweep": {}}
        )
        found[label_of(parameters)] = Cell(parameters, resolve_paths(varied, config.folder))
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

    def amend(self, config: Config, folder: RunFolder) -> None:
        """What the cells' study adds to a finished run."""
        study_of(self.grid[0].config).amend(self.grid[0].config, folder)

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
        details = [
            Section(title=label, text=[each.verdict, *each.cautions], tables=_headlines(each))
            for label, each in found.items()
        ]
        whole = Findings(
            title=next(iter(found.values())).title,
            verdict=tally([each.answer for each in found.values()], "cells"),
        )
        if len(compared) == len(labs):
            whole = assess(lab, [(cell.parameters, labs[cell.label]) for cell in self.grid])
        rows = [[label, each.answer] for label, each in found.items()]
        grid = Section(
            title="The grid",
            tables=[
                Table(
                    name="Each cell's answer", columns=["cell", "answer"], rows=rows, headline=True
                )
            ],
        )
        shared = [
            c
            for c in next(iter(found.values())).cautions
            if all(c in each.cautions for each in found.values())
        ]
        points = [*whole.points, *_warnings(found)]
        return Findings(
            title=whole.title,
            verdict=whole.answer,
            points=points,
            cautions=shared,
            sections=[*whole.sections, grid, *details],
        )


def _warnings(found: dict[str, Findings]) -> Iterator[Point]:
    """The gate, and whatever went badly, over all cells."""
    points = [(cell, point) for cell, each in found.items() for point in each.points if point.tone]
    for label in dict.fromkeys(point.label for _, point in points):
        worst = [
            (cell, point) for cell, point in points if point.label == label and point.tone != "good"
        ]
        if not worst:
            yield Point(label=label, text=f"{label} is passed in every cell.", tone="good")
        else:
            cell, point = worst[0]
            others = f" The same goes wrong in {len(worst) - 1} more of the {len(found)} cells." * (
                len(worst) > 1
            )
            yield Point(label=label, text=f"With {cell}: {point.text}{others}", tone=point.tone)


def _shown(value: Any, number: int) -> str:
    """A secret, or an object that might print one, goes by its place in the list."""
    return str(value) if is_plain_data(value) else f"#{number}"


def _headlines(findings: Findings) -> list[Table]:
    return [table.model_copy(update={"headline": False}) for table in findings.headline_tables]
