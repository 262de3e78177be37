"""The turns of real dialogues at which a recommender named a new item, in folds by participant."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from recsandbox.data import linalg
from recsandbox.data.genres import genres_named
from recsandbox.data.log import Log
from recsandbox.data.readers.dialogues import Dialogue
from recsandbox.experiments.studies.conversation import dialogue_user
from recsandbox.experiments.studies.conversation.critics import FittedCritic
from recsandbox.experiments.studies.conversation.dialogue_user import DialogueStats, DialogueUser
from recsandbox.experiments.studies.conversation.titles import TitleIndex
from recsandbox.support import draws

FOLDS = 5
TRANSCRIPT_LENGTH = 1500


@dataclass(eq=False)
class TargetTurn:
    """A turn at which the recommender named new items, the `targets`."""

    dialogue: Dialogue
    person: DialogueUser
    targets: list[int]


@dataclass
class Coverage:
    """How many new titles recommenders named, and how many of those the catalogue has."""

    named: int = 0
    matched: int = 0


def target_turns(
    dialogues: Sequence[Dialogue], log: Log, coverage: Coverage
) -> Iterator[TargetTurn]:
    """Every target turn of the dialogues. Titles are counted into `coverage`."""
    index = TitleIndex(log.catalogue, log.popularity)
    for dialogue in dialogues:
        named: dict[str, int | None] = {}
        person = DialogueUser("", "", (), (), np.zeros(len(log.catalogue.genre_names)))
        for turn in dialogue.turns:
            new = {title: index.find(title) for title in turn.titles if title not in named}
            items = tuple(
                dict.fromkeys(
                    item
                    for item in new.values()
                    if item is not None and item not in person.mentioned
                )
            )
            named |= new
            if not turn.by_user:
                coverage.named += len(new)
                coverage.matched += sum(item is not None for item in new.values())
                if items:
                    yield TargetTurn(dialogue, person, list(items))
            line = f"{'You' if turn.by_user else 'Recommender'}: {turn.text}"
            person = person._replace(
                transcript=f"{person.transcript}\n{line}"[-TRANSCRIPT_LENGTH:],
                mentioned=person.mentioned + items,
            )
            if turn.by_user:
                words = turn.text
                for title in turn.titles:
                    words = words.replace(title, "")
                asked = genres_named(words, log.catalogue)
                genres = asked + person.genres / 2 if asked.any() else person.genres
                person = person._replace(
                    words=f"{person.words} {words}", own=person.own + items, genres=genres
                )


@dataclass
class Fold:
    """The turns of some participants to score, and others' turns to learn from."""

    held_out: list[TargetTurn]
    training: list[TargetTurn]
    """From dialogues in which no held-out participant took part, on either side."""

    def stats(self, log: Log) -> DialogueStats:
        """The counts of the training dialogues."""
        last = {id(turn.dialogue): turn for turn in self.training}.values()
        lists = [[*turn.person.mentioned, *turn.targets] for turn in last]
        suggested = _matrix([turn.targets for turn in self.training], log.shape[1])
        genres = np.array([m.person.genres for m in self.training]).reshape(
            len(self.training), log.catalogue.genres.shape[1]
        )
        return DialogueStats(
            _matrix(lists, log.shape[1]),
            suggested.sum(axis=0).A1,
            linalg.unit_rows(genres).T @ suggested,
        )

    def log_with_dialogues(self, log: Log) -> Log:
        """The log, with each training dialogue as one more user."""
        together, users = self.stats(log).together.tocoo(), log.shape[0]
        grown = replace(
            log, user_ids=pd.RangeIndex(users + together.shape[0]), precedes_held_out=False
        )
        return grown.concat_latest(
            together.row + users, together.col, np.full(together.nnz, np.nan)
        )

    def critic(self, log: Log, seed: int) -> FittedCritic:
        """A critic for the held-out people, fitted on inner folds so that no answer leaks."""
        rng, training = draws.generator(seed, "strangers"), []
        for inner in folds(self.training, seed + 1):
            stats = inner.stats(log)
            for block in linalg.blocks(len(inner.held_out), log.shape[1]):
                some = inner.held_out[block]
                found = dialogue_user.features([turn.person for turn in some], stats, log)
                training.append(dialogue_user.examples(found, [turn.targets for turn in some], rng))
        return dialogue_user.critic(
            [turn.person for turn in self.held_out], self.stats(log), log, training
        )


def folds(turns: Sequence[TargetTurn], seed: int) -> Iterator[Fold]:
    """The turns, in folds by participant."""
    people = pd.Index(sorted({turn.dialogue.participant for turn in turns}))
    order = people[np.argsort(draws.mix(draws.stream(seed, "folds"), draws.id_keys(people)))]
    for number in range(min(FOLDS, len(people))):
        group = set(order[number::FOLDS])
        held_out = [m for m in turns if m.dialogue.participant in group]
        yield Fold(
            held_out,
            [m for m in turns if not group & {m.dialogue.participant, m.dialogue.partner}],
        )


def _matrix(lists: Sequence[Sequence[int]], columns: int) -> sparse.csr_matrix:
    starts, items = np.cumsum([0, *map(len, lists)]), [item for row in lists for item in row]
    return sparse.csr_matrix(
        (np.ones(len(items), np.float32), items, starts), (len(lists), columns)
    )
