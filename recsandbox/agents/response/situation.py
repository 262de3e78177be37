"""The situation of a logged impression: its context, position and page. Pages hold it at the usual mix."""

from dataclasses import dataclass

import numpy as np

from recsandbox.agents.response.regression import Inputs
from recsandbox.data.impressions import MOST_POSITIONS, Impressions

POSITION, PAGE = -2, -1
"""The last two variables, after the context columns."""


@dataclass
class Situation:
    """Turns the situation's variables into a regression's inputs, which are zero at the log's usual mix."""

    tables: list[tuple[int, np.ndarray]]
    """For each group of inputs: its variable, and a row for each value and for an unknown one."""
    levels: list[int]
    """How many values each variable has in the log."""

    @classmethod
    def of(cls, rows: Impressions) -> "Situation":
        """A flag for each value that these rows have, and a trend for the position and the page."""
        counts, tables = [np.bincount(codes[codes >= 0]) for codes in _codes(rows)], []
        for variable, count in enumerate(counts):
            values, is_place = np.arange(len(count)), variable >= len(counts) + POSITION
            for inputs in [np.eye(len(count)), *[np.log1p(values)[:, None]] * is_place] * (
                len(count) > 1
            ):
                table = np.zeros((MOST_POSITIONS + 1, inputs.shape[1]), np.float32)
                table[:-1] = (inputs - count @ inputs / count.sum()).take(
                    np.arange(MOST_POSITIONS), 0, mode="clip"
                )
                tables.append((variable, table))
        return cls(tables, list(map(len, counts)))

    def inputs(self, rows: Impressions) -> list[Inputs]:
        """The inputs for these rows."""
        return [Inputs(table[_codes(rows)[variable]]) for variable, table in self.tables]

    @property
    def width(self) -> int:
        """The number of inputs."""
        return sum(table.shape[1] for _, table in self.tables)

    def effects(self, weights: np.ndarray) -> np.ndarray:
        """Variables × values: what each adds to the log-odds, under these weights of the inputs."""
        found, start = np.zeros((len(self.levels), MOST_POSITIONS + 1)), 0
        for variable, table in self.tables:
            found[variable] += table @ weights[start : start + table.shape[1]]
            start += table.shape[1]
        return found


def shifts(effects: np.ndarray, rows: Impressions) -> np.ndarray:
    """What its situation adds to each row's log-odds."""
    return np.sum([each[codes] for each, codes in zip(effects, _codes(rows), strict=True)], axis=0)


def _codes(rows: Impressions) -> list[np.ndarray]:
    return [*rows.context.T, rows.position, rows.page]
