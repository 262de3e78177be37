"""A local user model as the simulated user of the beam search."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from recsandbox.agents.brains.local import LocalBrain
from recsandbox.agents.language.prompts import Person
from recsandbox.data.critique import Critique
from recsandbox.experiments.simulation.context import Lab
from recsandbox.experiments.studies.conversation.dialogue_user import DialogueUser


class LocalCritic:
    """Speaks for each of `people`, by the genres that they asked for and the items named so far."""

    def __init__(self, lab: Lab, people: Sequence[DialogueUser]) -> None:
        brain, names = lab.resources.brain(lab.config), lab.split.train.catalogue.genre_names
        self.model = (brain if isinstance(brain, LocalBrain) else LocalBrain(lab.mind)).user_model
        self.people = [
            Person(
                [
                    names[at]
                    for at in np.argsort(-each.genres, kind="stable")[:3]
                    if each.genres[at] > 0
                ],
                np.array(each.mentioned, int),
                np.full(len(each.mentioned), np.nan),
            )
            for each in people
        ]

    def score(self, who: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The model's chance of "yes" for each item."""
        (rows, slots), chances = np.nonzero(items >= 0), np.full(items.shape, np.nan)
        odds, _ = self.model.judge(
            [self.people[at] for at in who[rows]], items[rows, slots].tolist()
        )
        chances[rows, slots] = special.expit(odds)
        return chances

    def critique(self, who: np.ndarray, items: np.ndarray) -> Sequence[Critique | None]:
        """What the model wants changed about each row."""
        return self.model.critique([self.people[at] for at in who], items)
