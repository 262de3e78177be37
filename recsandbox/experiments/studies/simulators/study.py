"""Which simulator of what a user says comes nearest to people?"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from recsandbox.data.readers.dialogues import Dialogue, read_dialogues
from recsandbox.experiments.audit import dialogue_realism
from recsandbox.experiments.audit.dialogue_realism import Corpus, Session
from recsandbox.experiments.results.findings import Findings
from recsandbox.experiments.simulation.context import Lab
from recsandbox.experiments.studies.base import Study
from recsandbox.experiments.studies.simulators import checks, speakers
from recsandbox.experiments.studies.simulators.exchanges import (
    LONGEST_TURN,
    Exchange,
    LoggedRecommender,
    Situation,
    exchanges,
)
from recsandbox.experiments.studies.simulators.speakers import Speaker
from recsandbox.llm.local.model import LocalModel
from recsandbox.support import draws
from recsandbox.support.errors import ConfigError, DataError, suggest

BUILDING_SHARE, FEWEST_PARTICIPANTS, EPOCHS = 0.4, 20, 3


class Simulators(Study):
    """Templates, and `train.model` prompted, in-context and fine-tuned, against people that none
    of them saw."""

    follows_timeline = False

    dialogues: Path
    """CRSArena-Dial, ReDial or INSPIRED: a file or a folder."""
    source_policy: str | None = None
    """The policy that the simulators are built under: by default the first. CRSArena's are
    `better` and `worse`."""

    def inputs(self) -> list[Path]:
        """The dialogues."""
        return [self.dialogues]

    def conduct(self, lab: Lab) -> Findings:
        """Build each simulator from some participants, and check it against the others."""
        model, seed = LocalModel(lab.config.train.model), lab.config.seed
        real = {each.session: each for each in read_dialogues(lab.config.path(self.dialogues))}
        people = dialogue_realism.of_people(list(real.values()))
        everyone = draws.generator(seed, "participants").permutation(
            sorted({each.participant_id for each in people})
        )
        if len(everyone) < FEWEST_PARTICIPANTS:
            raise DataError(
                f"The dialogues have under {FEWEST_PARTICIPANTS} participants. Bring more."
            )
        others = everyone[round(BUILDING_SHARE * len(everyone)) :]
        rank = {name: at for at, name in enumerate(others)}
        built = [each for each in people if each.participant_id not in rank]
        policies = sorted({each.policy for each in built})
        if (source := self.source_policy or policies[0]) not in policies:
            raise ConfigError(
                f"simulators.source_policy: '{source}' is unknown. {suggest(source, policies)}"
            )
        learned = [each.session_id for each in built if each.policy == source]
        known = [exchange for name in learned for exchange in exchanges(real[name])]
        recommenders = _stand_ins([real[each.session_id] for each in built], seed)
        judged = sorted(
            (each for each in people if each.participant_id in rank),
            key=lambda each: rank[each.participant_id],
        )
        corpus = Corpus.divided(judged, seed)
        # A simulated user takes over only which recommender a real one met.
        seats = [each for each in judged if real[each.session_id].policy in recommenders][
            : lab.config.train.questions
        ]
        partners, found = [recommenders[real[each.session_id].policy] for each in seats], {}
        longest = int(
            np.quantile(
                [each.situation.turn - 1 for each in known if each.utterance is None],
                0.99,
                method="higher",
            )
        )
        for name, speaker in _speakers(lab, model, known):
            with lab.stage(f"Conversing: {name}"):
                said = _converse(speaker, partners, longest)
            found[name] = corpus + _as_corpus(seats, said, corpus, learned)
        return checks.findings(
            lab, found, source, {each.utterance or "" for each in known}, model.label
        )


def _speakers(
    lab: Lab, model: LocalModel, known: Sequence[Exchange]
) -> Iterator[tuple[str, Speaker]]:
    from recsandbox.llm.local import tuning  # slow to import

    seed, settings, catalogue = lab.config.seed, lab.config.train, lab.split.train.catalogue
    yield (
        "templates",
        speakers.templates(known, catalogue.genre_names, draws.generator(seed, "templates")),
    )
    yield "prompted", speakers.prompted(model, catalogue.noun, seed)
    yield "in-context", speakers.in_context(model, known, draws.generator(seed, "examples"), seed)
    with lab.stage(f"Training {model.label}"):
        most = EPOCHS * len(known) / tuning.examples_a_step(model)
        budget, folder = (
            tuning.Budget(60 * settings.minutes, settings.steps, most),
            lab.work_folder("speaker"),
        )
        tuning.fine_tune(model, partial(speakers.lessons, known), budget, folder, seed)
    yield "fine-tuned", speakers.fine_tuned(LocalModel(str(folder)), seed)


def _stand_ins(dialogues: Sequence[Dialogue], seed: int) -> Mapping[str, LoggedRecommender]:
    spoken = [each for each in dialogues if any(turn.by_user for turn in each.turns)]
    return {
        name: LoggedRecommender(
            [each for each in spoken if each.policy == name], draws.generator(seed, name)
        )
        for name in {each.policy for each in spoken}
    }


def _converse(
    speaker: Speaker, partners: Sequence[LoggedRecommender], longest: int
) -> list[list[str]]:
    """What a simulated user says to each partner, until it leaves or has had the `longest` dialogue."""
    said, active = [list[str]() for _ in partners], dict.fromkeys(range(len(partners)), Situation())
    for turn in range(1, longest + 1):
        utterances, active = dict(zip(active, speaker(list(active.values())), strict=True)), {}
        for at, words in utterances.items():
            if words is not None:
                said[at].append(words)
                active[at] = Situation(turn + 1, words[:LONGEST_TURN], partners[at].reply(words))
        if not active:
            break
    return said


def _as_corpus(
    seats: Sequence[Session], said: Sequence[list[str]], real: Corpus, learned: list[str]
) -> Corpus:
    """Simulated dialogues, each on the side of the real one whose seat it took."""
    held_out, found = {each.session_id for each in real.heldout}, Corpus(train=[], heldout=[])
    for seat, turns in zip(seats, said, strict=True):
        (found.heldout if seat.session_id in held_out else found.train).append(
            Session(
                session_id=f"simulated {seat.session_id}", participant_id=f"simulated {seat.participant_id}",
                policy=seat.policy, user_turns=turns, is_human=False, simulator_training_sessions=learned,
            )
        )  # fmt: skip
    return found
