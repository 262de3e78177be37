"""The run folder: whose it is, whether it is finished, and its manifest."""

import json
import platform
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from recsandbox.support.errors import RecsandboxError
from recsandbox.support.storage import write_text

FORMAT_VERSION = 1
LIBRARIES = "recsandbox mesa numpy pandas numba torch implicit faiss-cpu scikit-learn langchain"
FINISHED, RUNNING, STOPPED, INCOMPLETE = "finished", "running", "stopped", "incomplete"


def read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / "manifest.json").read_text(encoding="utf-8"))
        written_by = manifest["format_version"]
    except (OSError, ValueError, KeyError, TypeError):
        raise RecsandboxError(
            f"{folder} is not a run folder. Name a run's, or a new one."
        ) from None
    if written_by > FORMAT_VERSION:
        raise RecsandboxError(f"{folder} was written by a newer recsandbox. Upgrade to open it.")
    return manifest


class RunFolder:
    def __init__(self, path: Path, own_code: str = "") -> None:
        self.path, self.parts = path, path / ".parts"
        self.ledger = path / ".ledger.sqlite"
        self.own_code = own_code
        """A fingerprint of the user's brain and study, on which every stored shard depends."""
        self.manifest: dict[str, Any] = {}

    @contextmanager
    def claim(self, identity: dict[str, Any], code: str) -> Iterator[None]:
        """Hold the folder for this run, unless it is another's. `code` fingerprints the plug-ins."""
        if self.path.is_file():
            raise RecsandboxError(f"{self.path} is a file. Choose a folder for --out.")
        self._read_own(identity)
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".lock").acquire(timeout=0)
        except Timeout:
            raise RecsandboxError(
                f"A run is under way in {self.path}. Wait, or choose another --out."
            ) from None
        with lock:
            self._read_own(identity)
            if self.finished and self.manifest["code"] != code:
                self._set_aside()
            if not self.finished:
                libraries = {name: version(name) for name in LIBRARIES.split()}
                versions = {"python": platform.python_version()} | libraries
                self.note(format_version=FORMAT_VERSION, status=RUNNING, error=None)
                self.note(identity=identity, code=code, library_versions=versions)
            yield

    @property
    def finished(self) -> bool:
        return self.manifest.get("status") == FINISHED

    def note(self, **entries: Any) -> None:
        self.manifest |= entries
        if "identity" in self.manifest:
            write_text(self.path / "manifest.json", json.dumps(self.manifest, indent=2))

    def finish(self) -> None:
        self.note(status=FINISHED)
        shutil.rmtree(self.parts, ignore_errors=True)
        for leftover in self.path.glob(".*.partial*"):
            leftover.unlink()

    def release_if_unused(self) -> None:
        """A run that stopped before it stored anything must not keep its mended config out."""
        if not any(self.parts.glob("*/*")) and len(list(self.path.glob("[!.]*"))) == 1:
            (self.path / "manifest.json").unlink()

    def _read_own(self, identity: dict[str, Any]) -> None:
        if not any(not entry.name.startswith(".") for entry in self.path.glob("*")):
            return
        if not (self.path / "manifest.json").exists():
            raise RecsandboxError(f"{self.path} holds other files. Choose a new or empty --out.")
        self.manifest = read_manifest(self.path)
        theirs = self.manifest["identity"]
        if differs := [key for key in theirs | identity if theirs.get(key) != identity.get(key)]:
            raise RecsandboxError(
                f"{self.path} holds another run, which differs in {', '.join(differs[:4])}. "
                "Choose another --out."
            )

    def _set_aside(self) -> None:
        """A plug-in was edited. What its earlier version gave is kept, out of the way."""
        earlier = self.path / "earlier"
        kept = earlier / str(len(list(earlier.glob("*"))) + 1)
        entries = [e for e in self.path.iterdir() if e != earlier and not e.name.startswith(".")]
        kept.mkdir(parents=True)
        shutil.copy(self.path / "manifest.json", kept)
        self.note(status=RUNNING)
        self.ledger.unlink(missing_ok=True)
        for entry in entries:
            if entry.name != "manifest.json":
                entry.rename(kept / entry.name)
