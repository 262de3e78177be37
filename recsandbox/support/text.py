"""Users' and models' text, made safe to show."""

import re

_CONTROLS = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """With a mark in place of each character that would steer a terminal or break XML."""
    return _CONTROLS.sub("?", text)
