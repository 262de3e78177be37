"""The simulators of what a user says. Each gives an utterance for each situation, or None to leave."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count

import numpy as np

from recsandbox.data.critique import Critique
from recsandbox.experiments.studies.simulators.exchanges import Exchange, Index, Situation
from recsandbox.llm.local.model import LocalModel

Speaker = Callable[[Sequence[Situation]], list[str | None]]
LEAVES, EXAMPLES, MOST_TOKENS = "(leaves)", 4, 40
INSTRUCTION = (
    "A user chats with a recommender system to find a {noun}. "
    "The user writes one short, casual line at a time. "
    f"Once they have what they want, or give up, the line is {LEAVES}.\n\n"
)


def templates(
    known: Sequence[Exchange], genres: Sequence[str], rng: np.random.Generator
) -> Speaker:
    """The fitted brain's sentences, on random wishes. It leaves as often as the known users do."""
    later = [each.utterance is None for each in known if each.situation.turn > 1]

    def wish() -> str:
        more, less = (
            rng.choice(genres) if len(genres) and rng.random() < chance else None
            for chance in (0.9, 0.5)
        )
        return Critique(more, less, ("newer", "older", None)[rng.integers(3)]).sentence

    return lambda situations: [
        None if each.turn > 1 and rng.random() < np.mean(later) else wish() for each in situations
    ]


def prompted(model: LocalModel, noun: str, seed: int) -> Speaker:
    """A model that is only told what to be."""
    return _writing(
        model,
        lambda situations: [INSTRUCTION.format(noun=noun) + _prompt(each) for each in situations],
        seed,
    )


def in_context(
    model: LocalModel, known: Sequence[Exchange], rng: np.random.Generator, seed: int
) -> Speaker:
    """A model that is shown what real users said in the most similar situations."""
    index = Index(
        [each.situation.reply for each in known], rng, [each.situation.turn for each in known]
    )

    def prompts(situations: Sequence[Situation]) -> list[str]:
        nearest = index.nearest(
            [each.reply for each in situations], EXAMPLES, [each.turn for each in situations]
        )
        shown = (
            ["".join(_example(known[at], in_full=False)) for at in row[::-1]] for row in nearest
        )
        return [
            "\n".join([*examples, _prompt(each)])
            for examples, each in zip(shown, situations, strict=True)
        ]

    return _writing(model, prompts, seed)


def fine_tuned(model: LocalModel, seed: int) -> Speaker:
    """A model that was tuned on `lessons`."""
    return _writing(model, lambda situations: list(map(_prompt, situations)), seed)


def lessons(known: Sequence[Exchange], rng: np.random.Generator) -> Iterator[list[str]]:
    """The known exchanges as examples, in a new order each time round."""
    return (_example(known[at]) for _ in count() for at in rng.permutation(len(known)))


def _prompt(now: Situation, in_full: bool = True) -> str:
    lines = [f"User: {now.said}"] * bool(now.said and in_full) + [
        f"Recommender: {now.reply}"
    ] * bool(now.reply)
    return "\n".join([f"Turn {now.turn}", *lines, "User:"])


def _example(exchange: Exchange, in_full: bool = True) -> list[str]:
    said = LEAVES if exchange.utterance is None else exchange.utterance[: 8 * MOST_TOKENS]
    return [_prompt(exchange.situation, in_full), f" {said}\n"]


def _writing(
    model: LocalModel, prompts: Callable[[Sequence[Situation]], list[str]], seed: int
) -> Speaker:
    def speak(situations: Sequence[Situation]) -> list[str | None]:
        lines = model.lines(prompts(situations), MOST_TOKENS, seed)
        return [None if LEAVES in line or not line else line for line in lines]

    return speak
