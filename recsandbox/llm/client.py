"""Asking many questions at once: cached, capped, retried in one place, and stopped when hopeless."""

import json
import random
import threading
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

from recsandbox.llm import faults
from recsandbox.llm.budget import Budget
from recsandbox.llm.chat import Chat, Listener
from recsandbox.llm.faults import Fault
from recsandbox.llm.question import Question
from recsandbox.llm.settings import LLMSettings
from recsandbox.llm.store import ReplyCache
from recsandbox.support import progress
from recsandbox.support.errors import ConfigError, LLMError
from recsandbox.support.storage import cache_folder, digest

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
FRAMING_TOKENS = 100
"""What a chat template may add. Text itself never has more tokens than bytes."""


class Client:
    def __init__(self, settings: LLMSettings, ledger: Budget | Path | str = ":memory:") -> None:
        if settings.model is None:
            raise ConfigError(
                "llm.model is missing. Add it, as in llm: {model: 'openai:gpt-4o-mini'}."
            )
        self.settings, self.chat = settings, Chat(settings)
        self.budget = ledger if isinstance(ledger, Budget) else Budget(settings, ledger)
        self.cache = ReplyCache(cache_folder() / "replies.sqlite")
        self.last_fault = ""
        self._scrub = faults.Scrubber(settings.options)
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
                stored = self.cache.get(key)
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
            raise
        finally:
            pool.shutdown(cancel_futures=True)  # calls in flight are paid for, so they are stored
        return replies

    def forget_failures(self) -> None:
        """So that a resume asks those questions again."""
        self.cache.drop(list(self._gave_up))

    def too_many_failures(self, what: str) -> LLMError:
        self.forget_failures()
        cause = f" The last fault was {self.last_fault}." if self.last_fault else ""
        return LLMError(
            f"{what}, so there is no verdict.{cause} Try another llm.model or llm.method."
        )

    def close(self) -> None:
        if self._why_stopped and isinstance(self._why_stopped[0], LLMError):
            self.forget_failures()
        self.cache.close()
        self.budget.ledger.close()

    @cached_property
    def _model_key(self) -> str:
        s = self.settings
        options = {name: value for name, value in s.options.items() if "key" not in name.lower()}
        model = (
            s.model if isinstance(s.model, str) else (type(s.model), s.model._identifying_params)
        )
        return digest(model, s.base_url, s.temperature, s.method, options)

    def _key(self, question: Question) -> str:
        return digest(
            self._model_key,
            question.text.encode(errors="replace"),
            question.replicate,
            question.logprobs,
        )

    def _stop(self, error: BaseException) -> None:
        self._why_stopped.append(error)
        self._stopped.set()

    def _fetch(self, key: str, question: Question) -> Any:
        try:
            reply = self._with_retries(question)
            self.cache.put(key, reply)
            return self._settled(key, question, reply)
        except BaseException as error:
            self._stop(error)
            raise

    def _settled(self, key: str, question: Question, reply: str) -> Any:
        self._asked += 1
        if reply != ReplyCache.GAVE_UP:
            return question.reply.model_validate_json(reply)
        self._gave_up.append(key)
        failed = len(self._gave_up)
        if (
            failed >= FAILURES_TO_JUDGE_BY
            and failed > self.settings.max_failure_share * self._asked * 2
        ):
            raise self.too_many_failures(
                f"The model gave no valid reply to {failed} of {self._asked} questions"
            )
        return None

    def _with_retries(self, question: Question) -> str:
        tried = dict.fromkeys(Fault, 0)
        self.chat.chain(question)  # a model that cannot be made is a fault of the config
        worst = (
            len(question.text.encode(errors="replace")) + FRAMING_TOKENS,
            self.chat.longest_reply(question),
        )
        while not self._stopped.is_set():
            booking, listener = self.budget.book(question.kind, worst), Listener()
            used = None
            try:
                if self._stopped.is_set():
                    used = (0, 0)
                    break
                text = self._scrub(json.dumps(self.chat.call(question, listener)))
                question.reply.model_validate_json(text)
                self._server_works = True
                return text
            except Exception as error:
                failure, fault = error, faults.classify(error)
                unbilled = faults.status_of(error) or fault is Fault.UNREACHABLE
                used = (0, 0) if unbilled else listener.tokens(error)
            finally:
                self.budget.settle(booking, used or listener.tokens())
            tried[fault] += 1
            if fault is not Fault.BAD_REPLY:
                self._wait_or_stop(failure, fault, tried[fault])
            elif tried[fault] == TRIES[fault]:
                self.last_fault = self._scrub.quote(failure)[:160]
                return ReplyCache.GAVE_UP
        raise self._why_stopped[0]

    def _wait_or_stop(self, error: Exception, fault: Fault, tries: int) -> None:
        patient = self._server_works or fault is Fault.BUSY
        allowed = TRIES[fault] if patient else min(TRIES[fault], TRIES_BEFORE_ANY_REPLY)
        backoff = min(0.1 * 2**tries, 20 if fault is Fault.BUSY else 4) * random.uniform(0.5, 1)
        wait = max(faults.retry_after(error), backoff)
        if tries >= allowed or wait > LONGEST_WAIT:
            raise LLMError(
                f"{faults.advice(error, fault)}, then run the same command again. "
                f"({self._scrub.quote(error)[:200]})"
            ) from None
        self._stopped.wait(wait)
