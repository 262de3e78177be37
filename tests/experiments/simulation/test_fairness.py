"""Rivals meet the same users, on the same budget."""

import numpy as np
import pytest

import recsandbox
from tests.worlds import CASES, command, pair, rankings


def test_a_long_page_buys_no_more_attention(run):
    result = run(
        data={"path": "sample"},
        agents={"count": 2000},
        session={"page_size": [2, 4, 10, 50], "max_pages": 25},
        recommenders=["als"],
    )
    likes = result.metrics.query("metric == 'n_like'").value
    assert likes.max() < 1.25 * likes.min()
    assert not result.impressions.query("not examined").watched.any()
    assert "page size rests on assumptions" in " ".join(result.findings.cautions)


def test_fatigue_is_charged_by_the_item_whatever_is_remembered(run):
    for memory, size in (("both", 4), ("none", 4), ("factual", 10)):
        pages = run(
            agents={"memory": memory}, session={"page_size": size, "early_exit": False}
        ).pages
        np.testing.assert_allclose(pages.fatigue, 1 - 0.85 ** (pages.page * size / 4), rtol=1e-6)


def test_listening_to_empty_critiques_wins_nothing(tmp_path):
    result = recsandbox.run(CASES / "listen-wins-on-extra-pages" / "config.yaml", tmp_path)
    assert (result.comparisons.value == 0).all()
    assert "too close to call" in result.verdict
    assert "Every recommender here gets that page" in " ".join(result.findings.cautions)


def test_users_missing_from_a_rankings_file_are_named_and_left_out_for_all(tmp_path):
    config, note = (
        CASES / "rankings-miss-users" / "config.yaml",
        "half has no list for 40 of the 80 users",
    )
    result = recsandbox.run(config, tmp_path)
    users = result.sessions.groupby("recommender").user_id.agg(set)
    assert users["half"] == users["popular"]
    assert len(users["half"]) == len(set(result.unlisted_users.user_id) - users["half"]) == 40
    assert note in " ".join(result.findings.cautions)
    assert note in command("check", config).stderr


@pytest.mark.parametrize("wrapper", ["diversify", "explore"])
def test_a_wrapper_keeps_a_recommenders_words(run, wrapper):
    class Chatty:
        def respond(self, talks, k):
            allowed = ([i for i in range(1001, 1161) if i not in talk.exclude] for talk in talks)
            return [
                recsandbox.Answer(items[:k], f"For {t.user_id}.")
                for t, items in zip(talks, allowed, strict=True)
            ]

    pages = run(recommenders=[{"use": Chatty, wrapper: 0.3}]).pages
    assert pages.answer.tolist() == [f"For {user}." for user in pages.user_id]


def test_pages_leave_out_valid_and_no_recommender_is_told_of_it(run, split):
    told = set()

    def in_order(user_id, k, exclude):
        told.update((user_id, item) for item in exclude)
        return [item for item in range(1001, 1161) if item not in exclude][:k]

    rivals = [
        in_order,
        "als",
        {"name": "e", "use": "als", "explore": 0.5},
        {"name": "l", "use": "als", "listen": 1},
    ]
    valid = split.valid.interactions[["user_id", "item_id"]]
    result = run(recommenders=rivals)
    assert result.impressions.merge(valid).empty
    assert (result.sessions.shown == 4 * result.sessions.pages).all()
    assert not told & set(valid.itertuples(index=False, name=None))
    assert len(run(agents={"knows": "train"}).impressions.merge(valid)) > 100


def test_a_bandit_that_memorises_each_users_likes_does_not_beat_als(run, data, split, tmp_path):
    env = recsandbox.make_vector_env(160, {"data": {"path": data}})
    likes, rng = np.zeros((160, 160)), np.random.default_rng(0)
    seen, _ = env.reset(seed=0)
    for _ in range(100):
        users = seen["user"][:, None]
        seen, *_ = env.step(np.argsort(-rng.random((160, 160)) * env.action_mask())[:, :4])
        np.add.at(likes, (users, seen["shown"]), seen["ratings"] > 3)
    assert not likes[split.valid.user, split.valid.item].any()
    lists = split.train.concat(*np.nonzero(likes), *np.zeros((2, np.count_nonzero(likes))))
    result = run(recommenders=["als", rankings("bandit", lists.interactions, tmp_path)])
    assert pair(result).better == "als"


def test_users_can_be_held_out_of_training(run, data):
    agents = {"hold_out": 0.25}
    judged = set(run(agents=agents).sessions.user_id)
    env = recsandbox.make_vector_env(4000, {"data": {"path": data}, "agents": agents})
    trained_on = set(env.log.user_ids[env.reset(seed=0)[0]["user"]])
    assert len(judged) == pytest.approx(40, abs=15)
    assert trained_on == set(range(1, 161)) - judged
    with pytest.raises(recsandbox.RecsandboxError, match="held out"):
        env.reset(options={"user_id": min(judged)})


@pytest.mark.parametrize(
    ("study", "table"),
    [("traits", "traits"), ("interactive", "conversations"), ("causal", "interventions")],
)
def test_a_study_uses_every_training_seed(run, study, table):
    def found(seed, **sections):
        own = {"causal": {"resamples": 10}} if study == "causal" else {}
        return run(study=study, recommenders=[{"use": "random", "seed": seed}], **own, **sections)[
            table
        ].value

    # The causal study's first four rows rest on items that it picks from all seeds together.
    each, both = [found(0), found(1009)], found(0, training_seeds=2)
    assert not each[0].equals(each[1])
    np.testing.assert_allclose(both[4:], np.mean(each, axis=0)[4:], atol=1e-8)
