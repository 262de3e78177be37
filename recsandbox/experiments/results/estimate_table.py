"""A study's estimates by label, as a table to store and a table to show."""

from collections import defaultdict

import pandas as pd

from recsandbox.experiments.evaluation.estimates import Estimate, corrected
from recsandbox.experiments.results.findings import Table
from recsandbox.experiments.results.formatting import format_estimate


class EstimateTable(dict[tuple[str, ...], Estimate]):
    """Estimates, each under a key that holds one value for each of `labels`."""

    def __init__(self, *labels: str) -> None:
        self.labels = labels

    def correct(self, over: str) -> None:
        """Correct together the differences whose keys differ only in the label `over`."""
        at, families = (
            self.labels.index(over),
            defaultdict[tuple[str, ...], list[tuple[str, ...]]](list),
        )
        for key in self:
            families[key[:at] + key[at + 1 :]].append(key)
        for keys in families.values():
            self.update(corrected({key: self[key] for key in keys}))

    def frame(self) -> pd.DataFrame:
        """A row for each estimate, to store."""
        rows = [
            dict(zip(self.labels, key, strict=True)) | found.row() for key, found in self.items()
        ]
        return pd.DataFrame(rows, columns=[*self.labels, "value", "low", "high"])

    def table(
        self, name: str, caption: str = "", signed: bool = False, headline: bool = False
    ) -> Table:
        """A table to show, with the last label spread over its columns."""
        heads, columns = (
            dict.fromkeys(key[:-1] for key in self),
            dict.fromkeys(key[-1] for key in self),
        )
        rows = [
            [
                *head,
                *(
                    format_estimate(self[*head, c], signed) if (*head, c) in self else ""
                    for c in columns
                ),
            ]
            for head in heads
        ]
        titles = [*self.labels[:-1], *columns]
        return Table(name=name, caption=caption, columns=titles, rows=rows, headline=headline)
