import json

import numpy as np
import pytest
import yaml
from typer.testing import CliRunner

import recsandbox
from recsandbox.cli import app
from recsandbox.support.errors import ConfigError

GATE = {"n_like": 0.02, "s_sat": 0.01}


class Chatty:
    def fit(self, log):
        print("fitting")
        self.counts = log.popularity

    def score(self, user_ids):
        return np.tile(self.counts, (len(user_ids), 1))


class LikesAnything(recsandbox.Brain):
    def react(self, page, memory, max_pages):
        did = recsandbox.Reaction.blank(page)
        did.watched = did.aligned = page.items >= 0
        did.rating = np.full(page.items.shape, 5.0)
        return did


@pytest.mark.parametrize(
    ("candidate", "agents", "status", "outcome"),
    [
        ("als", "all", 0, "pass"),
        ("random", "all", 3, "fail"),
        ({"use": "popular", "explore": 0.1}, 40, 3, "too little evidence"),
        ("als", 10, 3, "too little evidence"),
    ],
)
def test_the_exit_status(candidate, agents, status, outcome, data, tmp_path):
    entry = {"name": "candidate"} | (
        candidate if isinstance(candidate, dict) else {"use": candidate}
    )
    config = {
        "data": {"path": str(data)},
        "agents": {"count": agents},
        "recommenders": [{"name": "prod", "use": "popular"}, entry],
        "compare": {"baseline": "prod", "gate": GATE},
    }
    (tmp_path / "gate.yaml").write_text(yaml.safe_dump(config))
    words = ["run", str(tmp_path / "gate.yaml"), "--out", str(tmp_path / "out")]
    ran, again = CliRunner().invoke(app, words), CliRunner().invoke(app, [*words, "--json"])
    assert (ran.exit_code, again.exit_code) == (status, status)
    assert "Why agents left" in ran.stdout
    printed = json.loads(again.stdout)
    assert (printed["passed"], printed["gate"][0]["outcome"]) == (not status, outcome)
    assert (
        f"The gate is {'not ' * bool(status)}passed"
        in (tmp_path / "out" / "summary.md").read_text()
    )


def test_json_stays_json_when_a_plug_in_prints(data, tmp_path):
    config = {"data": {"path": str(data)}, "recommenders": [f"{__file__}:Chatty"]}
    (tmp_path / "a.yaml").write_text(yaml.safe_dump(config))
    ran = CliRunner().invoke(
        app, ["run", str(tmp_path / "a.yaml"), "--out", str(tmp_path / "out"), "--json"]
    )
    assert json.loads(ran.stdout)["passed"] is None


def test_agents_that_like_anything_cannot_pass_a_worse_candidate(run):
    result = run(
        recommenders=["als", "random"], agents={"brain": LikesAnything}, compare={"gate": GATE}
    )
    assert result.gate.lift.tolist() == [0, 0]
    assert result.gate.outcome.tolist() == ["fail", "too little evidence"]
    assert result.passed is False


def test_a_gain_can_be_asked_for_and_less_concentration_is_better(run):
    gate = {"n_like": -50, "coverage": -0.1, "exposure_gini": 0, "diversity": 0.1}
    result = run(compare={"gate": gate})
    assert result.gate.outcome.tolist() == ["fail", "pass", "pass", "fail"]
    assert result.gate.set_index("metric").lift["exposure_gini"] < 0
    assert result.comparisons.set_index("metric").better["exposure_gini"] == "als"


def test_every_cell_of_a_sweep_must_pass(run):
    result = run(
        sweep={"recommenders.als.use": ["als", "random"]}, compare={"gate": {"n_like": 0.02}}
    )
    assert (result.gate.outcome.tolist(), result.passed) == (["pass", "fail"], False)
    assert "With recommenders.als.use=random: The gate is not passed" in result.verdict


@pytest.mark.parametrize(
    ("compare", "message"),
    [
        ({"gate": {"n_likes": 0.02}}, "Did you mean 'n_like'"),
        ({"gate": {"n_like": 2}}, "0.02 for 2%"),
        ({"gate": {"value": 0.1}}, "needs values"),
        ({"gate": {"provider_gini": 0.1}}, "compare.segments"),
        ({"baseline": "prod"}, "no recommender is called"),
        ({"segments": ["plan"]}, "data.users"),
        ({"metrics": {"n_like": len}}, "cannot be the name"),
        ({"metrics": ["absent.py:f"]}, "there is no"),
    ],
)
def test_a_bad_section_is_refused_before_any_browsing(run, compare, message, capfd):
    with pytest.raises(ConfigError, match=message):
        run(compare=compare)
    assert "Browsing" not in capfd.readouterr().err
