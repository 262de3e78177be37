"""What a failed call means, whichever provider raised it."""

import os
import re
import socket
from collections.abc import Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from time import time

from langchain_core import exceptions

from recsandbox.support.errors import one_line


class Fault(Enum):
    BAD_REPLY = auto()
    """Invalid, cut off or refused: ask again, then give up on this question alone."""
    BUSY = auto()
    TRANSIENT = auto()
    UNREACHABLE = auto()
    FATAL = auto()


def status_of(error: BaseException) -> int | None:
    status = getattr(error, "status_code", None)
    return status if isinstance(status, int) and status >= 400 else None


def classify(error: BaseException) -> Fault:
    status, chain = status_of(error), list(_causes(error))
    names = " ".join(type(cause).__name__ for cause in chain)
    if (
        "FinishReason" in names
        or "Refusal" in names
        or getattr(error, "code", "") == "content_filter"
    ):
        return Fault.BAD_REPLY
    if status == 429:
        return Fault.FATAL if "insufficient_quota" in str(error) else Fault.BUSY
    if status:
        return Fault.TRANSIENT if status >= 500 or status in (408, 409) else Fault.FATAL
    if (
        any(isinstance(cause, ConnectionRefusedError | socket.gaierror) for cause in chain)
        or "ConnectTimeout" in names
    ):
        return Fault.UNREACHABLE
    # Providers that have not adopted LangChain's error classes raise their HTTP client's own.
    if getattr(error, "is_retryable", False) or re.search(
        "Timeout|Connect|Protocol|ReadError", names
    ):
        return Fault.TRANSIENT
    malformed = (
        exceptions.OutputParserException,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
    )
    return Fault.BAD_REPLY if isinstance(error, malformed) else Fault.FATAL


def retry_after(error: BaseException) -> float:
    """The seconds that the server asked for, or 0."""
    header = getattr(getattr(error, "response", None), "headers", {}).get("retry-after", "0")
    with suppress(ValueError):
        return float(header)
    with suppress(ValueError):
        return parsedate_to_datetime(header).timestamp() - time()
    return 0


def advice(error: BaseException, fault: Fault) -> str:
    by_status = {
        401: "The key was refused. Check the provider's API key in the environment",
        403: "The key may not use this model. Check the key and llm.model",
        404: "The model was not found. Check llm.model and llm.base_url",
        400: "The request was refused. Try another llm.method, or check llm.model and llm.options",
    }
    if fault is Fault.UNREACHABLE:
        return "The model's server cannot be reached. Check llm.base_url, and that it is running"
    fallback = (
        "The model's server keeps failing. Check it, or raise llm.timeout or lower llm.concurrency"
    )
    return by_status.get(
        status_of(error) or 0, fallback if fault is not Fault.FATAL else "The call failed"
    )


class Scrubber:
    """Servers echo keys back, in errors above all."""

    def __init__(self, options: dict[str, object]) -> None:
        named = (os.environ | options).items()
        found = [v for name, v in named if re.search("(KEY|TOKEN|SECRET|PASSWORD)$", name.upper())]
        self._secrets = [secret for secret in found if isinstance(secret, str) and len(secret) >= 8]

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "(hidden)")
        return text

    def quote(self, error: BaseException) -> str:
        return one_line(Exception(self(str(error)))).replace("Exception", type(error).__name__, 1)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(10):
        if error is not None:
            yield error
            error = error.__cause__ or error.__context__
