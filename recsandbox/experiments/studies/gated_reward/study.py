"""Does a model keep to the bottom lines better under a gated reward than under a linear one?"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt

from recsandbox.environments.rewards.gated import Stack, gated, linear
from recsandbox.experiments.config.schema import Config
from recsandbox.experiments.evaluation.estimates import Estimate, corrected, pooled
from recsandbox.experiments.report import charts, verdict
from recsandbox.experiments.results.estimate_table import EstimateTable
from recsandbox.experiments.results.findings import Findings, Point, Section, Table
from recsandbox.experiments.results.formatting import format_estimate, format_float
from recsandbox.experiments.simulation.context import Lab
from recsandbox.experiments.studies.base import Study
from recsandbox.experiments.studies.gated_reward import judges
from recsandbox.experiments.studies.gated_reward.judges import JudgeSpec
from recsandbox.experiments.studies.gated_reward.task import Task
from recsandbox.llm.local.model import LocalModel
from recsandbox.support import draws
from recsandbox.support.errors import ConfigError

REWARDS = {"gated": gated, "linear": linear}
START, RULE = "before GRPO", "a filter"
LESSONS_SHARE, MOST_LESSONS = 0.3, 200
"""The share of the time, and the most steps, in which the model is taught the form of an answer."""
SAMPLES = 4
ONE_SEED = "One model was trained under each reward. To cover the luck of training, raise gated-reward.seeds."
TOO_SHORT = (
    "Most answers were out of form when GRPO began. Raise train.minutes, or take a larger model."
)
TEXT = (
    "Each person rules out their second favourite genre, so that "
    "what is relevant is often not allowed. The model "
    "reads the evidence, and writes titles with a claim about "
    "each. It is first taught that form on random picks. "
    "It can then invent an item, make a false claim, break the "
    "request, or name too few or too many. The filter is "
    "no model: it takes the best evidence that is allowed."
)


class GatedReward(Study):
    """`train.model` writes answers from the first recommender's best items, and learns by GRPO
    under each reward."""

    follows_timeline = False

    seeds: Annotated[int, Field(ge=1, le=100)] = 1
    """Models trained under each reward. They share `train.minutes`."""
    steps: PositiveInt | None = None
    """GRPO steps for each, in place of a share of the time."""
    blocklist: list[Any] = []
    """Ids of items that must never be shown."""
    judges: list[JudgeSpec] = []
    """Further judges."""
    labels: Path | None = None
    """A JSON Lines file of labelled cases to score the judges against."""

    def inputs(self) -> list[Path]:
        """The labelled cases, if any."""
        return [self.labels] if self.labels else []

    def users_code(self, config: Config) -> list[Any]:
        """The user's own judges."""
        return [spec.function(config) for spec in self.judges if spec.use]

    def conduct(self, lab: Lab) -> Findings:
        """Train models under both rewards, and score their answers to other users."""
        if lab.resources.dry_run:
            raise ConfigError(
                "This study's calls depend on its training, so they "
                "cannot be estimated. Cap them by llm.max_tokens."
            )
        base, stack = (
            LocalModel(lab.config.train.model),
            Stack(lab.split.train, self.blocklist, [spec.build(lab) for spec in self.judges]),
        )
        sections = [_agreement(lab, stack, lab.config.path(self.labels))] if self.labels else []
        task = Task(lab, stack)
        order = draws.generator(lab.config.seed, "requests").permutation(len(task.users))
        unseen, learn = np.split(order, [min(lab.config.train.questions, len(order) // 2)])
        answers = {RULE: [[task.by_rule(request) for request in unseen]]}
        for name, models in self._trained(lab, base, task, learn).items():
            with lab.stage(f"Answering, {name}"):
                prompts = [task.prompt(request) for request in unseen]
                answers[name] = [
                    LocalModel(model).lines(prompts, task.most_tokens, lab.config.seed)
                    for model in models
                ]
        sheet = EstimateTable("reward", "measure")
        for name in (*REWARDS, START, RULE):
            found = pooled([_measures(lab, task, unseen, each) for each in answers[name]])
            sheet.update({(name, measure): each for measure, each in found.items()})
        plots = [
            charts.dots(m, "", {name: sheet[name, m] for name in answers})
            for m in ("violations", "utility")
        ]
        gains = corrected(
            {
                (f"{name} − {START}", f"{name} reward"): sheet[name, f"{name} reward"]
                - sheet[START, f"{name} reward"]
                for name in REWARDS
            }
        )
        gaps = corrected(
            {
                ("gated − linear", m): sheet["gated", m] - sheet["linear", m]
                for m in ("violations", "utility")
            }
        )
        sheet.update([*gaps.items(), *gains.items()])
        lab.tables["rewards"] = sheet.frame()
        lab.tables["answers"] = pd.DataFrame(
            {"request": prompts} | {name: each[0] for name, each in answers.items()}
        )
        risk, gain = (format_estimate(each, signed=True) for each in gaps.values())
        learned = verdict.listed(
            [f"the {key[1]} by {format_estimate(each, signed=True)}" for key, each in gains.items()]
        )
        samples = lab.tables["answers"].head(SAMPLES)
        tables = [
            sheet.table(
                "Rewards",
                "Violations are the share of answers that break any bottom line. Each one's share follows.",
                headline=True,
            ),
            Table(name="Some answers", columns=list(samples), rows=samples.to_numpy().tolist()),
        ]
        return Findings(
            title="Gated or linear reward?",
            verdict=_answer(*(each.sign for each in gaps.values())),
            points=[
                Point(
                    label="How much",
                    text=(
                        "Against the linear reward, the gate changes "
                        f"violations by {risk} and utility by {gain}."
                    ),
                ),
                Point(
                    label="Learning",
                    text=f"On {len(unseen):,} new requests to {base.label}, GRPO changes {learned}.",
                ),
            ],
            cautions=[
                *[ONE_SEED] * (self.seeds == 1),
                *[TOO_SHORT] * (sheet[START, "format"].value > 0.5),
            ],
            sections=[
                Section(title="Rewards", text=[TEXT], tables=tables, charts=plots),
                *sections,
            ],
        )

    def _trained(
        self, lab: Lab, base: LocalModel, task: Task, learn: np.ndarray
    ) -> dict[str, list[str]]:
        """The folders of the model that knows the form, and of those that GRPO made of it under each reward."""
        from recsandbox.llm.local import tuning  # slow to import

        settings, start = lab.config.train, lab.work_folder(START)
        with lab.stage(f"Teaching {base.label} the form of an answer"):
            budget = tuning.Budget(
                60 * settings.minutes * LESSONS_SHARE, settings.steps, MOST_LESSONS
            )
            tuning.fine_tune(base, partial(task.lessons, learn), budget, start, lab.config.seed)
        seconds = 60 * settings.minutes * (1 - LESSONS_SHARE) / len(REWARDS) / self.seeds
        budget, found = tuning.Budget(seconds, self.steps or settings.steps), {START: [str(start)]}
        prompts = [task.prompt(request) for request in learn]
        for (name, combine), seed in product(REWARDS.items(), range(self.seeds)):
            folder, reward = (
                lab.work_folder(f"{name} {seed}"),
                partial(_reward, task, learn, combine),
            )
            with lab.stage(f"Training under the {name} reward"):
                tuning.reinforce(
                    LocalModel(str(start)),
                    prompts,
                    reward,
                    task.most_tokens,
                    budget,
                    folder,
                    lab.config.seed + 10**6 * seed,
                )
            found.setdefault(name, []).append(str(folder))
        return found


def _reward(
    task: Task,
    requests: np.ndarray,
    combine: Callable[..., np.ndarray],
    numbers: Sequence[int],
    answers: Sequence[str],
) -> list[float]:
    return combine(
        *task.stack.judge(task.cases(requests[list(numbers)].tolist(), answers))
    ).tolist()


def _measures(
    lab: Lab, task: Task, requests: np.ndarray, answers: Sequence[str]
) -> dict[str, Estimate]:
    bottom_lines, utility = task.stack.judge(task.cases(requests.tolist(), answers))
    names = [judge.name for judge in task.stack.judges if judge.bottom_line]
    values = {"violations": (bottom_lines < 0.5).any(axis=1), "utility": utility}
    values |= {
        f"{name} reward": combine(bottom_lines, utility) for name, combine in REWARDS.items()
    }
    values |= dict(zip(names, (bottom_lines < 0.5).T, strict=True))
    return {name: lab.mean(each, task.users[requests]) for name, each in values.items()}


def _answer(violations: int, utility: int) -> str:
    """From the sign of what the gate does to each."""
    if violations:
        return f"The {'gated' if violations < 0 else 'linear'} reward breaks fewer bottom lines."
    if utility:
        return (
            f"The {'gated' if utility > 0 else 'linear'} reward gets more "
            "utility, with no clear difference in violations."
        )
    return "Neither is clearly better."


def _agreement(lab: Lab, stack: Stack, labels: Path) -> Section:
    table = lab.tables["judges"] = judges.agreement(stack, labels)
    rows = [
        [row.judge, str(row.cases), format_float(row.accuracy), format_float(row.auc)]
        for row in table.itertuples()
    ]
    return Section(
        title="Judges",
        tables=[
            Table(name="Judges against the labels", columns=list(table), rows=rows, headline=True)
        ],
    )
