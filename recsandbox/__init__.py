"""Try recommenders on simulated users before trying them on real ones."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from recsandbox.agents.actions import Page, Reaction
    from recsandbox.agents.brain import Brain
    from recsandbox.data.log import Log
    from recsandbox.experiments.result import Result, open_run
    from recsandbox.experiments.runner import run
    from recsandbox.support.errors import RecsandboxError

__all__ = ["Brain", "Log", "Page", "Reaction", "RecsandboxError", "Result", "open_run", "run"]

_HOMES = {
    "Brain": "agents.brain",
    "Log": "data.log",
    "Page": "agents.actions",
    "Reaction": "agents.actions",
    "RecsandboxError": "support.errors",
    "Result": "experiments.result",
    "open_run": "experiments.result",
    "run": "experiments.runner",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts at once."""
    if name not in _HOMES:
        raise AttributeError(f"module 'recsandbox' has no attribute '{name}'")
    return getattr(import_module(f"recsandbox.{_HOMES[name]}"), name)
