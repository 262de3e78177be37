"""One attempt at one call, through LangChain."""

import json
import math
import os
import threading
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult

from recsandbox.llm.budget import Tokens
from recsandbox.llm.question import Question, schema_text
from recsandbox.llm.settings import LLMSettings
from recsandbox.support.errors import ConfigError


class Listener(BaseCallbackHandler):
    """Keeps the raw message, which the structured output drops."""

    message: Any = None

    def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        self.message = getattr(response.generations[0][0], "message", None)

    def tokens(self, error: BaseException | None = None) -> Tokens | None:
        if used := getattr(self.message, "usage_metadata", None):
            return used["input_tokens"], used["output_tokens"]
        if used := getattr(getattr(error, "completion", None), "usage", None):
            return used.prompt_tokens, used.completion_tokens
        return None


class Chat:
    def __init__(self, settings: LLMSettings) -> None:
        self.settings = settings
        self._chains: dict[tuple[Any, ...], Any] = {}
        self._lock = threading.Lock()

    def longest_reply(self, question: Question) -> int:
        return math.ceil(self.settings.reply_tokens * question.length)

    def chain(self, question: Question) -> Any:
        key = question.reply, question.length, question.logprobs
        with self._lock:
            if key not in self._chains:
                model, schema = self._model(question), json.loads(schema_text(question.reply))
                how: dict[str, Any] = {"method": self.settings.method}
                if self._is_openai and self.settings.method != "json_mode":
                    how["strict"] = True
                self._chains[key] = model.with_structured_output(schema, **how)
            return self._chains[key]

    def call(self, question: Question, listener: Listener) -> dict[str, Any]:
        messages = [("system", question.system), ("user", question.user)]
        reply = self.chain(question).invoke(messages, {"callbacks": [listener]})
        about = getattr(listener.message, "response_metadata", {})
        # LangChain's parser closes the brackets of a cut-off reply, which might then validate.
        why = {
            str(about.get(key)).lower() for key in ("finish_reason", "stop_reason", "done_reason")
        }
        if why & {"length", "max_tokens"}:
            raise ValueError("the reply was cut off; raise llm.reply_tokens")
        if question.logprobs and isinstance(reply, dict):
            reply["chances"] = _yes_chances((about.get("logprobs") or {}).get("content") or [])
        return reply

    @property
    def _is_openai(self) -> bool:
        return str(self.settings.model).startswith(("openai:", "azure_openai:"))

    def _model(self, question: Question) -> Any:
        settings = self.settings
        if not isinstance(settings.model, str):
            return settings.model
        from langchain.chat_models import init_chat_model

        longest = self.longest_reply(question)
        options: dict[str, Any] = {
            "timeout": settings.timeout,
            "max_retries": 0,
            "max_tokens": longest,
        }
        if settings.model.startswith("ollama:"):
            options = {"num_predict": longest, "client_kwargs": {"timeout": settings.timeout}}
        given = {"base_url": settings.base_url, "temperature": settings.temperature}
        options |= {name: value for name, value in given.items() if value is not None}
        if self._is_openai and settings.base_url and not os.environ.get("OPENAI_API_KEY"):
            options["api_key"] = "none"  # a local server needs none, but the client insists
        if self._is_openai and question.logprobs:
            options |= {"logprobs": True, "top_logprobs": 5}
        try:
            return init_chat_model(settings.model, **options | settings.options)
        except ImportError as error:
            raise ConfigError(f"llm.model: {error}.") from None
        except Exception as error:
            if "api" in str(error).lower() and "key" in str(error).lower():
                raise ConfigError(
                    f"llm.model: {settings.model} needs a key. Set it in the environment, as "
                    "OPENAI_API_KEY for OpenAI."
                ) from None
            raise ConfigError(
                f"llm.model: LangChain cannot make '{settings.model}' ({type(error).__name__}). "
                "Write provider:name, such as openai:gpt-4o-mini or ollama:llama3.1, and check "
                "llm.options."
            ) from None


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
