"""What a config would cost, from a dry run of its real prompts on a few agents."""

import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from recsandbox.experiments.config.schema import Config
from recsandbox.experiments.results.run_folder import RunFolder
from recsandbox.experiments.simulation.context import Lab
from recsandbox.experiments.simulation.resources import RunResources
from recsandbox.experiments.simulation.simulator import Simulator
from recsandbox.experiments.studies import findings_of, study_of, sweep
from recsandbox.llm.dry_run import DryRunClient
from recsandbox.support import progress
from recsandbox.support.errors import ConfigError
from recsandbox.support.storage import digest

SAMPLED_AGENTS = 50
CASES = {"typical": 0.23, "nobody leaves": 0.0}
"""The chance of leaving after a page. The first gives Agent4Rec's 3.2 pages of 5."""


def estimate(config: Config) -> pd.DataFrame:
    """Calls, tokens and cost in each case, if nothing is cached. No call is made."""
    resources = RunResources(config.varied({"execution.ray": None}))
    grid = [
        cell
        for cell in sweep.cells(config)
        if cell.config.llm.model is not None and not cell.config.llm.is_local
    ]
    rows = []
    for case, leave_chance in CASES.items():
        with progress.stage(f"Dry run: {case}"):
            calls = [row for cell in grid for row in _dry_run(resources, cell, leave_chance)]
        if not calls:
            raise ConfigError(
                "This config calls no chat model, so it costs nothing. Set agents.brain and llm.model."
            )
        # Cells with the same model and users share their personas, so the largest pays for all.
        totals = pd.DataFrame(calls).groupby("shared").max().sum(min_count=1).dropna()
        rows.append(
            {"case": case}
            | {name: round(total, 2 if name == "cost" else None) for name, total in totals.items()}
        )
    return pd.DataFrame(rows)


def _dry_run(
    resources: RunResources, cell: sweep.Cell, leave_chance: float
) -> Iterator[dict[str, Any]]:
    """A row for each kind of call in one cell, scaled up to its own agents and priced at its own rates."""
    llm, whole = cell.config.llm, resources.population(cell.config)
    config = cell.config.varied({"agents.count": min(whole.count, SAMPLED_AGENTS)})
    dry_run = DryRunClient(llm, leave_chance)
    with tempfile.TemporaryDirectory() as scratch, closing(dry_run):
        lab = Lab(
            config,
            Simulator(resources.answered_by(dry_run), RunFolder(Path(scratch))),
            cell=cell.label,
        )
        findings_of(study_of(config), lab)
    for kind, counts in dry_run.counts.items():
        if kind == "persona":
            scale = len(whole.users) / len(lab.population.users)
            shared = digest(
                dry_run.model_key, lab.mind.knowledge.log.digest, llm.prompts, llm.mask_titles
            )
        else:
            scale, shared = whole.count / lab.population.count, f"{lab.cell} {kind}"
        row = {name: scale * count for name, count in counts.items()}
        cost = (
            llm.prices.cost(row["input_tokens"], row["output_tokens"])
            if llm.prices
            else float("nan")
        )
        yield row | {"cost": cost, "shared": shared}
