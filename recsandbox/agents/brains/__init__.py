"""What decides for agents: the `Brain` interface, and the fitted, LLM, hybrid and local brains."""

from typing import Any

from recsandbox.agents.brains.base import Brain
from recsandbox.support import plugins
from recsandbox.support.errors import ConfigError

BUILT_IN = {
    "fitted": f"{__name__}.fitted:FittedBrain",
    "llm": f"{__name__}.llm:LLMBrain",
    "hybrid": f"{__name__}.llm:HybridBrain",
    "local": f"{__name__}.local:LocalBrain",
}


def brain_class(given: Any) -> type[Brain]:
    """The class that `agents.brain` names."""
    found = plugins.find(given, "brains", BUILT_IN)
    if not (isinstance(found, type) and issubclass(found, Brain)):
        raise ConfigError(f"agents.brain: {found!r} is not a brain. Subclass recsandbox.Brain.")
    return found
