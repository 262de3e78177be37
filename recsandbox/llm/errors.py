"""What a failed call means, whichever provider raised it."""

import re
import socket
from collections.abc import Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from time import time

from recsandbox.support import extras

with extras.needed("llm", "A chat model"):
    from langchain_core import exceptions


class Fault(Enum):
    """The kinds of failed call, which are retried differently."""

    BAD_REPLY = auto()
    """Invalid, cut off or refused: ask again, then give up on this question alone."""
    BUSY = auto()
    TRANSIENT = auto()
    UNREACHABLE = auto()
    FATAL = auto()


def status_of(error: BaseException) -> int | None:
    """The HTTP status of a refusal. Google's client calls it `code`, and LangChain wraps its errors."""
    named = (
        getattr(cause, name, None) for cause in _causes(error) for name in ("status_code", "code")
    )
    return next(
        (status for status in named if isinstance(status, int) and 400 <= status < 600), None
    )


def never_sent(error: BaseException) -> bool:
    """Whether the client itself refused the call, for a wrong option or for want of a key."""
    return isinstance(error, TypeError) and bool(
        re.search("unexpected keyword|authentication", str(error))
    )


def classify(error: BaseException) -> Fault:
    """The kind of fault that an exception stands for."""
    status, chain = status_of(error), list(_causes(error))
    names = " ".join(type(cause).__name__ for cause in chain)
    if (
        "FinishReason" in names
        or "Refusal" in names
        or getattr(error, "code", "") == "content_filter"
    ):
        return Fault.BAD_REPLY
    if never_sent(error):
        return Fault.FATAL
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


def is_free(error: BaseException | None) -> bool:
    """Whether the call was refused or never arrived. After a gateway's timeout the model may have run."""
    if error is None:
        return False
    return (
        status_of(error) not in (None, 504)
        or never_sent(error)
        or classify(error) is Fault.UNREACHABLE
    )


def retry_after(error: BaseException) -> float:
    """The seconds that the server asked for, or 0."""
    headers = (getattr(getattr(cause, "response", None), "headers", {}) for cause in _causes(error))
    in_body = re.search(r"retryDelay\W+([\d.]+)s", str(error))  # as Gemini gives it
    header = next(
        filter(None, (each.get("retry-after") for each in headers)), in_body[1] if in_body else "0"
    )
    with suppress(ValueError):
        return float(header)
    with suppress(ValueError):
        return parsedate_to_datetime(header).timestamp() - time()
    return 0


def advice(error: BaseException, fault: Fault) -> str:
    """What the user can do about a fault, as the start of a sentence."""
    by_status = {
        401: "The key was refused. Check the provider's API key in the environment",
        403: "The key may not use this model. Check the key and llm.model",
        404: "The model was not found. Check llm.model and llm.base_url",
        400: "The request was refused. Try another llm.method, or check llm.model and llm.options",
    }
    # Gemini answers a wrong key with 400, and Anthropic's client does not send a call that has none.
    if re.search("API_KEY_INVALID|API key not valid|resolve authentication", str(error)):
        return by_status[401]
    if never_sent(error):
        return "The model does not take one of llm.options. Remove it"
    if fault is Fault.BUSY:
        return "The provider's rate limit was reached. Wait, or lower llm.concurrency"
    if status_of(error) == 429:
        return "The provider's quota is spent. Add credit"
    if fault is Fault.UNREACHABLE:
        return "The model's server cannot be reached. Check llm.base_url, and that it is running"
    fallback = (
        "The model's server keeps failing. Check it, or raise llm.timeout or lower llm.concurrency"
    )
    return by_status.get(
        status_of(error) or 0, fallback if fault is not Fault.FATAL else "The call failed"
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(10):
        if error is not None:
            yield error
            error = error.__cause__ or error.__context__
