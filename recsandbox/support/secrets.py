"""Values that must never be shown, as a type that cannot be printed."""

import base64
import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from weakref import WeakSet

HIDDEN = "(hidden)"
SHORTEST = 6
"""A shorter piece of a secret would match ordinary words."""

_CREDENTIAL = re.compile(
    r"pass(w|ph|$)|secret|credential|(keys?|token|pwd|authorization|auth|headers|cookies?|query)$",
    re.IGNORECASE,
)
_PLAIN = re.compile(r"[a-z_ -]{0,12}|[\w.:+-]{0,8}|[\w/-]*\.\w{1,7}")
"""A word, a short code or a file's name."""
_URL = re.compile(r"(\w+://)([^/?#]*@)?([\w.:\[\]-]+)([/?#][^@]*)?")
_USUAL_PATH = re.compile(r"(/(v\d+(beta)?|api|openai))*/?")
_alive: "WeakSet[Secret]" = WeakSet()


class Secret:
    """A value that prints as "(hidden)". Only `reveal` gives it back."""

    def __init__(self, value: Any) -> None:
        self._value = value
        _alive.add(self)

    def reveal(self) -> Any:
        """The value itself."""
        return self._value

    def __repr__(self) -> str:
        return HIDDEN

    def pieces(self) -> Iterator[str]:
        """What someone else's message might quote of it."""
        keys = list(self._value) if isinstance(self._value, dict) else []
        for text in map(
            str, [*keys, *(leaf for leaf in leaves(self._value) if isinstance(leaf, str | int))]
        ):
            yield from (text, text.rpartition(" ")[2])  # the second is the token of "Bearer token"


class Url(Secret):
    """An address. It prints as its scheme and host, and its path if that is as plain as /v1."""

    def __repr__(self) -> str:
        if not (found := _URL.fullmatch(self._value)):
            return (
                self._value if re.fullmatch(r"local|auto|[\w.-]+:\d{1,5}", self._value) else HIDDEN
            )
        scheme, login, host, rest = found.groups("")
        path = rest if _USUAL_PATH.fullmatch(rest) else f"/{HIDDEN}"
        return f"{scheme}{f'{HIDDEN}@' * bool(login)}{host}{path}"

    def pieces(self) -> Iterator[str]:
        """The parts that it does not print, as a message might quote them."""
        shown = repr(self)
        for piece in re.split(r"[/:@?&=#]", self._value):
            if piece not in shown:
                yield from (piece, unquote(piece))
        if (found := _URL.fullmatch(self._value)) and found[2]:
            yield base64.b64encode(unquote(found[2][:-1]).encode()).decode()  # as a header holds it

    @classmethod
    def of(cls, given: Any) -> "Url":
        """A setting's text as an address."""
        if not isinstance(given, str | Secret):
            raise ValueError("write an address, as text.")
        return cls(revealed(given))

    @classmethod
    def of_web(cls, given: Any) -> "Url":
        """As `of`, for an address that must be HTTP or HTTPS."""
        url = cls.of(given)
        if not str(url.reveal()).startswith(("http://", "https://")):
            raise ValueError("start the address with http:// or https://.")
        return url


def names_credential(name: str) -> bool:
    """Whether an argument's or a header's name says that it holds a key."""
    return bool(_CREDENTIAL.search(name))


def concealed(name: str, value: Any, private: bool = False) -> Any:
    """An argument of someone else's code, with every text in it a Secret unless it is plainly none.

    With `private`, no text is taken as plain.
    """
    named = names_credential(name)
    if named and isinstance(value, dict) and not private:
        return Secret(value)  # whose keys may be the secret
    if isinstance(value, dict):
        return {key: concealed(str(key), inner, private) for key, inner in value.items()}
    if type(value) in (list, tuple):
        return type(value)(concealed(name, inner, private) for inner in value)
    if not isinstance(value, str):
        return Secret(value) if named and type(value) is int else value
    if "://" in value and not named:
        return Url(value)
    is_path = re.search("path$|(^|_)(file|dir|folder)$", name) and "@" not in value
    return (
        Secret(value)
        if value and (private or named or not (is_path or _PLAIN.fullmatch(value)))
        else value
    )


def revealed(value: Any) -> Any:
    """A value with each Secret in it opened, for the code that it was meant for."""
    if isinstance(value, dict):
        return {key: revealed(inner) for key, inner in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(revealed, value))
    return value.reveal() if isinstance(value, Secret) else value


def leaves(value: Any) -> Iterator[Any]:
    """Everything in nested dicts, lists and tuples."""
    if isinstance(value, dict | list | tuple):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from leaves(inner)
    else:
        yield value


def is_plain_data(value: Any) -> bool:
    """Whether it holds only text, numbers, dates and paths, and so no secret or other object."""
    return all(isinstance(leaf, str | int | float | date | Path | None) for leaf in leaves(value))


def from_environment() -> list[Secret]:
    """The keys that providers' clients read for themselves."""
    named = re.compile("(KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
    return [
        Secret(value)
        for name, value in os.environ.items()
        if named.search(name) and len(value) >= 8
    ]


def scrubbed(text: str, secrets: Iterable[Secret] | None = None, shortest: int = SHORTEST) -> str:
    """Someone else's text without the secrets that it echoes: by default, any that is in use."""
    secrets = [*_alive, *from_environment()] if secrets is None else secrets
    pieces = {piece for secret in secrets for piece in secret.pieces() if len(piece) >= shortest}
    for piece in sorted(pieces, key=len, reverse=True):
        text = text.replace(piece, HIDDEN)
    return text


@cache
def checksum(text: str) -> str:
    """Tells two secrets apart in a file. It is short and slow, so that it cannot give one away."""
    return hashlib.pbkdf2_hmac("sha256", text.encode(errors="replace"), b"recsandbox", 100_000)[
        :4
    ].hex()
