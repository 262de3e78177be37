"""Tuning a local model's LoRA adapter with TRL's trainers, within a budget and across stops."""

import json
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from math import inf
from pathlib import Path
from typing import Any

import numpy as np
import torch
from datasets import Dataset, IterableDataset
from peft import LoraConfig, PeftModel, get_peft_model
from transformers import PrinterCallback, TrainerCallback
from trl import GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer

from recsandbox.llm.local.model import LocalModel
from recsandbox.support import progress
from recsandbox.support.storage import replacing, write_text

RANK, WARM_UP, SECONDS_BETWEEN_SAVES = 16, 5, 30
EXAMPLES = GROUP = 8
"""A step on a CPU has so many examples, or so many answers to one request. On a GPU it has four times that."""
WEIGHTS, PROGRESS = "adapter_model.safetensors", "progress.json"
Example = Sequence[str]
"""Pieces of text, by turns one that the model is given and one that it is taught to write."""


@dataclass
class Budget:
    """How long to train: for exactly these `steps` if they are given, and otherwise for these `seconds`."""

    seconds: float
    steps: int | None = None
    most_steps: float = inf
    """Time that would take more is not used, since few examples are soon learned by heart."""

    def used(self, seconds: float, steps: int) -> float:
        """The share that so much training takes."""
        return (
            steps / self.steps
            if self.steps
            else max(seconds / self.seconds, steps / self.most_steps)
        )


def examples_a_step(model: LocalModel) -> int:
    """How many examples one step of `fine_tune` takes."""
    return EXAMPLES * (1 + 3 * model.on_gpu)


def fine_tune(
    model: LocalModel,
    examples: Callable[[np.random.Generator], Iterator[Example]],
    budget: Budget,
    folder: Path,
    seed: int,
) -> "Checkpoint":
    """Teach a model an endless stream of `examples`. The adapter is kept in `folder`, and goes on
    from there."""
    checkpoint, size = Checkpoint(folder, budget, 1e-3), examples_a_step(model)

    def rows() -> Iterator[dict[str, list[int]]]:
        rng = np.random.default_rng([seed, checkpoint.steps])
        stream = examples(rng)
        while True:  # like lengths share a batch, so that little is padding
            some = sorted(
                (model.tokens(each) for each in islice(stream, 16 * size)),
                key=lambda pieces: len(pieces[0]),
            )
            for start in rng.permutation(16) * size:
                for pieces in some[start : start + size]:
                    labels = [ids if at % 2 else [-100] * len(ids) for at, ids in enumerate(pieces)]
                    yield {"input_ids": sum(pieces, []), "labels": sum(labels, [])}

    if not checkpoint.is_done:
        how = SFTConfig(
            **_arguments(model, checkpoint, seed), per_device_train_batch_size=size,
            dataset_kwargs={"skip_prepare_dataset": True},
        )  # fmt: skip
        data = IterableDataset.from_generator(_Unhashed(rows))
        checkpoint.run(
            SFTTrainer(
                checkpoint.network(model, seed),
                how,
                train_dataset=data,
                processing_class=model.tokenizer,
            )
        )
    return checkpoint


def reinforce(
    model: LocalModel,
    prompts: Sequence[str],
    reward: Callable[[Sequence[int], Sequence[str]], Sequence[float]],
    most_tokens: int,
    budget: Budget,
    folder: Path,
    seed: int,
) -> "Checkpoint":
    """Train by GRPO to finish the `prompts`' lines. `reward` scores lines, given their prompts' numbers."""
    checkpoint = Checkpoint(folder, budget, 3e-4)

    def rewards(completions: list[str], number: list[int], **_: Any) -> list[float | None]:
        return list(reward(number, [text.partition("\n")[0].strip() for text in completions]))

    if not checkpoint.is_done:
        how = GRPOConfig(
            **_arguments(model, checkpoint, seed + checkpoint.steps),
            per_device_train_batch_size=examples_a_step(model), num_generations=GROUP,
            max_completion_length=most_tokens, generation_kwargs={"eos_token_id": model.line_ends},
        )  # fmt: skip
        data = Dataset.from_dict({"prompt": prompts, "number": range(len(prompts))})
        checkpoint.run(
            GRPOTrainer(
                checkpoint.network(model, seed),
                rewards,
                how,
                data,
                processing_class=model.tokenizer,
            )
        )
    return checkpoint


