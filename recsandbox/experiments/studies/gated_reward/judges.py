"""A config's own judges, and how well any judge agrees with a file of labelled cases."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import PositiveFloat, TypeAdapter, model_validator
from sklearn.metrics import roc_auc_score

from recsandbox.data.log import Log
from recsandbox.data.readers.tabular import read_text
from recsandbox.environments.rewards import gated
from recsandbox.environments.rewards.gated import Case, Judge, Stack
from recsandbox.experiments.config.schema import Config
from recsandbox.experiments.simulation.context import Lab
from recsandbox.llm.client import Client
from recsandbox.llm.prompts import Prompts
from recsandbox.llm.request import Question
from recsandbox.llm.schemas import chances_of, yes_or_no_reply
from recsandbox.support import plugins
from recsandbox.support.errors import DataError, LLMError, one_line, suggest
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
        """The function that `use` names."""
        return plugins.find(plugins.resolve_path(self.use, config.path(Path())), "judges", {})

    def build(self, lab: Lab) -> Judge:
        """The judge that this entry describes."""
        if self.ask:
            score = asking(self.ask, lab.llm(), lab.split.train)
        else:
            score = gated.each(self.function(lab.config))
        return Judge(self.name, score, self.bottom_line, self.weight)


def asking(question: str, client: Client, log: Log) -> Callable[[Sequence[Case]], Sequence[float]]:
    """A judge whose score is an LLM's probability of "yes"."""

    prompts, table = Prompts(client.settings.prompts), log.catalogue.table
    named = dict(
        zip(
            log.item_ids.tolist(),
            table["title"].str[:80] + "; " + table["genres"].str[:60],
            strict=True,
        )
    )

    def in_words(case: Case) -> dict[str, Any]:
        lists = {
            key: [named.get(item, str(item)) for item in getattr(case, key)[-20:]]
            for key in ("items", "history", "evidence")
        }
        claims = [(named.get(item, str(item)), genre) for item, genre in case.claims]
        return asdict(replace(case, relevance=(), claims=claims)) | lists

    def score(cases: Sequence[Case]) -> Sequence[float]:
        parts = (prompts.render("judge", question=question, case=in_words(case)) for case in cases)
        replies = client.ask(
            Question("judge", *part, yes_or_no_reply(1), logprobs=client.settings.logprobs)
            for part in parts
        )
        if None in replies:
            client.forget_failures()
            raise LLMError(f"The judge '{question}' got no valid reply. {client.advice}")
        return [chances_of(reply)[0] for reply in replies]

    return score


def agreement(stack: Stack, path: Path) -> pd.DataFrame:
    """Each judge's accuracy and AUC against a JSON Lines file of cases, whose `labels` are 1 (good) or 0."""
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
