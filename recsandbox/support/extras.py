"""The libraries that are installed only with an extra."""

from collections.abc import Iterator
from contextlib import contextmanager

from recsandbox.support.errors import ConfigError


def missing(extra: str, purpose: str) -> ConfigError:
    """The error that says which `extra` some `purpose` needs."""
    return ConfigError(
        f"{purpose} needs the {extra} extra. In recsandbox's folder, run: pip install '.[{extra}]'"
    )


@contextmanager
def needed(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import into that error."""
    try:
        yield
    except ModuleNotFoundError:
        raise missing(extra, purpose) from None
