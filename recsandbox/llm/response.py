"""What came back of one attempt at a call, and what it cost."""

import json
import re
from typing import Any

from recsandbox.llm.budget import Tokens
from recsandbox.llm.errors import Fault, classify
from recsandbox.llm.request import Question
from recsandbox.support import extras

with extras.needed("llm", "A chat model"):
    from langchain_core.callbacks import BaseCallbackHandler
    from langchain_core.outputs import LLMResult

MOST_CHARACTERS_A_TOKEN = 6
"""Prose has about 4 and JSON fewer, so a server that counts more to a token is not believed."""


class Response(BaseCallbackHandler):
    """What came back of one attempt. It keeps the raw message, which the structured output drops."""

    def __init__(self, extras: list[str], limit: int) -> None:
        self.extras, self.limit = extras, limit
        self.message: Any = None
        self.error: BaseException | None = None
        self.reply = ""
        """The valid reply as JSON, if there was one."""

    def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        """Keep the raw message."""
        self.message = getattr(response.generations[0][0], "message", None)

    @property
    def _completion(self) -> Any:
        """OpenAI's client raises on a cut-off reply, and hands it over in the error."""
        return getattr(self.error, "completion", None)

    @property
    def text(self) -> str:
        """All that the model visibly wrote."""
        if self._completion:
            return self._completion.choices[0].message.content or ""
        calls = getattr(self.message, "tool_calls", [])
        arguments = (
            json.dumps(call["args"], ensure_ascii=False, separators=(",", ":")) for call in calls
        )
        return str(getattr(self.message, "text", "")) + "".join(arguments)

    @property
    def reported(self) -> Tokens:
        """What the server says that the call used: zeros if it says nothing."""
        if used := getattr(self.message, "usage_metadata", None):
            return Tokens(used["input_tokens"] or 0, used["output_tokens"] or 0)
        if used := getattr(self._completion, "usage", None):
            return Tokens(used.prompt_tokens or 0, used.completion_tokens or 0)
        return Tokens(0, 0)

    def used(self, question: Question, worst: Tokens) -> tuple[Tokens, bool]:
        """What to book, and whether that is the server's word. A count that is too low is not taken."""
        (read, written), text = self.reported, self.text
        reads = read * MOST_CHARACTERS_A_TOKEN >= len(question.system + question.user)
        writes = written * MOST_CHARACTERS_A_TOKEN >= max(len(text), 1)
        unknown = max(worst.written, len(text.encode(errors="replace")))
        return Tokens(
            read if reads else worst.read, written if writes else unknown
        ), reads and writes

    @property
    def least_written(self) -> int:
        """The fewest tokens that the reply can have taken."""
        return max(self.reported.written, len(self.text) // MOST_CHARACTERS_A_TOKEN)

    @property
    def overran(self) -> bool:
        """Whether the server wrote more than was booked."""
        return self.least_written > self.limit

    @property
    def fault(self) -> Fault:
        """What kind of failure it was, if it has an `error`."""
        return Fault.BAD_REPLY if self.cut_off or not self.error else classify(self.error)

    @property
    def cut_off(self) -> bool:
        """Whether the reply ended at its limit."""
        about = getattr(self.message, "response_metadata", {})
        why = " ".join(
            str(about.get(key))
            for key in ("finish_reason", "stop_reason", "done_reason", "incomplete_details")
        )
        return "LengthFinishReason" in type(self.error).__name__ or bool(
            re.search("length|max_(output_)?tokens", why.lower())
        )
