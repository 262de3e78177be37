"""One attempt at one call, through LangChain."""

import json
import math
import re
import threading
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult

from recsandbox.llm import providers
from recsandbox.llm.budget import Tokens
from recsandbox.llm.errors import status_of
from recsandbox.llm.request import Question, schema_text
from recsandbox.llm.settings import LLMSettings
from recsandbox.support import progress

MOST_CHARACTERS_A_TOKEN = 6
"""Prose has about 4 and JSON fewer, so a server that counts more to a token is not believed."""


class Response(BaseCallbackHandler):
    """What came back of one attempt. It keeps the raw message, which the structured output drops."""

    message: Any = None
    error: BaseException | None = None

    def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        self.message = getattr(response.generations[0][0], "message", None)

    @property
    def _completion(self) -> Any:
        """OpenAI's client raises on a cut-off reply, and hands it over in the error."""
        return getattr(self.error, "completion", None)

    @property
    def text(self) -> str:
        if self._completion:
            return self._completion.choices[0].message.content or ""
        calls = getattr(self.message, "tool_calls", [])
        arguments = (
            json.dumps(call["args"], ensure_ascii=False, separators=(",", ":")) for call in calls
        )
        return str(getattr(self.message, "text", "")) + "".join(arguments)

    @property
    def reported(self) -> Tokens:
        """What the server says that the call used: zeros if it says nothing."""
        if used := getattr(self.message, "usage_metadata", None):
            return Tokens(used["input_tokens"] or 0, used["output_tokens"] or 0)
        if used := getattr(self._completion, "usage", None):
            return Tokens(used.prompt_tokens or 0, used.completion_tokens or 0)
        return Tokens(0, 0)

    def used(self, question: Question, worst: Tokens) -> tuple[Tokens, bool]:
        """What to book, and whether that is the server's word. A count that is too low is not taken."""
        (read, written), text = self.reported, self.text
        reads = read * MOST_CHARACTERS_A_TOKEN >= len(question.system + question.user)
        writes = written * MOST_CHARACTERS_A_TOKEN >= max(len(text), 1)
        unknown = max(worst.written, len(text.encode(errors="replace")))
        return Tokens(
            read if reads else worst.read, written if writes else unknown
        ), reads and writes

    @property
    def least_written(self) -> int:
        return max(self.reported.written, len(self.text) // MOST_CHARACTERS_A_TOKEN)

    @property
    def cut_off(self) -> bool:
        about = getattr(self.message, "response_metadata", {})
        why = " ".join(
            str(about.get(key))
            for key in ("finish_reason", "stop_reason", "done_reason", "incomplete_details")
        )
        return "LengthFinishReason" in type(self.error).__name__ or bool(
            re.search("length|max_(output_)?tokens", why.lower())
        )


class Chat:
    """One model, asked for structured replies."""

    def __init__(self, settings: LLMSettings) -> None:
        self.settings, self.own_limit = settings, providers.own_limit(settings)
        self._extras = frozenset({"logprobs", "max_tokens"})
        """What is sent beyond the plain request, until the server refuses it."""
        self._chains: dict[tuple[Any, ...], tuple[Any, list[str]]] = {}
        self._lock = threading.Lock()

    def longest_reply(self, question: Question) -> int:
        return self.own_limit or math.ceil(self.settings.reply_tokens * question.length)

    def chain(self, question: Question) -> tuple[Any, list[str]]:
        """What to invoke, and the extras that it sends."""
        with self._lock:
            key = question.reply, question.length, question.logprobs, self._extras
            if key not in self._chains:
                self._chains[key] = self._new_chain(question)
            return self._chains[key]

    def drop_refused(self, sent: list[str], error: BaseException) -> bool:
        """Whether the server refused one of the extras, which is then no longer sent."""
        refused = (
            {extra for extra in sent if extra in str(error)}
            if status_of(error) in (400, 403, 422)
            else set()
        )
        with self._lock:
            if "logprobs" in refused & self._extras:
                progress.console.print(
                    "The model gives no log-probabilities, so its scores are 0 or 1."
                )
            self._extras -= refused
        return bool(refused)

    def call(self, chain: Any, question: Question, response: Response) -> dict[str, Any]:
        messages = [("system", question.system), ("user", question.user)]
        reply = chain.invoke(messages, {"callbacks": [response]})
        if response.cut_off:  # LangChain's parser closes its brackets, and it might then validate
            raise ValueError("the reply was cut off")
        if question.logprobs and isinstance(reply, dict):
            about = getattr(response.message, "response_metadata", {})
            reply["chances"] = _yes_chances((about.get("logprobs") or {}).get("content") or [])
        return reply

    def _new_chain(self, question: Question) -> tuple[Any, list[str]]:
        method, limit = self.settings.method, self.longest_reply(question)
        model = providers.chat_model(self.settings, None if self.own_limit else limit)
        how: dict[str, Any] = {"method": method}
        sent = []
        if providers.kind_of(model) in (providers.OPENAI, providers.AZURE):
            how |= {} if method == "json_mode" else {"strict": True}
            if question.logprobs and "logprobs" in self._extras:
                model = model.model_copy(update={"logprobs": True, "top_logprobs": 5})
                sent.append("logprobs")
            if providers.may_ignore_limit(model) and "max_tokens" in self._extras:
                model = model.model_copy(
                    update={"extra_body": {"max_tokens": limit} | dict(model.extra_body or {})}
                )
                sent.append("max_tokens")
        schema = providers.schema_for(model, json.loads(schema_text(question.reply)), method)
        return model.with_structured_output(schema, **how), sent


def _yes_chances(tokens: list[dict[str, Any]]) -> list[float]:
    """At each "yes" or "no" that the model wrote, how likely "yes" was."""
    chances = []
    for token in tokens:
        if (written := _word(token)) in ("yes", "no"):
            mass = {"yes": 0.0, "no": 0.0}
            for rival in token.get("top_logprobs") or []:
                if _word(rival) in mass:
                    mass[_word(rival)] += math.exp(rival["logprob"])
            mass[written] = max(mass[written], math.exp(token["logprob"]), 1e-12)
            other = "no" if written == "yes" else "yes"
            mass[other] = mass[other] or (1 - mass[written]) * (
                len(token.get("top_logprobs") or []) < 2
            )
            chances.append(mass["yes"] / (mass["yes"] + mass["no"]))
    return chances


def _word(token: dict[str, Any]) -> str:
    return str(token["token"]).strip(' "\n,:[]').lower()
