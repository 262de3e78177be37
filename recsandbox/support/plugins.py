"""Finding a user's own code by file, module or entry point."""

import importlib.util
import sys
import sysconfig
import traceback
import types
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from recsandbox.support.errors import ConfigError, one_line, suggest
from recsandbox.support.storage import digest

_INSTALLED = (
    *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")),
    f"{Path(__file__).parents[1]}/",
)
user_modules: dict[str, types.ModuleType] = {}
"""The files that were loaded as plug-ins, and the user's own modules that they imported."""
_sources: dict[str, bytes] = {}


def is_ours(kind: type) -> bool:
    """Whether a class is recsandbox's own."""
    return kind.__module__.startswith("recsandbox.")


def is_file(target: object) -> bool:
    """Whether a target has the form `file.py:Name`."""
    return isinstance(target, str) and target.rpartition(":")[0].endswith(".py")


def resolve_path(target: Any, folder: Path) -> Any:
    """A target whose file is given from `folder`, made absolute."""
    if not is_file(target):
        return target
    file, _, name = target.rpartition(":")
    return f"{(folder / Path(file).expanduser()).resolve()}:{name}"


def find(target: Any, kind: str, built_in: Mapping[str, str]) -> Any:
    """What `target` names: a built-in, an entry point of this `kind`, or a name in a file or module."""
    if not isinstance(target, str):
        return target
    installed = (
        {} if target in built_in or ":" in target else entry_points(group=f"recsandbox.{kind}")
    )
    known = {point.name: point.value for point in installed} | dict(built_in)
    place, _, name = known.get(target, target).rpartition(":")
    if target.endswith(".py"):
        raise ConfigError(f"{kind}: say what to use from {target}, as in {target}:MyClass.")
    if not place:
        raise ConfigError(
            f"{kind}: '{target}' is unknown. {suggest(target, known)} "
            "Your own is named as file.py:Name or package.module:Name."
        )
    if is_file(target) and not Path(place).is_file():
        raise ConfigError(f"{kind}: there is no {place}. Paths are relative to the config file.")
    try:
        module = (
            _run_file(Path(place).resolve()) if is_file(target) else importlib.import_module(place)
        )
    except Exception as error:
        raise ConfigError(
            f"{kind}: importing {place} failed with {describe_user_error(error)}"
        ) from error
    if not hasattr(module, name):
        public = [entry for entry in vars(module) if not entry.startswith("_")]
        raise ConfigError(f"{kind}: {place} has no '{name}'. {suggest(name, public)}")
    return getattr(module, name)


def describe_user_error(error: BaseException) -> str:
    """An error in someone else's code, with the last line of theirs that it passed through."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if is_users(f.filename)]
    where = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return one_line(error) + where


def is_users(file: str) -> bool:
    """Whether a file is the user's own: neither ours nor an installed library's."""
    return not file.startswith(_INSTALLED) and Path(file).is_absolute()


def own_file(module: types.ModuleType) -> str | None:
    """A module's file, if it is the user's own and no library's."""
    file = getattr(module, "__dict__", {}).get("__file__")
    return file if file and is_users(file) and Path(file).is_file() else None


def _run_file(file: Path) -> types.ModuleType:
    """Import from source, and again after an edit: bytecode is trusted by whole seconds."""
    _forget_edited()
    name = f"recsandbox_plugin_{digest(str(file))}"
    if name not in sys.modules:
        if str(file.parent) not in sys.path:
            sys.path.append(str(file.parent))
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec
        assert spec.loader
        with noting_imports():
            module = sys.modules[name] = importlib.util.module_from_spec(spec)
            try:
                spec.loader.exec_module(module)
            except BaseException:
                del sys.modules[name]
                raise
    return sys.modules[name]


@contextmanager
def noting_imports() -> Iterator[None]:
    """Note the user's modules that plug-ins import while they run, so that an edit reloads those too."""
    before, writes_bytecode = set(sys.modules), sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    try:
        importlib.invalidate_caches()
        yield
    finally:
        sys.dont_write_bytecode = writes_bytecode
        for name in sorted(set(sys.modules) - before):
            if source := own_file(sys.modules[name]):
                user_modules[name], _sources[name] = sys.modules[name], Path(source).read_bytes()


def _forget_edited() -> None:
    files = {name: own_file(module) for name, module in user_modules.items()}
    if any(not file or Path(file).read_bytes() != _sources[name] for name, file in files.items()):
        for name in files:
            sys.modules.pop(name, None)
        user_modules.clear()
