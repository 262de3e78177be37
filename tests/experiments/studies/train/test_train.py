import json
from itertools import islice

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import recsandbox
from recsandbox.agents.language.examples import examples
from recsandbox.agents.language.prompts import YES, UserPrompts
from recsandbox.cli import app
from recsandbox.data.critique import Critique
from recsandbox.llm.local import tuning
from recsandbox.llm.local.model import LocalModel, Word
from recsandbox.llm.settings import LLMSettings
from recsandbox.memory import embeddings
from recsandbox.support.errors import ConfigError, LLMError
from tests.worlds import mind_of


@pytest.fixture(scope="module")
def trained(data, tiny_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    config = {
        "data": {"path": str(data)},
        "train": {"model": tiny_model, "steps": 20, "questions": 40},
    }
    (folder / "train.yaml").write_text(json.dumps(config))
    CliRunner().invoke(
        app,
        ["train", str(folder / "train.yaml"), "--out", str(folder / "user")],
        catch_exceptions=False,
    )
    return recsandbox.open_run(folder / "user")


@pytest.fixture
def prompts(split):
    mind = mind_of(split)
    mind.wording = LLMSettings()
    return UserPrompts(mind, embeddings.from_log(mind.knowledge.log))


def test_it_reports_before_and_after_beside_the_baselines_and_writes_no_pickle(trained):
    areas = trained.metrics.query("metric == 'auc'").set_index("condition").value
    assert list(areas.index) == ["before", "after", "popularity", "fitted"]
    assert areas.before != areas.after
    assert areas.fitted > 0.7
    assert {file.suffix for file in (trained.folder / "model").iterdir()} == {
        ".json",
        ".safetensors",
    }


def test_the_model_is_a_brain_at_any_batch_size(trained, run):
    config = {
        "llm": {"model": str(trained.folder)},
        "recommenders": [{"use": "als", "listen": 1}],
        "session": {"max_pages": 2, "critiques": "always"},
    }
    first, second = (
        run(**config, agents={"brain": "llm", "count": 8}, execution={"batch_size": size})
        for size in (3, 100)
    )
    pd.testing.assert_frame_equal(first.impressions, second.impressions)
    assert first.impressions.p_watch.nunique() > 8
    assert set(first.impressions.would_rate) <= {1, 2, 3, 4, 5}
    assert len(first.critiques) >= 8
    assert "usage" not in first
    assert "tuned on what these agents know" in " ".join(first.findings.cautions)
    other = run(**config, agents={"brain": "llm", "count": 1, "knows": "train"})
    assert "may have seen test" in " ".join(other.findings.cautions)


def test_the_model_is_the_conversation_studys_scorer_and_critic(
    trained, run, dialogues, monkeypatch
):
    asked, lines = [], LocalModel.lines
    monkeypatch.setattr(
        LocalModel,
        "lines",
        lambda self, prompts, *more: asked.extend(prompts) or lines(self, prompts, *more),
    )
    section = {
        "dialogues": dialogues,
        "most_turns": 5,
        "search": {"roots": 2, "beams": 1, "children": 1, "depth": 2},
    }
    result = run(
        study="conversation",
        conversation=section,
        recommenders=["popular"],
        llm={"model": str(trained.folder)},
        agents={"brain": "llm"},
    )
    assert "local brain" in result.findings.subtitle
    assert asked
    assert all(prompt.startswith("User likes") for prompt in asked)


def test_examples_hold_no_test_item_and_never_give_the_answer_away(prompts, split):
    for question, answer, *rating in islice(examples(prompts, np.random.default_rng(0)), 400):
        if "New: " in question:
            history, _, item = question.partition("New: ")
            assert f"{item.partition(' (')[0]} " not in history
            assert bool(rating) == (answer == YES)
    user, item = split.train.user[0], split.train.item[0]
    person, log = prompts.person(user), prompts.log
    mean = np.delete(log.rating, log.find(np.array([user]), np.array([item]))[0])[
        np.delete(log.item, log.find(np.array([user]), np.array([item]))[0]) == item
    ].mean()
    assert f"rated {mean:.1f}" in prompts.question(person, item, own=split.train.rating[0])
    assert not set(person.items) & set(split.test.item[split.test.rows_of(user)])


def test_a_critique_reads_back(prompts):
    for critique in (Critique("Drama", "Horror", "older"), Critique()):
        assert prompts.critique_of(prompts.words_of(critique).strip()) == critique
    assert prompts.critique_of("<script>, less") == Critique()


def test_tuning_teaches_what_the_examples_say_and_resumes(tiny_model, tmp_path, monkeypatch):
    yes, no = Word(" yes"), Word(" no")

    def lessons(rng):
        while True:
            yield ["Drama", yes] if rng.random() < 0.5 else ["Horror", no]

    def stop_at_ten(done, *_):
        if done == 25:
            raise KeyboardInterrupt

    monkeypatch.setattr(tuning, "SECONDS_BETWEEN_SAVES", 0)
    with monkeypatch.context() as patch:
        patch.setattr("recsandbox.support.progress.report", stop_at_ten)
        with pytest.raises(KeyboardInterrupt):
            tuning.fine_tune(LocalModel(tiny_model), lessons, tuning.Budget(1, 40), tmp_path, 0)
    assert tuning.Checkpoint(tmp_path, tuning.Budget(1), 0).steps == 9
    assert (
        tuning.fine_tune(LocalModel(tiny_model), lessons, tuning.Budget(1, 40), tmp_path, 0).steps
        == 40
    )
    odds = LocalModel(str(tmp_path)).odds(["Drama", "Horror"], (yes, no), (yes,), (yes, no))
    assert np.sign(odds[:, 0] - odds[:, 1]).tolist() == [1, -1]
    assert (
        0.3
        <= tuning.fine_tune(
            LocalModel(tiny_model), lessons, tuning.Budget(0.3), tmp_path / "timed", 0
        ).seconds
        < 3
    )


def test_grpo_raises_a_reward(tiny_model, tmp_path):
    def reward(_, lines):
        return [sum(map(str.isalpha, line)) / max(len(line), 1) for line in lines]

    tuning.reinforce(
        LocalModel(tiny_model), ["Drama", "Horror"], reward, 2, tuning.Budget(1, 200), tmp_path, 0
    )
    before, after = (
        np.mean(reward(None, LocalModel(name).lines(["Drama"] * 500, 2, 0)))
        for name in (tiny_model, str(tmp_path))
    )
    assert after > before + 0.02


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"llm": {"model": "runs/absent"}}, ConfigError, "there is no folder"),
        (
            {"llm": {"model": "local:absent/absent"}, "agents": {"brain": "llm"}},
            LLMError,
            "Cannot load",
        ),
        (
            {"llm": {"model": "local:absent/absent"}, "agents": {"brain": "hybrid"}},
            ConfigError,
            "takes a chat model",
        ),
        ({"agents": {"brain": "local"}}, ConfigError, "needs a local llm.model"),
    ],
)
def test_a_wrong_model_is_named(run, changes, error, message):
    with pytest.raises(error, match=message):
        run(**changes)
