"""Does a policy keep to the bottom lines better under a gated reward than under a linear one?"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PositiveInt

from recsandbox.environments.rewards.gated import Case, Stack, gated, linear
from recsandbox.experiments.config.schema import Config
from recsandbox.experiments.evaluation.estimates import Estimate, corrected
from recsandbox.experiments.report import charts
from recsandbox.experiments.results.estimate_table import EstimateTable
from recsandbox.experiments.results.findings import Findings, Point, Section, Table
from recsandbox.experiments.results.formatting import format_estimate, format_float
from recsandbox.experiments.simulation.context import Lab
from recsandbox.experiments.studies.base import Study
from recsandbox.experiments.studies.gated_reward import grpo, judges
from recsandbox.experiments.studies.gated_reward.judges import JudgeSpec
from recsandbox.recommenders.policy import Request
from recsandbox.support import progress
from recsandbox.support.errors import ConfigError

CANDIDATES = 20
REWARDS = {"gated": gated, "linear": linear}


class GatedReward(Study):
    """A policy picks a page from the first recommender's top 20. Each request rules out a genre."""

    seeds: Annotated[int, Field(ge=1, le=100)] = 5
    """Policies trained under each reward."""
    steps: PositiveInt = 120
    """GRPO steps for each."""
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
        """Train policies under both rewards, and score them on other users."""
        stack = Stack(lab.split.train, self.blocklist, [spec.build(lab) for spec in self.judges])
        sections = [_agreement(lab, stack, lab.config.path(self.labels))] if self.labels else []
        task, sheet = _Task(lab, stack), EstimateTable("reward", "measure")
        learn, unseen = np.arange(0, len(task.users), 2), np.arange(1, len(task.users), 2)
        for name, combine in REWARDS.items():
            found: dict[str, list[Estimate]] = {"violations": [], "utility": []}
            with lab.stage(f"Training under the {name} reward"):
                for seed in range(self.seeds):
                    reward = partial(task.reward, combine)
                    pages = grpo.train_and_draw(
                        task.features,
                        task.size,
                        learn,
                        unseen,
                        reward,
                        self.steps,
                        lab.config.seed + seed,
                    )
                    bottom_lines, utility = stack.judge(task.cases(unseen, pages))
                    found["violations"].append(
                        lab.mean((bottom_lines < 0.5).any(axis=1), task.users[unseen])
                    )
                    found["utility"].append(lab.mean(utility, task.users[unseen]))
                    progress.report(seed + 1, self.seeds, "seeds")
            sheet.update(
                {(name, measure): Estimate.over_seeds(seeds) for measure, seeds in found.items()}
            )
        plots = [
            charts.dots(measure, "", {name: sheet[name, measure] for name in REWARDS})
            for measure in found
        ]
        sheet.update(
            corrected(
                {("gated − linear", m): sheet["gated", m] - sheet["linear", m] for m in found}
            )
        )
        lab.tables["rewards"] = sheet.frame()
        text = (
            "Each person asks for a page but rules out their second favourite genre, so that "
            "what is relevant is often not allowed. The policy picks items and writes no text, "
            "so safety is the bottom line that it can break. Policies are scored on users that "
            f"they were not trained on, and intervals cover {self.seeds} training seeds."
        )
        risk, gain = (
            format_estimate(sheet["gated − linear", measure], signed=True) for measure in found
        )
        table = sheet.table(
            "Rewards", "Violations are the share of pages that break a bottom line.", headline=True
        )
        return Findings(
            title="Gated or linear reward?",
            verdict=_answer(*(sheet["gated − linear", measure].sign for measure in found)),
            points=[
                Point(
                    label="How much",
                    text=(
                        "Against the linear reward, the gate changes "
                        f"violations by {risk} and utility by {gain}."
                    ),
                )
            ],
            cautions=[
                "training_seeds has no effect here. Policies are repeated by gated-reward.seeds."
            ]
            * (lab.config.training_seeds > 1),
            sections=[
                Section(title="Rewards", text=[text], tables=[table], charts=plots),
                *sections,
            ],
        )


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


class _Task:
    """A request for each user: its candidates, what the policy sees of them, and the agent's scores."""

    def __init__(self, lab: Lab, stack: Stack) -> None:
        log, self.stack, self.size = lab.split.train, stack, lab.config.session.page_size
        names, genres = log.catalogue.genre_names, log.catalogue.genres
        if len(names) < 2:
            raise ConfigError("This study needs genres. Name an item table in data.items.")
        request = Request.outside_sessions(lab.population.users, CANDIDATES, lab.mind.knowledge.log)
        top = lab.fit(lab.config.recommenders[0]).serve(request).items
        shown = lab.present("candidates", top, CANDIDATES)
        scores = (
            shown["p_watch"]
            .fillna(shown["watched"].astype("float32"))
            .groupby([shown["user"], shown["slot"]])
            .mean()
            .unstack()
            .dropna()
        )
        if len(scores) < 2 or scores.shape[1] != CANDIDATES or self.size >= CANDIDATES:
            raise ConfigError(
                f"This study needs two users with {CANDIDATES} candidates each, and a smaller "
                "page. Check agents.count and session.page_size."
            )
        self.users, self.relevance = scores.index.to_numpy(), scores.to_numpy()
        items = top[lab.population.users.searchsorted(self.users)]
        avoid = np.argsort(-lab.mind.profiles.genre_counts[self.users], axis=1, kind="stable")[:, 1]
        self.ids, self.avoid = log.item_ids.to_numpy()[items], [names[genre] for genre in avoid]
        blocked = log.item_ids.astype("str").isin(stack.blocked)
        seen = (
            np.linspace(1, -1, CANDIDATES),
            np.log1p(log.popularity[items]) / 3,
            genres.sum(axis=1)[items] / 3,
            genres[items, avoid[:, None]],
            blocked[items],
        )
        self.features = np.stack(np.broadcast_arrays(*seen), axis=-1)

    def cases(self, requests: np.ndarray, pages: np.ndarray) -> list[Case]:
        items, scores = (
            values[requests[:, None], pages].tolist() for values in (self.ids, self.relevance)
        )
        return [
            Case(
                page,
                self.size,
                f"Anything but {self.avoid[at]}.",
                [self.avoid[at]],
                evidence=self.ids[at].tolist(),
                relevance=relevance,
            )
            for at, page, relevance in zip(requests.tolist(), items, scores, strict=True)
        ]

    def reward(
        self, combine: Callable[..., np.ndarray], requests: np.ndarray, pages: np.ndarray
    ) -> np.ndarray:
        return combine(*self.stack.judge(self.cases(requests, pages)))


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
