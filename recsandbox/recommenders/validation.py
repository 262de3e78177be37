"""Errors that name the recommender at fault."""

from collections.abc import Iterator
from contextlib import contextmanager

from recsandbox.support.errors import LLMError, RecommenderError, RecsandboxError
from recsandbox.support.plugins import describe_user_error


def recommender_error(name: str, what: str) -> RecommenderError:
    """An error that goes on from the recommender's name with `what`."""
    return RecommenderError(f"Recommender '{name}' {what}")


@contextmanager
def calling(name: str, method: str) -> Iterator[None]:
    """Turn whatever a recommender's method raises into one line."""
    try:
        yield
    except (RecommenderError, LLMError):  # a spent budget or a dead server stops the whole run
        raise
    except RecsandboxError as error:
        raise recommender_error(name, f"failed in {method}: {error}") from error
    except Exception as error:
        raise recommender_error(
            name, f"failed in {method} with {describe_user_error(error)}"
        ) from error
