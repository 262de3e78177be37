"""One structured call, and the shape of its reply."""

import json
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field


class Reply(BaseModel):
    """The base class of structured replies."""

    model_config = ConfigDict(json_schema_extra={"additionalProperties": False})


def _words(limit: int) -> tuple[Any, ...]:
    # Servers that enforce the schema stop at the limit. Where one does not, wordiness is no fault.
    return Field(json_schema_extra={"maxLength": limit}), AfterValidator(lambda text: text[:limit])


Phrase = Annotated[str, _words(60)[0], _words(60)[1]]
Sentences = Annotated[str, _words(300)[0], _words(300)[1]]


class FreeAnswer(Reply):
    """A reply in the model's own words."""

    answer: Sentences


@dataclass(frozen=True)
class Question:
    """One call: its prompts, and the type of its `reply`. Usage is counted by `kind`."""

    kind: str
    system: str
    """What is stable comes first, since servers cache prefixes."""
    user: str
    reply: type[Reply]
    replicate: tuple[int, ...] = ()
    """Tells apart askers whose prompts are the same, such as clones."""
    length: float = 1
    """How long the reply may be, in multiples of `llm.reply_tokens`."""
    logprobs: bool = False
    """Whether to ask how likely "yes" was at each yes-or-no in the reply."""
    in_format_1: "Question | None" = None
    """The same call as format version 1 worded it. A reply that was paid for then still answers it."""

    @property
    def text(self) -> str:
        """All that a provider may bill as input."""
        return self.system + self.user + schema_text(self.reply)


@cache
def schema_text(reply: type[Reply]) -> str:
    """The JSON schema with references inlined and titles dropped, which cost tokens on every call."""
    whole = reply.model_json_schema()

    def lean(node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            return lean(whole["$defs"][node["$ref"].rpartition("/")[2]])
        return {
            key: lean(inner)
            for key, inner in node.items()
            if key != "$defs" and not (key in ("title", "description") and isinstance(inner, str))
        }

    return json.dumps({"title": "reply"} | lean(whole), separators=(",", ":"))
