"""Does tuning a language model on the log make it a better user?"""

import json
import shutil
from functools import partial
from pathlib import Path

from recsandbox.agents.language.examples import examples
from recsandbox.agents.language.prompts import UserPrompts
from recsandbox.agents.language.user_model import UserModel
from recsandbox.experiments.evaluation.estimates import Estimate
from recsandbox.experiments.report import charts, verdict
from recsandbox.experiments.results.estimate_table import EstimateTable
from recsandbox.experiments.results.findings import Findings, Point, Section
from recsandbox.experiments.results.formatting import format_estimate
from recsandbox.experiments.results.schema import METRICS
from recsandbox.experiments.simulation.context import Lab
from recsandbox.experiments.studies.base import Study
from recsandbox.experiments.studies.train.exam import Exam
from recsandbox.llm.local.model import LocalModel
from recsandbox.llm.settings import ADAPTER, TRAINED_ON
from recsandbox.memory import embeddings
from recsandbox.support.errors import ConfigError
from recsandbox.support.storage import write_text

CAPTION = (
    "auc is against distractors drawn evenly, or on an impression "
    "log against real skips, and auc_popular against "
    "ones drawn by popularity. auc_titles_alone leaves an item's popularity and mean rating out of the prompt. "
    "critique_gain is how much commoner the genre that a critique "
    "asks for is in the user's test items than in the list."
)


class Train(Study):
    """Tunes `train.model` to score, rate and critique as the log's users do. `recsandbox train` runs it."""

    follows_timeline = False

    def conduct(self, lab: Lab) -> Findings:
        """Measure the model, tune it on what agents may know, and measure it again."""
        settings, base = lab.config.train, LocalModel(lab.config.train.model)
        from recsandbox.llm.local import tuning  # slow to import

        if lab.cell:
            raise ConfigError(
                "A run of train keeps one model, so it cannot be swept. Give each its own --out."
            )
        prompts = UserPrompts(
            lab.mind, embeddings.of(lab.mind.knowledge.log, lab.config.agents.embeddings)
        )
        exam, before = Exam(lab, settings.questions), UserModel(base, prompts)
        with lab.stage("Measuring the baselines"):
            found = {"popularity": exam.of_popularity(), "fitted": exam.of_fitted(before.shifts)}
        with lab.stage(f"Measuring {base.label}"):
            found["before"] = exam.of_model(before)
        with lab.stage(f"Training {base.label}"):
            budget, folder = (
                tuning.Budget(60 * settings.minutes, settings.steps),
                lab.work_folder("user"),
            )
            done = tuning.fine_tune(
                base, partial(examples, prompts), budget, folder, lab.config.seed
            )
        kept = shutil.copytree(
            folder, lab.simulator.folder.path.resolve() / ADAPTER, dirs_exist_ok=True
        )
        write_text(Path(kept) / TRAINED_ON, json.dumps(lab.mind.knowledge.log.digest))
        with lab.stage("Measuring the tuned model"):
            found["after"] = exam.of_model(
                UserModel(LocalModel(str(kept)), prompts), also_without_figures=True
            )
        sheet = EstimateTable("condition", "metric")
        sheet.update(
            {
                (name, metric): score
                for name in ("before", "after", "popularity", "fitted")
                for metric, score in found[name].items()
            }
        )
        lab.tables["metrics"] = sheet.frame().assign(recommender=base.label)[METRICS]
        areas = {name: each["auc"] for name, each in found.items()}
        table = sheet.table("Held-out quality", CAPTION, headline=True)
        return Findings(
            title="Does tuning make the model a better user?",
            subtitle=(
                f"{base.label}, tuned for {done.steps:,} steps in {done.seconds / 60:.1f} "
                f"minutes, and measured on {len(exam.users):,} users"
            ),
            verdict=(
                f"{verdict.ANSWERS[(areas['after'] - areas['before']).sign]}: "
                "its AUC at telling a user's items from "
                f"others goes from {areas['before'].value:.2f} to {areas['after'].value:.2f}."
            ),
            points=[
                Point(
                    label="Baselines",
                    text=" ".join(
                        _beside(areas["after"], areas[n], who)
                        for n, who in (
                            ("popularity", "Popularity alone"),
                            ("fitted", "The fitted brain"),
                        )
                    ),
                ),
                Point(
                    label="To use it",
                    text=(
                        "Name this folder in llm.model, set agents.brain to llm, and "
                        "keep the data, the seed and the other llm settings."
                    ),
                ),
            ],
            sections=[
                Section(
                    title="Held-out quality", tables=[table], charts=[charts.dots("AUC", "", areas)]
                )
            ],
        )


def _beside(ours: Estimate, theirs: Estimate, who: str) -> str:
    return (
        f"{who} has {theirs.value:.2f}, and the tuned model is "
        f"{format_estimate(ours - theirs, signed=True)} from that."
    )
