"""Asking many questions at once: cached, capped, retried in one place, and stopped when hopeless."""

import json
import threading
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import tenacity

from recsandbox.llm import errors
from recsandbox.llm.budget import Budget, Tokens
from recsandbox.llm.cache import ReplyCache
from recsandbox.llm.chat import Chat
from recsandbox.llm.errors import Fault
from recsandbox.llm.request import Question
from recsandbox.llm.response import Response
from recsandbox.llm.settings import LLMSettings
from recsandbox.support import progress, secrets
from recsandbox.support.deadline import within
from recsandbox.support.errors import ConfigError, LLMError, one_line
from recsandbox.support.storage import digest, writable_cache_folder

TRIES = {
    Fault.BAD_REPLY: 3,
    Fault.BUSY: 12,
    Fault.TRANSIENT: 10,
    Fault.UNREACHABLE: 4,
    Fault.FATAL: 1,
}
TRIES_BEFORE_ANY_REPLY = 5
LONGEST_WAIT = 120
FAILURES_TO_JUDGE_BY = 10
FRAMING = Tokens(read=700, written=10)
"""What a chat template and a provider's own instructions may add. Text never has more tokens than bytes."""
OTHER_MODEL = "Try another llm.model or llm.method, or raise llm.reply_tokens."
SHORTEST_SECRET = 12
"""In a reply, a shorter match is likelier to be an ordinary word."""


