"""Finding a user's own code by file, module or entry point, and noticing when it changes."""

import importlib.util
import inspect
import sys
import sysconfig
import traceback
import types
from collections.abc import Iterable, Mapping
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from recsandbox.support.errors import ConfigError, one_line, suggest
from recsandbox.support.storage import digest

user_modules: dict[str, types.ModuleType] = {}
"""The files that were loaded as plug-ins, and the user's own modules that they imported."""
_sources: dict[str, bytes] = {}
_brought_in: dict[str, list[str]] = {}


def is_ours(kind: type) -> bool:
    return kind.__module__.startswith("recsandbox.")


def is_file(target: object) -> bool:
    return isinstance(target, str) and target.rpartition(":")[0].endswith(".py")


def anchored(target: Any, folder: Path) -> Any:
    """A target whose file is given from `folder`, made absolute."""
    if not is_file(target):
        return target
    file, _, name = target.rpartition(":")
    return f"{(folder / Path(file).expanduser()).resolve()}:{name}"


def find(target: Any, kind: str, built_in: Mapping[str, str]) -> Any:
    """What `target` names. An object is returned as it is."""
    if not isinstance(target, str):
        return target
    installed = {} if target in built_in else entry_points(group=f"recsandbox.{kind}")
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
        raise ConfigError(f"{kind}: importing {place} failed with {blame(error)}") from error
    if not hasattr(module, name):
        public = [entry for entry in vars(module) if not entry.startswith("_")]
        raise ConfigError(f"{kind}: {place} has no '{name}'. {suggest(name, public)}")
    return getattr(module, name)


def fingerprint(target: Any, arguments: Iterable[Any] = ()) -> str:
    """Changes when the plug-in's code, the user's modules or a file among its arguments does."""
    module = sys.modules.get(getattr(target, "__module__", ""))
    files = [getattr(module, "__file__", None), *_imported_by(module)]
    package = sys.modules.get(getattr(module, "__name__", "").partition(".")[0])
    for folder in getattr(package, "__path__", []):
        files += sorted(map(str, Path(folder).rglob("*.py")))
    named = [Path(value) for value in arguments if isinstance(value, str) and len(value) < 250]
    stamps = [(path.stat().st_size, path.stat().st_mtime_ns) for path in named if path.is_file()]
    return digest(stamps, *(Path(file).read_bytes() for file in files if file))


def _imported_by(module: types.ModuleType | None) -> list[str]:
    """The files of the user's own that `module` uses, directly or not."""
    found: dict[str, None] = {}
    waiting = [module] if module else []
    while waiting:
        for value in list(vars(waiting.pop()).values()):
            home = value if isinstance(value, types.ModuleType) else inspect.getmodule(value)
            if home and (file := _own_file(home)) and file not in found:
                found[file] = None
                waiting.append(home)
    return [*found, *_brought_in.get(getattr(module, "__name__", ""), [])]


def blame(error: BaseException) -> str:
    """An error in someone else's code, with the last line of theirs that it passed through."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if _is_users(f.filename)]
    where = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return one_line(error) + where


def _is_users(file: str) -> bool:
    libraries = [sysconfig.get_path(key) for key in ("stdlib", "purelib", "platlib")]
    ours = str(Path(__file__).parents[1]) + "/"
    return Path(file).is_absolute() and not file.startswith((*libraries, ours))


def _own_file(module: types.ModuleType) -> str | None:
    file = vars(module).get("__file__")
    return file if file and _is_users(file) and Path(file).is_file() else None


def _run_file(file: Path) -> types.ModuleType:
    """Import from source, and again after an edit: bytecode is trusted by whole seconds."""
    _forget_edited()
    name = f"recsandbox_plugin_{digest(str(file))}"
    if name not in user_modules:
        if str(file.parent) not in sys.path:
            sys.path.append(str(file.parent))
        before, writes_bytecode = set(sys.modules), sys.dont_write_bytecode
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec
        assert spec.loader
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        sys.dont_write_bytecode = True
        try:
            importlib.invalidate_caches()
            spec.loader.exec_module(module)
        finally:
            sys.dont_write_bytecode = writes_bytecode
        for new in sorted(set(sys.modules) - before | {name}):
            if source := _own_file(sys.modules[new]):
                user_modules[new], _sources[new] = sys.modules[new], Path(source).read_bytes()
                _brought_in.setdefault(name, []).append(source)
    return user_modules.get(name) or sys.modules[name]


def _forget_edited() -> None:
    files = {name: _own_file(module) for name, module in user_modules.items()}
    if any(not file or Path(file).read_bytes() != _sources[name] for name, file in files.items()):
        for name in files:
            sys.modules.pop(name, None)
        user_modules.clear()
        _brought_in.clear()
