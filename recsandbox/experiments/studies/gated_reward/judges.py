"""A config's own judges, and how well any judge agrees with a file of labelled cases."""

import json
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import PositiveFloat, TypeAdapter, model_validator
from sklearn.metrics import roc_auc_score

from recsandbox.data.readers.tabular import read_text
from recsandbox.environments.rewards import gated
from recsandbox.environments.rewards.gated import Case, Judge, Stack
from recsandbox.experiments.config.schema import Config
from recsandbox.experiments.simulation.context import Lab
from recsandbox.support import plugins
from recsandbox.support.errors import DataError, one_line, suggest
from recsandbox.support.settings import Settings


class JudgeSpec(Settings):
    """A judge of your own. One with a built-in's name replaces it."""

    name: str
    """What tables and label files call it."""
    use: Any = None
    """A function from a case to a score from 0 to 1, as `file.py:function`."""
    ask: str | None = None
    """Or a yes-or-no question for the config's LLM, where yes is good."""
    bottom_line: bool = False
    """Whether it gates the reward, or is one more utility."""
    weight: PositiveFloat = 1
    """Its weight among the utilities."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.use is None) == (self.ask is None):
            raise ValueError("give a judge either `use` or `ask`.")
        return self

    def function(self, config: Config) -> Any:
        return plugins.find(plugins.resolve_path(self.use, config.path(Path())), "judges", {})

    def build(self, lab: Lab) -> Judge:
        if self.ask:
            score = gated.asking(self.ask, lab.llm(), lab.split.train)
        else:
            score = gated.each(self.function(lab.config))
        return Judge(self.name, score, self.bottom_line, self.weight)


def agreement(stack: Stack, path: Path) -> pd.DataFrame:
    """Each line of the file is a case, with `labels` that say 1 (good) or 0 for some judges."""
    cases, labels = [], []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        try:
            if line.strip():
                row = json.loads(line)
                labels.append(TypeAdapter(dict[str, bool]).validate_python(row.pop("labels")))
                cases.append(TypeAdapter(Case).validate_python(row))
        except (ValueError, KeyError, AttributeError, TypeError) as error:
            raise DataError(
                f"{path.name}, line {number}: {one_line(error)}. It needs items and labels."
            ) from None
    by_name, rows = {judge.name: judge for judge in stack.judges}, []
    for name, truth in pd.DataFrame(labels).items():
        if name not in by_name:
            raise DataError(
                f"{path.name} has labels for '{name}', which is no judge. {suggest(name, by_name)}"
            )
        truth = truth.dropna().astype(bool)
        scores = np.array(by_name[name].score([cases[at] for at in truth.index]), float)
        area = roc_auc_score(truth, scores) if truth.nunique() > 1 else np.nan
        rows.append(
            {
                "judge": name,
                "cases": len(truth),
                "accuracy": ((scores >= 0.5) == truth).mean(),
                "auc": area,
            }
        )
    return pd.DataFrame(rows, columns=["judge", "cases", "accuracy", "auc"])
