"""Writing that survives a kill, and the cache of fitted arrays."""

import hashlib
import json
import os
import uuid
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, get_args, get_type_hints

import numpy as np
import platformdirs

from recsandbox.support.errors import RecsandboxError
from recsandbox.support.secrets import revealed

Arrays = dict[str, np.ndarray]
SCRATCH_FILES = f".{'[0-9a-f]' * 32}.partial*"
"""What a kill can leave behind of `replacing`, as a pattern."""


def cache_folder() -> Path:
    """Where fitted models, downloads and replies are kept."""
    return Path(os.environ.get("RECSANDBOX_CACHE") or platformdirs.user_cache_dir("recsandbox"))


def writable_cache_folder() -> Path:
    """The cache folder, or an error if it cannot be written: for what is dear to get again."""
    folder = cache_folder()
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise RecsandboxError(
            f"Cannot write to {folder}. Set RECSANDBOX_CACHE to a folder of yours."
        )
    return folder


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.partial{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write a UTF-8 file, whole or not at all."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def digest(*parts: object) -> str:
    """A short hash of arrays, bytes and anything that JSON can hold."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(np.ascontiguousarray(part).data)
        elif isinstance(part, bytes):
            state.update(part)
        else:
            state.update(json.dumps(revealed(part), sort_keys=True, default=str).encode())
        state.update(b"\0")
    return state.hexdigest()[:20]


@cache
def code_digest(*packages: str) -> str:
    """A hash of our own source, so that an upgrade is never served an older version's models."""
    root = Path(__file__).parents[1]
    assert all((root / package).is_dir() for package in packages), packages
    files = sorted(
        file
        for package in packages
        for file in (root / package).rglob("*")
        if file.suffix in (".py", ".jinja")
    )
    return digest(*(file.read_bytes() for file in files))


def packed(name: str, record: Any) -> Arrays:
    """A named tuple of arrays, or of such tuples, as arrays under dotted names. None gives none."""
    if not isinstance(record, tuple):
        return {} if record is None else {name: np.asarray(record)}
    parts = (packed(f"{name}.{field}", getattr(record, field)) for field in record._fields)  # type: ignore[attr-defined]
    return {key: array for part in parts for key, array in part.items()}


def unpacked(name: str, kind: Any, arrays: Arrays) -> Any:
    """The named tuple of this `kind` that was `packed` under `name`, or None if none was."""
    if name in arrays or not any(key.startswith(f"{name}.") for key in arrays):
        return arrays.get(name)
    kind = (*get_args(kind), kind)[0]  # `Kind | None` stands for `Kind`
    fields = get_type_hints(kind).items()
    return kind(*(unpacked(f"{name}.{field}", inner, arrays) for field, inner in fields))


def arrays_file(key: str) -> Path:
    """Where the cache keeps the arrays of this key."""
    return cache_folder() / "models" / f"{key}.npz"


def cached_arrays(key: str, compute: Callable[[], Arrays]) -> Arrays:
    """The arrays stored under `key`, computed and stored first if they are absent or damaged."""
    path = arrays_file(key)
    damaged = (OSError, EOFError, ValueError, zipfile.BadZipFile)
    with suppress(*damaged), path.open("rb") as file, np.load(file) as stored:
        return dict(stored)
    arrays = compute()
    with suppress(OSError), replacing(path) as scratch:  # with no room for a cache, work goes on
        np.savez(scratch, allow_pickle=False, **arrays)
    return arrays