class Checkpoint(TrainerCallback):
    """The adapter in a `folder`, and how much of its `budget` it has had.

    The trainers' own checkpoints are pickles, so a resume goes on from the weights alone.
    """

    def __init__(self, folder: Path, budget: Budget, rate: float) -> None:
        self.folder, self.budget, self.rate = folder, budget, rate
        so_far = (
            json.loads((folder / PROGRESS).read_bytes()) if (folder / PROGRESS).is_file() else {}
        )
        self.steps, self.seconds = so_far.get("steps", 0), so_far.get("seconds", 0.0)
        self._began, self._saved = 0.0, self.seconds

    @property
    def is_done(self) -> bool:
        """Whether the budget is used up."""
        return self.budget.used(self.seconds, self.steps) >= 1

    def network(self, model: LocalModel, seed: int) -> Any:
        """The model's base with the adapter to train: this folder's, or else the model's own, or a new one."""
        base = LocalModel(model.base).load()
        if start := self.folder if self.steps else model.is_tuned and model.name:
            return PeftModel.from_pretrained(base, start, is_trainable=True)
        torch.manual_seed(seed)
        # On a CPU only the upper layers learn, which halves the backward pass.
        lower = "|".join(map(str, range(base.config.get_text_config().num_hidden_layers // 2)))
        frozen = None if model.on_gpu or not lower else rf".*\.({lower})\..*"
        lora = LoraConfig(
            task_type="CAUSAL_LM",
            r=RANK,
            lora_alpha=RANK,
            target_modules="all-linear",
            exclude_modules=frozen,
        )
        return get_peft_model(base, lora)

    def run(self, trainer: Any) -> None:
        """Let a trainer use up the budget."""
        trainer.remove_callback(PrinterCallback)
        trainer.add_callback(self)
        trainer.train()
        shutil.rmtree(trainer.args.output_dir, ignore_errors=True)

    def on_step_begin(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        """Set a learning rate that falls to zero with the budget, since the number of steps is not known."""
        self._began = time.perf_counter()
        share = min((state.global_step + 1) / WARM_UP, 1) * (
            1 - self.budget.used(self.seconds, self.steps)
        )
        for group in parts["optimizer"].param_groups:
            group["lr"] = self.rate * share

    def on_step_end(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        """Count the step, save now and then, and stop when the budget is used up."""
        self.steps, self.seconds = self.steps + 1, self.seconds + time.perf_counter() - self._began
        progress.report(
            min(round(100 * self.budget.used(self.seconds, self.steps)), 100), 100, "per cent"
        )
        control.should_training_stop = self.is_done
        if self.is_done or self.seconds - self._saved > SECONDS_BETWEEN_SAVES:
            self._save(parts["model"], Path(args.output_dir))

    def _save(self, network: Any, scratch: Path) -> None:
        network.save_pretrained(scratch, save_embedding_layers=False)
        for name in ("adapter_config.json", WEIGHTS):
            with replacing(self.folder / name) as whole:
                shutil.move(scratch / name, whole)
        write_text(
            self.folder / PROGRESS, json.dumps({"steps": self.steps, "seconds": self.seconds})
        )
        self._saved = self.seconds


class _Unhashed:
    """A generator that `datasets` need not pickle to name it, which would copy all that it reads."""

    def __init__(self, rows: Callable[[], Iterator[Any]]) -> None:
        self.rows = rows

    def __call__(self) -> Iterator[Any]:
        return self.rows()

    def __reduce__(self) -> tuple[Any, ...]:
        return str, ("examples",)

    def __deepcopy__(self, _: object) -> "_Unhashed":
        return self


def _arguments(model: LocalModel, checkpoint: Checkpoint, seed: int) -> dict[str, Any]:
    return {
        "output_dir": str(checkpoint.folder / ".trainer"), "seed": seed, "max_steps": 10**7,
        "lr_scheduler_type": "constant", "bf16": model.on_gpu and torch.cuda.is_bf16_supported(),
        "use_cpu": not model.on_gpu, "activation_checkpointing": model.on_gpu,
        "save_strategy": "no", "logging_strategy": "no", "report_to": "none", "disable_tqdm": True,
    }  # fmt: skip
