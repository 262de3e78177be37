"""What the user model learns from: scoring an item, rating it and critiquing a list, as in GRSU."""

from collections.abc import Iterator, Sequence

import numpy as np

from recsandbox.agents.language.prompts import LISTED, NO, RATING, STARS, YES, Person, UserPrompts
from recsandbox.data.critique import WANTED, contrast
from recsandbox.support.errors import DataError

CRITIQUES, WITHOUT_FIGURES = 0.08, 0.25
"""Shares of the examples. A new item has no figures, so the model must learn to judge by titles too."""


def examples(prompts: UserPrompts, rng: np.random.Generator) -> Iterator[Sequence[str]]:
    """Examples without end, from what agents know. Half of the items are chosen, and half are not.

    The others are real skips if the log has them, and otherwise drawn evenly from the catalogue.
    """
    log, mind = prompts.log, prompts.mind
    users = np.flatnonzero((log.activity > 1) & (log.activity < log.shape[1]))
    if not len(users):
        raise DataError(
            "No user has two known items, so there is nothing to learn from. Bring more data."
        )
    shown, shares = mind.impressions, log.popularity / len(log)
    sides = (
        [np.flatnonzero(shown.watched == did) for did in (False, True)]
        if mind.sees_impressions
        else []
    )
    while True:
        user, is_chosen, figures = (
            rng.choice(users),
            rng.random() < 0.5,
            rng.random() >= WITHOUT_FIGURES,
        )
        if log.catalogue.genre_names and rng.random() < CRITIQUES:
            yield _critique(
                prompts, prompts.person(user), rng.choice(len(shares), LISTED, p=shares), rng
            )
            continue
        if sides:
            row = rng.choice(sides[is_chosen])
            user, item = shown.user[row], shown.item[row]
        else:
            item = _item(prompts, user, is_chosen, rng)
        person = prompts.person(user)
        places = np.flatnonzero(person.items == item)
        own = person.ratings[places[0]] if len(places) else None
        question = prompts.question(person.without(places), item, figures, own)
        stars = prompts.stars(np.array(own if is_chosen and own is not None else np.nan))
        yield [question, YES if is_chosen else NO] + (
            [] if np.isnan(stars) else [RATING, STARS[round(float(stars)) - 1]]
        )


def _item(prompts: UserPrompts, user: int, is_chosen: bool, rng: np.random.Generator) -> int:
    own = prompts.log.item[prompts.log.rows_of(user)]
    if is_chosen:
        return rng.choice(own)
    while (item := int(rng.integers(prompts.log.shape[1]))) in own:
        pass
    return item


def _critique(
    prompts: UserPrompts, person: Person, items: np.ndarray, rng: np.random.Generator
) -> list[str]:
    """The critique points from the list to items that the person chose, which the prompt does not count."""
    hidden = rng.permutation(len(person.items))[: min(WANTED, len(person.items) // 2)]
    (critique,) = contrast(prompts.log.catalogue, person.items[hidden][None], items[None])
    return [prompts.list_question(person.without(hidden), items), prompts.words_of(critique)]
