"""A run folder, opened for reading."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from recsandbox.experiments.evaluation.gate import Outcome
from recsandbox.experiments.results.findings import Findings
from recsandbox.experiments.results.run_folder import FINISHED, INCOMPLETE, read_manifest
from recsandbox.support.errors import ConfigError, RecommenderError, RecsandboxError, suggest

_LABELS = dict.fromkeys(
    ("recommender", "condition", "better", "worse", "baseline", "segment", "group", "name"), "str"
)


class Result:
    """A run's tables by name, as `result["metrics"]` or `result.metrics`. Each is read on demand.

    `folder` and `report` are the paths of the run folder and its report, and `manifest` holds the
    config and the seconds of each stage.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self.report = folder, folder / "report.html"
        self.manifest: dict[str, Any] = read_manifest(folder)
        if self.manifest["status"] not in (FINISHED, INCOMPLETE):
            raise RecsandboxError(f"The run in {folder} is not finished. Run it again to resume.")
        with _whole(folder / "findings.json") as file:
            self.findings = Findings.model_validate_json(file.read_bytes())
        files = sorted(folder.glob("[!.]*"))
        self._files = {file.stem: file for file in files if file.suffix in (".parquet", ".csv")}
        self._read: dict[str, pd.DataFrame] = {}

    @property
    def verdict(self) -> str:
        """The study's answer, in words."""
        return self.findings.verdict

    @property
    def passed(self) -> bool | None:
        """Whether every candidate passed `compare.gate`, or None if the run has no gate."""
        if "gate" not in self:
            return None
        return self.manifest["status"] == FINISHED and bool(
            (self["gate"]["outcome"] == Outcome.PASS).all()
        )

    def to_dict(self) -> dict[str, Any]:
        """The verdict and the small tables as plain data, which is what `--json` prints."""
        tables = {name: self[name] for name in ("gate", "lifts", "metrics") if name in self}
        if "segments" in self:
            tables["findings"] = self["segments"].dropna(subset="finding")
        return {
            **self.findings.model_dump(
                include={"title", "subtitle", "verdict", "points", "cautions"}
            ),
            "status": self.manifest["status"],
            "passed": self.passed,
            "folder": str(self.folder),
            "report": str(self.report),
            **{name: json.loads(table.to_json(orient="records")) for name, table in tables.items()},
        }

    def check_recommender(self, name: str | None) -> None:
        """Refuse a name that no session of this run has."""
        names = self["sessions"]["recommender"].unique().tolist()
        if name is not None and name not in names:
            raise ConfigError(f"--recommender: this run has no '{name}'. {suggest(name, names)}")

    def raise_if_incomplete(self) -> None:
        """Raise RecommenderError if a recommender failed in this run."""
        if self.manifest["status"] == INCOMPLETE:
            raise RecommenderError(
                f"{self.manifest['error']} The other results are in {self.folder}."
            )

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self._read:
            self._read[name] = self.read(name)
        return self._read[name]

    def read(self, name: str, filters: Any = None) -> pd.DataFrame:
        """A table from its file. `filters` are pyarrow's, and pick rows of a Parquet table."""
        with _whole(self._files[name]) as file:
            if file.suffix == ".parquet":
                return pd.read_parquet(file, filters=filters)
            table = pd.read_csv(file, dtype=_LABELS, keep_default_na=False, na_values=[""])
        return table.replace(r"^'(?=[=+\-@\t\r])", "", regex=True)

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name.startswith("_") or name not in self._files:
            raise AttributeError(f"This run has no table '{name}'.")
        return self[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._files]

    def __contains__(self, name: object) -> bool:
        return name in self._files

    def keys(self) -> list[str]:
        """The names of its tables. `dict(result)` reads them all."""
        return list(self._files)

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)

    def __repr__(self) -> str:
        return f"<Result in {self.folder}: {', '.join(self)}>"

    def _repr_html_(self) -> str:
        """What a notebook shows."""
        findings = self.findings
        parts = [f"<h3>{escape(findings.title)}</h3><p><b>{escape(findings.answer)}</b></p>"]
        parts += [
            f"<p><b>{escape(point.label)}.</b> {escape(point.text)}</p>"
            for point in findings.points
        ]
        parts += [
            f'<img alt="{escape(chart.name)}" src="{chart.url}">'
            for chart in findings.headline_charts[:1]
        ]
        for table in findings.headline_tables:
            parts += [
                f"<h4>{escape(table.name)}</h4>",
                pd.DataFrame(table.rows, columns=table.columns).to_html(index=False),
            ]
        notes = [
            *findings.cautions,
            f"The report is {self.report}. The tables are {', '.join(self)}.",
        ]
        parts += [f"<p><small>{escape(note)}</small></p>" for note in notes]
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


@contextmanager
def _whole(file: Path) -> Iterator[Path]:
    try:
        yield file
    except (OSError, ValueError):
        raise RecsandboxError(
            f"{file} is missing or damaged. Run its config again to rebuild it."
        ) from None


def open_run(folder: str | Path) -> Result:
    """Open a finished run folder, and return its tables and findings."""
    return Result(Path(folder))
