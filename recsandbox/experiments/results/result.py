"""A run folder, opened for reading."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from recsandbox.experiments.results.findings import Findings
from recsandbox.experiments.results.run_folder import FINISHED, INCOMPLETE, read_manifest
from recsandbox.support.errors import ConfigError, RecommenderError, RecsandboxError, suggest

_LABELS = dict.fromkeys(("recommender", "condition", "better", "worse"), "str")


class Result(Mapping[str, pd.DataFrame]):
    """A run's tables by name, as `result["metrics"]` or `result.metrics`. Each is read on demand."""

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

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)

    def __repr__(self) -> str:
        return f"<Result in {self.folder}: {', '.join(self)}>"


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
