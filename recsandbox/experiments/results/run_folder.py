"""The run folder: whose it is, whether it is finished, and its manifest."""

import json
import platform
import shutil
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib.metadata import distributions
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from recsandbox.support import progress
from recsandbox.support.errors import RecsandboxError
from recsandbox.support.places import Place
from recsandbox.support.storage import SCRATCH_FILES, digest, write_text

FORMAT_VERSION = 1
LIBRARIES = "recsandbox mesa numpy pandas numba torch implicit faiss-cpu scikit-learn langchain"
FINISHED, RUNNING, STOPPED, INCOMPLETE = "finished", "running", "stopped", "incomplete"
RESULT_FILES = ("*.csv", "*.parquet", "findings.json", "summary.md", "figures/*", "latex/*")


def read_manifest(folder: Path) -> dict[str, Any]:
    """A run folder's manifest.json. Raises if it is none of ours, or of a newer format."""
    try:
        match manifest := json.loads((folder / "manifest.json").read_text(encoding="utf-8")):
            case {"format_version": int(written_by)} if written_by > FORMAT_VERSION:
                raise RecsandboxError(
                    f"{folder} was written by a newer recsandbox. Upgrade to open it."
                )
            case {"format_version": int(), "status": str(), "identity": dict(), "code": str()}:
                return manifest
    except (OSError, ValueError, RecursionError):
        pass
    raise RecsandboxError(
        f"{folder} is not a run folder: its manifest.json is missing, damaged or another program's. "
        "Name a run's folder, or a new one."
    )


