"""The base of every wrapper. It forwards everything, so that a wrapper cannot lose a capability."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from recsandbox.data.critique import Critique
from recsandbox.recommenders.policy import Day, Policy, Request, Slate


class PolicyWrapper(Policy):
    """A policy that acts as `inner` does, until a subclass changes a method."""

    def __init__(self, inner: Policy) -> None:
        self.inner, self.name, self.log = inner, inner.name, inner.log
        self.capabilities = inner.capabilities

    def serve(self, request: Request) -> Slate:
        """The inner policy's slate."""
        return self.inner.serve(request)

    def start_day(self, day: Day) -> None:
        """Pass the day on."""
        self.inner.start_day(day)

    def start_round(self, number: int) -> None:
        """Pass the round on."""
        self.inner.start_round(number)

    def observe(self, feedback: pd.DataFrame) -> None:
        """Pass the feedback on."""
        self.inner.observe(feedback)

    def add_critiques(self, agents: np.ndarray, critiques: Sequence[Critique]) -> None:
        """Pass the critiques on."""
        self.inner.add_critiques(agents, critiques)
