"""A client that makes no call: it counts what each would take, and makes up a reply."""

import json
import random
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from recsandbox.llm.client import Client
from recsandbox.llm.request import Question, schema_text
from recsandbox.llm.settings import LLMSettings

CHARACTERS_A_TOKEN = 3.6


class DryRunClient(Client):
    """Counts calls and tokens by kind. Its agents leave after a page with `leave_chance`."""

    def __init__(self, settings: LLMSettings, leave_chance: float) -> None:
        super().__init__(settings)
        self.leave_chance, self._random = leave_chance, random.Random(0)
        self._asked_before: set[str] = set()
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)

    def ask(self, questions: Iterable[Question]) -> list[Any]:
        """A made-up valid reply to each question."""
        replies = []
        for question in questions:
            reply = json.dumps(self._invent(json.loads(schema_text(question.reply))))
            read, written = (
                round(len(text) / CHARACTERS_A_TOKEN) for text in (question.text, reply)
            )
            if (key := self._key(question)) not in self._asked_before:  # or the cache would answer
                self._asked_before.add(key)
                self.counts[question.kind].update(calls=1, input_tokens=read, output_tokens=written)
            replies.append(question.reply.model_validate_json(reply))
        return replies

    def _invent(self, schema: dict[str, Any], name: str = "") -> Any:
        if "enum" in schema or "const" in schema:
            return self._random.choice(schema.get("enum") or [schema["const"]])
        match schema["type"]:
            case "object":
                return {
                    key: self._invent(inner, key) for key, inner in schema["properties"].items()
                }
            case "array":
                return [self._invent(schema["items"]) for _ in range(schema.get("minItems", 1))]
            case "boolean":
                return self._random.random() < (self.leave_chance if name == "leave" else 0.4)
            case "string":
                return "word " * (schema["maxLength"] // 8)
        return self._random.randint(schema["minimum"], schema["maximum"])
