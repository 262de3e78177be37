"""What a config would cost, from a rehearsal of its real prompts on a few agents."""

import tempfile
from contextlib import closing
from pathlib import Path

import pandas as pd

from recsandbox.experiments import sweep
from recsandbox.experiments.config import Config
from recsandbox.experiments.folder import RunFolder
from recsandbox.experiments.lab import Lab
from recsandbox.experiments.studies import study_of
from recsandbox.llm.rehearsal import Rehearsal
from recsandbox.support import progress
from recsandbox.support.errors import ConfigError

REHEARSED_AGENTS = 50
CASES = {"typical": 0.23, "nobody leaves": 0.0}
"""The chance of leaving after a page. The first gives Agent4Rec's 3.2 pages of 5."""


def estimate(config: Config) -> pd.DataFrame:
    """Calls, tokens and cost in each case, if nothing is cached. No call is made."""
    whole = Lab(config.varied({"execution.ray": None}))
    if config.llm.model is None or not (
        whole.brain_class.uses_llm or any(s.use == "llm" for s in config.recommenders)
    ):
        raise ConfigError(
            "This config calls no model, so it costs nothing. Set agents.brain and llm.model."
        )
    rows = []
    for case, leave_chance in CASES.items():
        lab = whole.vary("origin", {"agents.count": min(whole.crowd.count, REHEARSED_AGENTS)})
        rehearsal = lab.workshop.stand_in = Rehearsal(config.llm, leave_chance)
        lab.trials = []
        with (
            tempfile.TemporaryDirectory() as scratch,
            closing(rehearsal),
            progress.stage(f"Rehearsing: {case}"),
        ):
            lab.folder = RunFolder(Path(scratch))
            for label, cell in sweep.cells(lab.config).items():
                study_of(cell).conduct(lab.cell_of(label, cell))
        per_agent = whole.crowd.count / lab.crowd.count
        per_user = len(whole.crowd.users) / len(lab.crowd.users)
        counts = pd.DataFrame(rehearsal.counts)
        totals = counts @ [per_user if kind == "persona" else per_agent for kind in counts]
        row = {"case": case, **totals.round().astype(int)}
        if config.llm.prices:
            row["cost"] = round(
                config.llm.prices.cost(row["input_tokens"], row["output_tokens"]), 2
            )
        rows.append(row)
    return pd.DataFrame(rows)
