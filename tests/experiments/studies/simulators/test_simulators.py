import json

import numpy as np

from recsandbox.experiments.studies.simulators import speakers
from recsandbox.experiments.studies.simulators.exchanges import Exchange, Situation
from recsandbox.llm.local.model import LocalModel
from tests.worlds import row


def arena(folder):
    """In CRSArena's form. Every utterance names its speaker, and the worse system keeps people longer."""
    rows = [
        {
            "conversation ID": f"c{number}", "user": {"id": f"p{number}"}, "agent": {"id": system},
            "metadata": {"sentiment": "satisfied" if system == "good" else "frustrated"},
            "conversation": [
                {"participant": who, "utterance": text}
                for _ in range(turns)
                for who, text in (("USER", (f"I want a film for p{number}p "
                "and my friends")), ("AGENT", f"Try {system}"))
            ],
        }
        for number in range(60)
        for system, turns in [("good", 1) if number % 2 else ("bad", 2)]
    ]  # fmt: skip
    (folder / "arena.json").write_text(json.dumps(rows))
    return {"study": "simulators", "simulators": {"dialogues": folder / "arena.json"}}


def test_no_simulator_sees_a_judged_person_or_the_unseen_policy(
    run, tiny_model, tmp_path, monkeypatch
):
    seen, tokens = [], LocalModel.tokens
    monkeypatch.setattr(
        LocalModel, "tokens", lambda self, pieces: seen.extend(pieces) or tokens(self, pieces)
    )
    result = run(**arena(tmp_path), train={"model": tiny_model, "steps": 2})
    corpus, text = (
        json.loads((result.folder / "transcripts-in-context.json").read_text()),
        " ".join(seen),
    )
    judged = {
        each["participant_id"] for side in corpus.values() for each in side if each["is_human"]
    }
    shown = {f"p{number}" for number in range(60) if f"p{number}p" in text}
    assert shown
    assert not shown & judged
    assert all(int(name[1:]) % 2 for name in shown)
    assert row(result.counterfactual, "worse", "turns", "people").value == 1
    assert row(result.simulators, "templates", "held-out balanced accuracy").value == 1
    assert result.verdict.startswith("Not clearly")


def test_a_simulator_that_copies_a_held_out_person_is_named(run, tiny_model, tmp_path, monkeypatch):
    def copies(*_):
        return lambda situations: [
            f"I want a film for p{at}p and my friends" for at in range(len(situations))
        ]

    monkeypatch.setattr(speakers, "in_context", copies)
    assert (
        "in-context wrote words that only a held-out person had said"
        in run(**arena(tmp_path), train={"model": tiny_model, "steps": 1}).verdict
    )


def test_the_examples_are_those_of_the_most_similar_situations():
    class Echo:
        def lines(self, prompts, *_):
            return prompts

    known = [
        Exchange(Situation(2, "", f"Try this {genre} film"), f"no {genre}")
        for genre in ("horror", "comedy") * 6
    ]
    (prompt,) = speakers.in_context(Echo(), known, np.random.default_rng(0), 0)(
        [Situation(2, "", "A horror film?")]
    )
    assert (prompt.count("no horror"), prompt.count("no comedy")) == (4, 0)
