import json

import numpy as np
import pytest
import yaml
from typer.testing import CliRunner

import recsandbox
from recsandbox.cli import app
from recsandbox.support.errors import ConfigError, RecommenderError
from tests.worlds import rankings, world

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


class Crashes(Chatty):
    def fit(self, log):
        raise ValueError


@pytest.mark.parametrize("baseline", ["popular", "Crashes"])
def test_a_crash_passes_no_gate_and_heads_the_summary(run, baseline, tmp_path):
    with pytest.raises(RecommenderError):
        run(
            tmp_path / "out",
            recommenders=["popular", "als", Crashes],
            compare={"gate": GATE, "baseline": baseline},
        )
    assert recsandbox.open_run(tmp_path / "out").passed is False
    head = (tmp_path / "out" / "summary.md").read_text().partition("<details>")[0]
    assert "**Incomplete.**" in head
    assert "The gate is not passed" in head


def test_an_unchanged_ranker_passes_but_not_by_leaving_users_out(run, tmp_path):
    ratings, items = world()
    pairs = ratings[["user_id"]].drop_duplicates().merge(items, how="cross")
    rivals = [
        rankings(name, pairs[pairs.user_id <= last], tmp_path)
        for name, last in (("prod", 160), ("some", 120))
    ]
    assert run(
        recommenders=[rivals[0], rivals[0] | {"name": "same"}], compare={"gate": {"n_like": 0}}
    ).passed
    assert (
        run(recommenders=rivals, compare={"gate": GATE}).gate.reason[0]
        == "it has no list for 25% of the baseline's users"
    )


def test_a_total_over_days_cannot_pass_a_real_loss_that_the_agents_miss(run, split, tmp_path):
    pairs = (
        world()[0][["user_id"]]
        .drop_duplicates()
        .merge(world()[1], how="cross")
        .query("user_id % 4 == item_id % 4")
    )
    misses = pairs.merge(split.test.interactions, how="left").query("timestamp.isna()")
    rivals = [rankings("prod", pairs, tmp_path), rankings("misses", misses, tmp_path)]
    result = run(
        recommenders=rivals,
        timeline={"days": 1, "daily": True},
        compare={"gate": {"total_likes": 0.5}},
    )
    assert "loss past the limit that the agents miss" in result.gate.reason[0]
    assert "held-out behaviour favours prod over misses" in result.verdict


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
