"""One attempt at one call, through LangChain."""

import json
import math
import threading
from typing import Any

from recsandbox.llm import providers
from recsandbox.llm.errors import status_of
from recsandbox.llm.request import Question, schema_text
from recsandbox.llm.response import Response
from recsandbox.llm.settings import LLMSettings
from recsandbox.support import progress


class Chat:
    """One model, asked for structured replies."""

    def __init__(self, settings: LLMSettings) -> None:
        self.settings, self.own_limit = settings, providers.own_limit(settings)
        self._extras = frozenset({"logprobs", "max_tokens"})
        """What is sent beyond the plain request, until the server refuses it."""
        self._chains: dict[tuple[Any, ...], tuple[Any, list[str]]] = {}
        self._lock = threading.Lock()

    def longest_reply(self, question: Question) -> int:
        """The limit on the reply to a question, in tokens."""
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
        """Invoke the chain once, and return the parsed reply. `response` gets the raw one."""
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
