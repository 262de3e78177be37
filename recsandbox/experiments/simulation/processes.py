"""Training in other processes of this machine, for the models that use only one core each."""

import pickle
import signal
from collections.abc import Callable
from concurrent import futures
from itertools import count
from typing import Any

import loky

from recsandbox.support import progress


class Processes:
    """Up to this many `workers`, which start when they are first needed."""

    def __init__(self, workers: int) -> None:
        ignore_ctrl_c = signal.SIGINT, signal.SIG_IGN  # this process stops them
        self._pool = loky.ProcessPoolExecutor(
            workers, timeout=10, initializer=signal.signal, initargs=ignore_ctrl_c
        )

    def start(self, work: Callable[[], Any]) -> Callable[[], Any]:
        """Start some work, and return what waits for its result."""
        # Pickled now, because this process goes on to change the caches that its arguments hold.
        task = self._pool.submit(_call, pickle.dumps(work))

        def result() -> Any:
            for seconds in count(1):
                if futures.wait([task], timeout=1).done:
                    break
                progress.report(seconds, unit="s")
            return work() if task.exception() else task.result()

        return result

    def close(self) -> None:
        """Stop the workers, whatever they are doing."""
        self._pool.shutdown(kill_workers=True)


def _call(work: bytes) -> Any:
    progress.console.quiet = True
    return pickle.loads(work)()
