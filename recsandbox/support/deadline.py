"""A limit on a whole call. HTTP clients time each read, which a reply that trickles in never passes."""

import threading
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, TypeVar

Value = TypeVar("Value")

GRACE = 0.25
"""Seconds in which the client's own timeout, which says more, can come first."""


def within(
    seconds: float, work: Callable[[], Value], cancelled: Future[Any] | None = None
) -> Value:
    """What `work` returns, or TimeoutError once the time is up or `cancelled` is done.

    The work is then left behind on a thread that does not hold up the process's exit.
    """
    outcome: Future[Value] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    wait([outcome, cancelled or outcome], seconds + GRACE, FIRST_COMPLETED)
    if not outcome.done():
        raise TimeoutError(f"no whole answer within {seconds:g} s")
    return outcome.result()
