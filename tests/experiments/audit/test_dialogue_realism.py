import json

import numpy as np
import pytest

from recsandbox.support.errors import DataError
from tests.worlds import SHARED, needs_real_data


@pytest.fixture
def audit_dialogues(run, tmp_path):
    rng = np.random.default_rng(0)

    def session(number, human, policy):
        words = ["um", "got", "any", "films?"] if human else ["Please", "recommend", "more"]
        turns = [
            " ".join(rng.choice(words, 5))
            for _ in range(rng.integers(2, 5) + 3 * (policy == "worse" and human))
        ]
        row = {
            "session_id": number,
            "participant_id": f"p{number}",
            "policy": policy,
            "user_turns": turns,
        }
        return (
            row
            | {"is_human": human, "annotations": {"human": human}}
            | ({} if human else {"simulator_training_sessions": [1]})
        )

    def audit_dialogues(change=lambda corpus: None):
        train = [session(n, n % 2 == 1, "better") for n in range(120)]
        heldout = [
            session(n, n % 2 == 1, "better" if n % 4 < 2 else "worse") for n in range(120, 360)
        ]
        change(corpus := {"train": train, "heldout": heldout})
        (tmp_path / "dialogues.json").write_text(json.dumps(corpus))
        return run(study="audit", audit={"dialogues": tmp_path / "dialogues.json"})

    return audit_dialogues


def test_dialogues_get_all_three_checks(audit_dialogues):
    result = audit_dialogues()
    control, _, accuracy, likeness = result.hls.value
    assert (accuracy, control, likeness) == (
        1,
        pytest.approx(0.5, abs=0.15),
        pytest.approx(0, abs=0.1),
    )
    turns = result.counterfactual.query("statistic == 'turns'").set_index("shift").value
    assert turns.tolist() == pytest.approx([3, 0, -3], abs=0.5)


def test_the_discriminator_sees_no_label(audit_dialogues):
    def same_words(corpus):
        for row in corpus["train"] + corpus["heldout"]:
            row["user_turns"] = ["hello"]

    assert audit_dialogues(same_words).hls.value[2] == 0.5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"participant_id": "p3"}, "share the participant_id 'p3'"),
        ({"session_id": 3}, "share the session_id '3'"),
        ({"simulator_training_sessions": [121]}, "trained on the held-out session '121'"),
        ({"user_turns": "hello"}, "heldout.0.user_turns"),
    ],
)
def test_dialogues_that_leak_are_refused(audit_dialogues, change, message):
    with pytest.raises(DataError, match=message):
        audit_dialogues(lambda corpus: corpus["heldout"][0].update(change))


@needs_real_data
@pytest.mark.parametrize("name", ["crsarena-dial", "redial"])
def test_people_do_not_fail_as_people(run, name):
    card = run(study="audit", audit={"dialogues": SHARED / name}).scorecard
    assert len(card) == 2
    assert "fail" not in set(card.outcome)
