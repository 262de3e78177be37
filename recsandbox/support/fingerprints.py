"""Noticing that a user's code or files have changed.

This is a best effort, since code can read anything. It guards a resume, and a reuse that the user
asked for, but never decides by itself that a finished result still stands.
"""

import ast
import inspect
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from recsandbox.support.plugins import is_users, own_file
from recsandbox.support.secrets import is_plain_data, leaves
from recsandbox.support.storage import digest

MOST_FILES = 10_000
LARGEST_READ = 1 << 26
"""A larger file, and any in a folder, is known by its size and date and not by its bytes."""


def of_plugin(target: Any, arguments: Any = ()) -> str:
    """Changes with a plug-in's source, the user's modules that it imports and the files that it is given."""
    if not is_plain_data(arguments):
        return of_object()
    named = [
        Path(value)
        for value in leaves(arguments)
        if isinstance(value, str | Path) and 0 < len(str(value)) < 250
    ]
    return digest(
        *(file.read_bytes() for file in _sources(target)),
        *(stamp for path in named for stamp in _stamps(path)),
    )


def of_object() -> str:
    """For what lives in memory or behind a service, and so is never taken as unchanged."""
    return uuid.uuid4().hex


def _stamps(path: Path) -> Iterator[object]:
    # A folder that holds the working one, such as ".", holds the run's own files too.
    is_folder = path.is_dir() and not Path.cwd().is_relative_to(path.resolve())
    files = sorted(file for file in (path.rglob("*") if is_folder else [path]) if file.is_file())
    for file in files[:MOST_FILES]:
        status = file.stat()
        small = not is_folder and status.st_size <= LARGEST_READ
        yield file.read_bytes() if small else (file.name, status.st_size, status.st_mtime_ns)


def _sources(target: Any) -> list[Path]:
    module = inspect.getmodule(target)
    if not (module and (start := own_file(module))):
        return []
    found, waiting = set[Path](), [Path(start)]
    while waiting:
        if (file := waiting.pop()) not in found and file.suffix == ".py":
            found.add(file)
            waiting += _imported_by(file)
    return sorted(found)


def _imported_by(file: Path) -> Iterator[Path]:
    """The user's files that an import anywhere in this one may mean, inside functions too."""
    roots = [
        file.parent,
        *(Path(entry).resolve() for entry in sys.path if is_users(f"{Path(entry).resolve()}/")),
    ]
    try:
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
    except SyntaxError:  # importing it will say so
        return
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            package, level = getattr(node, "module", None) or "", getattr(node, "level", 0)
            for root in file.parents[level - 1 : level] if level else roots:
                for alias in node.names:
                    place = root
                    for part in filter(None, [*package.split("."), *alias.name.split(".")]):
                        place /= part
                        candidates = place.with_suffix(".py"), place / "__init__.py"
                        yield from (
                            each for each in candidates if each.is_file() and is_users(str(each))
                        )