class RunFolder:
    """The folder at `path`, which one run holds while it writes there. Its shards may be in a `store`."""

    def __init__(self, path: Path, store: Place | None = None) -> None:
        self.path, self.parts, self._store = path, path / ".parts", store
        self.ledger = path / ".ledger.sqlite"
        self.own_code = ""
        """A fingerprint of the user's brain and study, on which every stored shard depends."""
        self.manifest: dict[str, Any] = {}

    @contextmanager
    def claim(self, identity: dict[str, Any], code: str, reuse: bool = True) -> Iterator[None]:
        """Hold the folder for this run, unless it is another's.

        A finished result stands if `reuse` allows it and `code`, a fingerprint, is still the same.
        """
        if self.path.is_file():
            raise RecsandboxError(f"{self.path} is a file. Choose a folder for --out.")
        self._read_own(identity)
        self.path.mkdir(parents=True, exist_ok=True)
        with self._lock():
            self._read_own(identity)
            ran_to_the_end = self.manifest.get("status") in (FINISHED, INCOMPLETE)
            if "attempt" not in self.manifest or (ran_to_the_end and not reuse):
                self.manifest["attempt"] = uuid.uuid4().hex
            if self.finished and (reason := self._why_stale(code, reuse)):
                self._set_aside(reason)
                self.ledger.unlink(missing_ok=True)
            elif self.manifest.get("status") == INCOMPLETE:
                self._set_aside("it is incomplete")
            if not self.finished:
                libraries = {
                    name: found.version
                    for name in LIBRARIES.split()
                    for found in distributions(name=name)
                }
                versions = {"python": platform.python_version()} | libraries
                self.note(
                    format_version=FORMAT_VERSION, status=RUNNING, error=None, identity=identity,
                    code=code, library_versions=versions,
                )  # fmt: skip
            yield

    @contextmanager
    def hold(self) -> Iterator[None]:
        """Hold the folder of an earlier run, to add to it."""
        read_manifest(self.path)
        with self._lock():
            self.manifest = read_manifest(self.path)
            yield

    @contextmanager
    def rewriting(self) -> Iterator[None]:
        """Let a result's small files change, so that a kill among them does not look like damage."""
        if "files" in self.manifest:
            self.note(
                files={
                    name: size
                    for name, size in self.manifest["files"].items()
                    if name.endswith(".parquet")
                }
            )
        yield
        if "files" in self.manifest:
            self.note(files=self._sizes() | self.manifest["files"])

    @property
    def shards(self) -> Place:
        """Where the run's shards are kept until it is finished."""
        if not self._store:
            return Place.of(self.parts)
        return (
            self._store
            / f"recsandbox-{digest(self.manifest['identity'], str(self.path.resolve()))}"
        )

    @property
    def finished(self) -> bool:
        """Whether it holds a whole result."""
        return self.manifest.get("status") == FINISHED

    @property
    def attempt(self) -> str:
        """An id that a resume keeps, and that changes once the run has come to an end."""
        return self.manifest.get("attempt", "")

    def note(self, **entries: Any) -> None:
        """Add entries to the manifest, and write it."""
        self.manifest |= entries
        write_text(self.path / "manifest.json", json.dumps(self.manifest, indent=2))

    def finish(self) -> None:
        """Mark the run as finished, and delete its shards."""
        self.note(status=FINISHED, files=self._sizes())
        if self._store:
            self.shards.remove()
        shutil.rmtree(self.parts, ignore_errors=True)
        for leftover in self.path.glob(SCRATCH_FILES):
            leftover.unlink()

    def release_if_unused(self) -> None:
        """Give up the folder if nothing is stored, so that a mended config may use it."""
        is_stored = any(self.parts.glob("*/*")) or (self._store and self.shards.exists())
        if not is_stored and len(list(self.path.glob("[!.]*"))) == 1:
            shutil.rmtree(self.parts, ignore_errors=True)
            (self.path / "manifest.json").unlink()

    def _lock(self) -> AbstractContextManager[Any]:
        try:
            return FileLock(self.path / ".lock").acquire(timeout=0)
        except Timeout:
            raise RecsandboxError(
                f"A run is under way in {self.path}. Wait, or choose another --out."
            ) from None

    def _sizes(self) -> dict[str, int]:
        files = sorted(file for pattern in RESULT_FILES for file in self.path.glob(pattern))
        return {
            file.relative_to(self.path).as_posix(): file.stat().st_size
            for file in files
            if file.name[0] != "."
        }

    def _why_stale(self, code: str, reuse: bool) -> str | None:
        if self.manifest["code"] != code:
            return "the code or its files may have changed"
        if not reuse:
            return "your own code may read what has changed since. --reuse takes a finished result as it is"
        damaged = self.manifest.get("files", {}).items() - self._sizes().items()
        return f"{min(damaged)[0]} is missing or changed" if damaged else None

    def _read_own(self, identity: dict[str, Any]) -> None:
        if not (self.path / "manifest.json").exists():
            if not all(map(_is_leftover, self.path.glob("*"))):
                raise RecsandboxError(
                    f"{self.path} holds other files. Choose a new or empty --out."
                )
            return
        self.manifest = read_manifest(self.path)
        theirs = self.manifest["identity"]
        if differs := [key for key in theirs | identity if theirs.get(key) != identity.get(key)]:
            raise RecsandboxError(
                f"{self.path} holds another run, which differs in {', '.join(differs[:4])}. "
                "Choose another --out."
            )

    def _set_aside(self, reason: str) -> None:
        """Keep the result, out of the way."""
        earlier = self.path / "earlier"
        kept = next(folder for number in count(1) if not (folder := earlier / str(number)).exists())
        progress.console.print(
            f"The result in {self.path} moves to {kept}, and is run again: {reason}."
        )
        entries = [e for e in self.path.iterdir() if e != earlier and not e.name.startswith(".")]
        kept.mkdir(parents=True)
        shutil.copy(self.path / "manifest.json", kept)
        self.note(status=RUNNING)
        for entry in entries:
            if entry.name != "manifest.json":
                entry.rename(kept / entry.name)


def _is_leftover(entry: Path) -> bool:
    """Of a run that stored nothing, or of macOS's Finder."""
    if entry.name == ".lock":
        return entry.stat().st_size == 0
    return entry.name.startswith((".ledger.sqlite", ".DS_Store")) or entry.match(SCRATCH_FILES)
