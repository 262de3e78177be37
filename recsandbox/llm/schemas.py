"""Replies that agents, recommenders and judges share: a wish by attributes, and yes-or-no answers."""

from functools import cache
from typing import Annotated, Any, Literal

from pydantic import Field, create_model
from pydantic.json_schema import SkipJsonSchema

from recsandbox.data.critique import Critique
from recsandbox.llm.request import Reply, Sentences

NONE = "none"


@cache
def wish_reply(genres: tuple[str, ...]) -> type[Reply]:
    """The reply type for a critique in these genres."""
    genre: Any = Literal[(*genres, NONE)]
    return create_model(
        "Wish",
        __base__=Reply,
        more=genre,
        less=genre,
        era=Literal["newer", "older", "none"],
        sentence=Sentences,
    )


def critique_of(reply: Any) -> Critique:
    """Such a reply as a `Critique`."""
    more, less, era = (
        None if value == NONE else value for value in (reply.more, reply.less, reply.era)
    )
    return Critique(more, less, era, reply.sentence)


@cache
def yes_or_no_reply(count: int) -> type[Reply]:
    """The reply type for `count` answers of yes or no."""
    answers = Annotated[list[Literal["yes", "no"]], Field(min_length=count, max_length=count)]
    return create_model(
        "Answers", __base__=Reply, answers=answers, chances=(SkipJsonSchema[list[float]], [])
    )


def chances_of(reply: Any) -> list[float]:
    """The probability of each "yes" where the server gave log-probabilities, and otherwise 1 or 0."""
    if len(reply.chances) == len(reply.answers):
        return reply.chances
    return [float(answer == "yes") for answer in reply.answers]
