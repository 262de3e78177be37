"""Language models that run in this process, on transformers, and their training, on TRL and PEFT."""

import os
from importlib.util import find_spec

from recsandbox.support import extras

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # or each trainer reports itself to the hub


def require_libraries() -> None:
    """Refuse to go on without the `train` extra."""
    if not all(map(find_spec, ("transformers", "peft", "trl"))):
        raise extras.missing("train", "A local model")
