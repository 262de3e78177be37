"""The realism checks for dialogues."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel, ValidationError

from recsandbox.data.readers.dialogues import Dialogue, read_dialogues
from recsandbox.data.readers.tabular import read_text
from recsandbox.experiments.audit import two_sample
from recsandbox.experiments.audit.scorecard import Scorecard
from recsandbox.experiments.results.findings import Section
from recsandbox.support.errors import DataError

BEHAVIOUR = ["turns", "words a turn", "share of questions", "variety of words"]


class Session(BaseModel, coerce_numbers_to_str=True):
    """One dialogue, as a row of the JSON file that the audit reads."""

    session_id: str
    participant_id: str
    policy: str
    user_turns: list[str]
    is_human: bool
    annotations: dict[str, object] | None = None
    simulator_training_sessions: list[str] | None = None


class Corpus(BaseModel):
    """Dialogues for the discriminator to learn from, and others to judge it on."""

    train: list[Session]
    heldout: list[Session]

    def __add__(self, other: "Corpus") -> "Corpus":
        return Corpus(train=self.train + other.train, heldout=self.heldout + other.heldout)

    @classmethod
    def divided(cls, sessions: Sequence[Session], seed: int) -> "Corpus":
        """The sessions, in two halves by participant."""
        learns = two_sample.halves(
            pd.Series([session.participant_id for session in sessions]), seed, "discriminator"
        )
        train, heldout = (
            [s for s, side in zip(sessions, learns, strict=True) if side == wanted]
            for wanted in (True, False)
        )
        return cls(train=train, heldout=heldout)


def read_corpus(path: Path, seed: int) -> Corpus:
    """A JSON file of `train` and `heldout` rows, or a published data set, divided by participant."""
    text = read_text(path).lstrip() if path.is_file() and path.suffix.lower() == ".json" else ""
    if not text.startswith("{"):
        return Corpus.divided(of_people(read_dialogues(path)), seed)
    try:
        return Corpus.model_validate(json.loads(text))
    except ValidationError as error:
        fault = error.errors()[0]
        raise DataError(
            f"{path.name}, {'.'.join(map(str, fault['loc']))}: {fault['msg']}. Mend that row."
        ) from None
    except ValueError as error:
        raise DataError(f"{path.name} is not JSON ({error}). Mend it there.") from None


def assess(
    corpus: Corpus, source: str | None, seed: int, card: Scorecard
) -> tuple[Section, dict[str, pd.DataFrame]]:
    """Add the realism checks to `card`, and return their section and tables. `source` is a policy."""
    refuse_leaks(corpus)
    train, heldout = statistics_of(corpus.train), statistics_of(corpus.heldout)
    statistics = [
        name
        for name in heldout.columns.drop([*two_sample.LABELS, "text"])
        if heldout[name].notna().any()
    ]
    aligned = two_sample.alignment(heldout, statistics, seed)
    alike = two_sample.likeness(train, heldout, [*BEHAVIOUR, "text"], seed)
    shown, text = (
        two_sample.tables(aligned, alike, card),
        ["The discriminator sees the user's words and nothing else."],
    )
    stored = {"plsa": aligned, "hls": alike.frame()}
    policies = sorted(set(heldout["policy"][heldout["is_human"]]))
    source = source or _source_policy(corpus, policies)
    if source not in policies:
        raise DataError(
            f"audit.source_policy: no held-out person met '{source}'. Choose from {policies}."
        )
    trained_on = {name for row in corpus.heldout for name in row.simulator_training_sessions or ()}
    met = {row.policy for row in corpus.train if row.session_id in trained_on}
    for unseen in (policy for policy in policies if policy != source):
        if unseen in met:
            text.append(
                f"The simulator was trained under '{unseen}', so that policy is no counterfactual."
            )
            continue
        moved = two_sample.shifts(heldout, statistics, source, unseen)
        shown.append(
            moved.table(f"Counterfactual validation: from {source} to {unseen}", signed=True)
        )
        stored["counterfactual"] = pd.concat(
            [stored.get("counterfactual"), moved.frame().assign(source=source, unseen=unseen)]
        )
    card.subject = "The simulated dialogues"
    if heldout["is_human"].all():
        card.subject = "Other people"
        text.append(
            "There are no simulated dialogues here, so the checks are of people against people."
        )
    return Section(title="Dialogue realism", text=text, tables=shown), stored


def of_people(dialogues: list[Dialogue]) -> list[Session]:
    """Real dialogues as sessions. Where people said whether they were satisfied, policies are the
    better and the worse half."""
    rates = (
        pd.Series([d.annotations.get("satisfied", np.nan) for d in dialogues])
        .groupby([d.policy for d in dialogues])
        .mean()
        .dropna()
    )
    policy = {name: "better" if rate >= rates.median() else "worse" for name, rate in rates.items()}
    sessions = {
        d.session: Session(
            session_id=d.session,
            participant_id=d.participant,
            policy=policy.get(d.policy, d.policy),
            user_turns=[turn.text for turn in d.turns if turn.by_user],
            is_human=True,
            annotations=dict(d.annotations),
        )
        for d in dialogues
    }
    return list(sessions.values())


def _source_policy(corpus: Corpus, policies: list[str]) -> str:
    learned = {row.policy for row in corpus.train if row.is_human}
    return next((policy for policy in policies if policy in learned), policies[0])


def refuse_leaks(corpus: Corpus) -> None:
    """Raise if the two sides share anything, or a simulator has learned from the held-out side."""
    if not corpus.train or not any(row.is_human for row in corpus.heldout):
        raise DataError("The dialogues need train rows, and held-out rows from people. Add them.")
    for key in ("session_id", "participant_id"):
        if shared := {getattr(row, key) for row in corpus.train} & {
            getattr(row, key) for row in corpus.heldout
        }:
            raise DataError(
                f"train and heldout share the {key} '{min(shared)}'. Keep each on one side."
            )
    rows = corpus.train + corpus.heldout
    if undeclared := [
        row for row in rows if not row.is_human and row.simulator_training_sessions is None
    ]:
        raise DataError(
            f"Simulated session '{undeclared[0].session_id}' has no simulator_training_sessions. "
            "List the sessions that its simulator learned from, or write []."
        )
    trained_on = {name for row in rows for name in row.simulator_training_sessions or ()}
    if leaked := trained_on & {row.session_id for row in corpus.heldout}:
        raise DataError(
            f"The simulator was trained on the held-out session '{min(leaked)}'. Move it to train."
        )


def statistics_of(sessions: list[Session]) -> pd.DataFrame:
    """A row for each session, as the checks take it."""

    def row(session: Session) -> dict[str, object]:
        turns = session.user_turns
        words, count = " ".join(turns).lower().split(), max(len(turns), 1)
        behaviour = (
            len(turns),
            len(words) / count,
            sum("?" in turn for turn in turns) / count,
            len(set(words)) / max(len(words), 1),
        )
        noted = {
            f"annotation: {k}": float(v)
            for k, v in (session.annotations or {}).items()
            if isinstance(v, int | float)
        }
        labels = {
            "participant": session.participant_id,
            "is_human": session.is_human,
            "policy": session.policy,
        }
        return (
            labels
            | {"text": " ".join(turns)}
            | dict(zip(BEHAVIOUR, behaviour, strict=True))
            | noted
        )

    return pd.DataFrame(map(row, sessions))
