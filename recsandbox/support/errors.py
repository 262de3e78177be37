"""The errors that a user can fix. Each message is one line that names the cause and the fix."""

from collections.abc import Iterable
from difflib import get_close_matches

from recsandbox.support.secrets import scrubbed
from recsandbox.support.text import printable


class RecsandboxError(Exception):
    """The root of every error that recsandbox raises on purpose."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(scrubbed(message)))


class ConfigError(RecsandboxError):
    """A setting is misspelt, missing or impossible."""


class DataError(RecsandboxError):
    """A data file is missing, or cannot be read without guessing."""


class RecommenderError(RecsandboxError):
    """A recommender crashed or broke the interface."""


class LLMError(RecsandboxError):
    """A model cannot be reached, keeps failing or has used up its budget."""


def suggest(name: object, choices: Iterable[str]) -> str:
    """What to try in place of an unknown name."""
    choices = list(choices)
    close = get_close_matches(str(name).lower(), choices, n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(choices)}."


def one_line(error: BaseException) -> str:
    """Someone else's exception, short enough to quote in ours."""
    return " ".join(scrubbed(f"{type(error).__name__}: {error}").split())[:300]
