"""A causal language model: the odds that it gives to some words, and the lines that it writes."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from recsandbox.llm.cache import ReplyCache
from recsandbox.llm.local import require_libraries
from recsandbox.llm.settings import ADAPTER, LOCAL, TRAINED_ON, weights_stamp
from recsandbox.support import progress
from recsandbox.support.errors import LLMError, one_line
from recsandbox.support.storage import digest, writable_cache_folder

SMALL, LARGE = (f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "1.7B"))
TOKENS_A_BATCH = 4096


class Word(str):
    """One of several answers. It stands for its last token alone, so one step gives the odds of them all."""


class LocalModel:
    """The model called `name` on the Hugging Face hub, or the one in that folder. It loads on first use.

    With no `name`, it is the one that trains well on this machine: a larger one if there is a GPU.
    """

    def __init__(self, name: str | None) -> None:
        require_libraries()
        self.on_gpu = torch.cuda.is_available()
        self.name = (name or (LARGE if self.on_gpu else SMALL)).removeprefix(LOCAL)
        if (Path(self.name) / ADAPTER).is_dir():  # a run folder of `train`
            self.name = str(Path(self.name) / ADAPTER)
        self.is_tuned = (Path(self.name) / "adapter_config.json").is_file()

    @property
    def base(self) -> str:
        """The name of the model that it was tuned from, or else its own."""
        if not self.is_tuned:
            return self.name
        return json.loads((Path(self.name) / "adapter_config.json").read_bytes())[
            "base_model_name_or_path"
        ]

    @property
    def trained_on(self) -> str | None:
        """The hash of the log that `train` tuned it on, if it did."""
        file = Path(self.name) / TRAINED_ON
        return json.loads(file.read_bytes()) if file.is_file() else None

    @property
    def label(self) -> str:
        """What reports call it."""
        return Path(self.base).name

    @cached_property
    def tokenizer(self) -> Any:
        """Its tokenizer, which pads on the left."""
        from transformers import AutoTokenizer

        tokenizer = self._loaded(
            lambda: AutoTokenizer.from_pretrained(self.base, padding_side="left")
        )
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        return tokenizer

    def load(self) -> Any:
        """A new copy of its network, with any adapter merged in."""
        from peft import PeftModel
        from transformers import AutoModelForCausalLM

        def network() -> Any:
            is_half = self.on_gpu and torch.cuda.is_bf16_supported()
            # On a GPU its default kernels are programs from the hub, which it would download and run.
            found = AutoModelForCausalLM.from_pretrained(
                self.base, dtype=torch.bfloat16 if is_half else torch.float32, use_safetensors=True,
                use_kernels=False,
            )  # fmt: skip
            return (
                PeftModel.from_pretrained(found, self.name).merge_and_unload()
                if self.is_tuned
                else found
            )

        return self._loaded(network).to("cuda" if self.on_gpu else "cpu").eval()

    @cached_property
    def network(self) -> Any:
        """The copy that answers."""
        return self.load()

    def tokens(self, pieces: Sequence[str]) -> list[list[int]]:
        """Each piece's tokens. Text that spells a special token stays text."""
        found = self.tokenizer(list(pieces), add_special_tokens=False, split_special_tokens=True)[
            "input_ids"
        ]
        return [
            ids[-1:] if isinstance(piece, Word) else ids
            for piece, ids in zip(pieces, found, strict=True)
        ]

    def odds(
        self,
        prompts: Sequence[str],
        words: Sequence[Word],
        then: Sequence[str],
        others: Sequence[Word],
    ) -> np.ndarray:
        """For each prompt, the logits of `words` as what follows it, and of `others` after it and `then`."""
        first, second, between = (sum(self.tokens(each), []) for each in (words, others, then))
        if len(set(first)) < len(first) or len(set(second)) < len(second):
            raise LLMError(
                f"The tokens of {self.label} do not tell "
                f"{', '.join([*words, *others])} apart. Choose another model."
            )

        def ask(batch: list[list[int]]) -> list[list[float]]:
            inputs = self._padded([ids + between for ids in batch])
            places = (inputs["attention_mask"].cumsum(1) - 1).clamp(min=0)
            logits = self.network(
                **inputs, position_ids=places, logits_to_keep=len(between) + 1, use_cache=False
            ).logits
            # Rounded, since the last bits depend on what else is in the batch.
            return (
                torch.cat([logits[:, 0, first], logits[:, -1, second]], 1)
                .double()
                .round(decimals=3)
                .tolist()
            )

        found = self._answers(prompts, ask, (words, then, others))
        return np.array(found).reshape(len(prompts), len(words) + len(others))

    def lines(self, prompts: Sequence[str], most_tokens: int, seed: int | None = None) -> list[str]:
        """The rest of each prompt's line: the likeliest words or, with a `seed`, a sample."""

        def ask(batch: list[list[int]]) -> list[str]:
            how = (
                {"do_sample": False}
                if seed is None
                else {"do_sample": True, "temperature": 1.0, "top_p": 0.95}
            )
            inputs = self._padded(batch)
            with torch.random.fork_rng():
                torch.manual_seed(int(digest(seed, batch)[:8], 16))
                written = self.network.generate(
                    **inputs, max_new_tokens=most_tokens, eos_token_id=self.line_ends,
                    pad_token_id=self.tokenizer.pad_token_id, **how,
                )[:, inputs["input_ids"].shape[1] :]  # fmt: skip
            return [
                text.partition("\n")[0].strip()
                for text in self.tokenizer.batch_decode(written, skip_special_tokens=True)
            ]

        return self._answers(prompts, ask, (most_tokens, seed), are_samples=seed is not None)

    @cached_property
    def line_ends(self) -> list[int]:
        """The tokens that end a line."""
        texts = self.tokenizer.batch_decode([[token] for token in range(len(self.tokenizer))])
        return [
            token
            for token, text in enumerate(texts)
            if "\n" in text or token == self.tokenizer.eos_token_id
        ]

    def _answers(
        self,
        prompts: Sequence[str],
        ask: Callable[[list[list[int]]], list[Any]],
        kind: object,
        are_samples: bool = False,
    ) -> list[Any]:
        """From the store of replies, where each goes as its batch ends, so that a stopped run loses little."""
        model = digest(self.name, weights_stamp(self.name), kind)
        keys = [digest(model, prompt, at * are_samples) for at, prompt in enumerate(prompts)]
        with closing(ReplyCache(writable_cache_folder() / "replies.sqlite")) as cache:
            found = {key: cache.get(key) for key in keys}
            new = {
                key: prompt for key, prompt in zip(keys, prompts, strict=True) if found[key] is None
            }
            asked, done = (
                dict(zip(new, self.tokens(list(new.values())) if new else [], strict=True)),
                0,
            )
            for batch in _batches(asked):
                with torch.inference_mode():
                    replies = ask([asked[key] for key in batch])
                for key, reply in zip(batch, map(json.dumps, replies), strict=True):
                    cache.put(key, reply)
                    found[key] = reply
                progress.report(done := done + len(batch), len(asked), "answers")
        return [json.loads(found[key] or "") for key in keys]

    def _padded(self, batch: list[list[int]]) -> dict[str, torch.Tensor]:
        width, device = max(map(len, batch)), self.network.device
        ids = [[self.tokenizer.pad_token_id] * (width - len(row)) + row for row in batch]
        mask = [[0] * (width - len(row)) + [1] * len(row) for row in batch]
        return {
            "input_ids": torch.tensor(ids, device=device),
            "attention_mask": torch.tensor(mask, device=device),
        }

    def _loaded(self, load: Callable[[], Any]) -> Any:
        from transformers.utils import logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            return load()
        except Exception as error:  # each library has its own
            raise LLMError(
                f"Cannot load the model '{self.name}'. Name one on the Hugging Face hub, or a folder "
                f"with its safetensors. ({one_line(error)[:160]})"
            ) from None


def _batches(tokens: dict[str, list[int]]) -> Iterator[list[str]]:
    """Keys whose rows are of like lengths, so that little is padding."""
    batch: list[str] = []
    for key in sorted(tokens, key=lambda key: len(tokens[key])):
        if batch and (len(batch) + 1) * len(tokens[key]) > TOKENS_A_BATCH:
            yield batch
            batch = []
        batch.append(key)
    yield from [batch] * bool(batch)