class Client:
    """Asks one chat model, through the reply cache and within the budget that `ledger` holds."""

    def __init__(self, settings: LLMSettings, ledger: Budget | Path | str = ":memory:") -> None:
        if settings.model is None:
            raise ConfigError(
                "llm.model is missing. Add it, as in llm: {model: 'openai:gpt-4o-mini'}."
            )
        if settings.is_local:
            raise ConfigError(
                "llm.model: a local model scores, rates and critiques for `agents.brain: llm`, but this takes "
                "a chat model. Name one, as in openai:gpt-4o-mini."
            )
        self.settings, self.chat = settings, Chat(settings)
        self.budget = ledger if isinstance(ledger, Budget) else Budget(ledger, settings.prices)
        self.cache = ReplyCache(writable_cache_folder() / "replies.sqlite")
        self.advice, self._framing = OTHER_MODEL, FRAMING
        given = secrets.leaves([settings.options, settings.base_url])
        self._secrets = [
            *secrets.from_environment(),
            *(s for s in given if isinstance(s, secrets.Secret)),
        ]
        self._interrupted: Future[None] = Future()
        self._asked, self._gave_up, self._server_works = 0, list[str](), False
        self._stopped, self._why_stopped = threading.Event(), list[BaseException]()

    def ask(self, questions: Iterable[Question]) -> list[Any]:
        """The reply to each question, or None where the model gave no valid one.

        Threads, not asyncio, so that it works the same inside a notebook's event loop.
        """
        replies: list[Any] = []
        sent: dict[str, Future[Any]] = {}
        pool = ThreadPoolExecutor(self.settings.concurrency)
        try:
            for question in questions:
                key = self._key(question)
                stored = self._stored(key, question)
                if stored is not None:
                    replies.append(self._settled(key, question, stored))
                elif self._server_works:
                    if key not in sent:
                        sent[key] = pool.submit(self._fetch, key, question)
                    replies.append(sent[key])
                else:  # one at a time until a reply is valid, so that a wrong key costs one call
                    replies.append(self._fetch(key, question))
            for at, reply in enumerate(replies):
                if isinstance(reply, Future):
                    replies[at] = reply.result()
                    progress.report(at + 1, len(replies), "replies")
        except BaseException as error:
            self._stop(error)
            if isinstance(error, KeyboardInterrupt) and not self._interrupted.done():
                self._interrupted.set_result(None)
            raise
        finally:
            pool.shutdown(
                cancel_futures=True
            )  # but for Ctrl-C, calls in flight are awaited and stored
        return replies

    def forget_failures(self) -> None:
        """Drop this client's stored failures, so that a resume asks those questions again."""
        self.cache.drop(list(self._gave_up))

    def too_many_failures(self, what: str) -> LLMError:
        """The error for a run that gives up because of `what`. Its failures are forgotten."""
        self.forget_failures()
        return LLMError(f"{what}, so there is no verdict. {self.advice}")

    def close(self) -> None:
        """Close the cache and the ledger."""
        if self._why_stopped and isinstance(self._why_stopped[0], LLMError):
            self.forget_failures()
        self.cache.close()
        self.budget.ledger.close()

    @cached_property
    def model_key(self) -> str:
        """What of the settings changes a reply. Stored replies are found by it, so it must not change."""
        return self._digest(_without_credentials(self.settings.options))

    @cached_property
    def _format_1_key(self) -> str:
        """Format version 1 left out only top-level options with "key" in their names."""
        return self._digest(self.settings.options)

    def _digest(self, options: dict[str, Any]) -> str:
        s = self.settings
        options = {name: value for name, value in options.items() if "key" not in name.lower()}
        model = (
            s.model if isinstance(s.model, str) else (type(s.model), s.model._identifying_params)
        )
        return digest(model, s.base_url, s.temperature, s.method, options)

    def _key(self, question: Question, model_key: str = "") -> str:
        text = question.text.encode(errors="replace")
        return digest(model_key or self.model_key, text, question.replicate, question.logprobs)

    def _stored(self, key: str, question: Question) -> str | None:
        """A reply, "" for a failure that still stands, or None."""
        old = question.in_format_1 or question
        keys = key, self._key(old), self._key(old, self._format_1_key)
        reply = next(filter(None, map(self.cache.get, dict.fromkeys(keys))), None)
        return reply or self.cache.get(self._failure_key(key, question))

    def _failure_key(self, key: str, question: Question) -> str:
        """A failure stands only under the limit that it happened under."""
        return digest(key, self.chat.longest_reply(question))

    def _stop(self, error: BaseException) -> None:
        self._why_stopped.append(error)
        self._stopped.set()

    def _fetch(self, key: str, question: Question) -> Any:
        try:
            response = self._with_retries(question)
            reply = response.reply
            self.cache.put(key if reply else self._failure_key(key, question), reply)
            if response.overran:  # only now, since the reply is paid for
                raise LLMError(
                    f"The server wrote {response.least_written:,} tokens under a limit of "
                    f"{self.chat.longest_reply(question):,}, so the caps cannot be kept. Raise "
                    f"{self._limit_name} above its longest reply, and run the same command again."
                )
            return self._settled(key, question, reply)
        except BaseException as error:
            self._stop(error)
            raise

    def _settled(self, key: str, question: Question, reply: str) -> Any:
        self._asked += 1
        if reply:
            return question.reply.model_validate_json(reply)
        self._gave_up.append(self._failure_key(key, question))
        failed = len(self._gave_up)
        if (
            failed >= FAILURES_TO_JUDGE_BY
            and failed > self.settings.max_failure_share * self._asked * 2
        ):
            raise self.too_many_failures(
                f"The model gave no valid reply to {failed} of {self._asked} questions"
            )
        return None

    @property
    def _limit_name(self) -> str:
        return (
            "the model's own max_tokens (llm.options)"
            if self.chat.own_limit
            else "llm.reply_tokens"
        )

    def _with_retries(self, question: Question) -> Response:
        """The last response: a valid one, one over the limit, or one too many bad ones."""
        tried: Counter[Fault] = Counter()
        retry = tenacity.retry_if_result(partial(self._is_retried, question, tried))
        retrying = tenacity.Retrying(retry=retry, wait=_backoff, sleep=self._stopped.wait)  # type: ignore[arg-type]
        return retrying(self._attempt, question)

    def _is_retried(self, question: Question, tried: Counter[Fault], response: Response) -> bool:
        """Whether to ask again. Raises where the whole run is hopeless."""
        error, limit = response.error, self.chat.longest_reply(question)
        if error is None or response.overran:
            self._server_works |= not response.overran
            return False
        if self.chat.drop_refused(response.extras, error):
            return True
        tried[fault := response.fault] += 1
        if fault is not Fault.BAD_REPLY:
            patient = self._server_works or fault is Fault.BUSY
            allowed = TRIES[fault] if patient else min(TRIES[fault], TRIES_BEFORE_ANY_REPLY)
            if tried[fault] >= allowed or errors.retry_after(error) > LONGEST_WAIT:
                advice = errors.advice(error, fault)
                raise LLMError(
                    f"{advice}, then run the same command again. ({one_line(error)[:200]})"
                )
            return True
        if response.cut_off and not response.text and not self._server_works:
            raise LLMError(
                f"The model used up its {limit:,} tokens before it began to answer, as one that "
                f"reasons first does. Raise {self._limit_name} to {max(4 * limit, 5000)} or more."
            )
        self.advice = f"The last fault was {one_line(error)[:160]}. {OTHER_MODEL}"
        if response.cut_off:
            self.advice = f"Replies were cut off at {limit:,} tokens. Raise {self._limit_name}."
        return tried[fault] < TRIES[fault]

    def _attempt(self, question: Question) -> Response:
        """One booked call."""
        chain, extras = self.chat.chain(question)
        sent = len(question.text.encode(errors="replace"))
        worst = Tokens(
            sent + self._framing.read, self.chat.longest_reply(question) + FRAMING.written
        )
        booking = self.budget.book(question.kind, worst, self.settings)
        if self._stopped.is_set():
            self.budget.settle(booking, None, confirmed=True)
            raise self._why_stopped[0]
        response = Response(extras, worst.written)
        try:
            call = partial(self.chat.call, chain, question, response)
            reply = json.dumps(within(self.settings.timeout, call, self._interrupted))
            reply = secrets.scrubbed(reply, self._secrets, SHORTEST_SECRET)
            question.reply.model_validate_json(reply)
            response.reply = reply
        except Exception as error:
            response.error = error
        finally:
            used, confirmed = response.used(question, worst)
            self.budget.settle(booking, None if errors.is_free(response.error) else used, confirmed)
        if used.read > worst.read:  # the server adds a long prompt of its own
            self._framing = FRAMING._replace(read=used.read)
        return response


def _without_credentials(options: dict[str, Any]) -> dict[str, Any]:
    """So that a new key, in a header too, does not make every reply be paid for again."""
    return {
        name: _without_credentials(value) if isinstance(value, dict) else value
        for name, value in options.items()
        if isinstance(value, dict) or not secrets.names_credential(name)
    }


def _backoff(state: Any) -> float:
    response = state.outcome.result()
    longest = {Fault.BUSY: 30, Fault.TRANSIENT: 6, Fault.UNREACHABLE: 6}.get(response.fault, 0)
    return max(
        errors.retry_after(response.error), tenacity.wait_random_exponential(0.3, longest)(state)
    )
