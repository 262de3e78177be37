import os
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

import recsandbox


@pytest.fixture
def config(data):
    return {"data": {"path": str(data)}}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("reward", "action", "timeline"),
    [
        ("likes", "page", None),
        ("watches", "vector", {}),
        ("rating", "scores", None),
        ("satisfaction", "page", {}),
        ("gated", "vector", None),
    ],
)
def test_it_passes_gymnasiums_checker_and_can_be_pickled(config, reward, action, timeline):
    env = gymnasium.make(
        "recsandbox/Browse-v0", config=config | {"timeline": timeline}, reward=reward, action=action
    )
    assert check_env(env) is None
    env.reset(seed=1)
    copy, action = pickle.loads(pickle.dumps(env)), env.action_space.sample()
    assert data_equivalence(env.step(action), copy.step(action), exact=True)
    assert env.action_masks().shape == (4 * 160,)
    assert not {"items", "keys", "values"} & set(env.observation_space)


def test_leaving_terminates_and_the_page_limit_truncates(config):
    env, endings = recsandbox.make_env(config, "watches"), set()
    for seed in range(100):
        env.reset(seed=seed)
        left = stopped = False
        while not (left or stopped):
            seen, reward, left, stopped, _ = env.step(np.flatnonzero(env.action_mask())[:4])
            assert reward == seen["watched"].sum()
            assert (seen["shown"] >= 0).all()
        assert stopped == (seen["page"] == 5) != left
        endings.add(left)
    assert endings == {True, False}
    with pytest.raises(recsandbox.RecsandboxError, match="reset"):
        env.step([0, 1, 2, 3])


def test_a_repeated_or_known_item_wastes_its_slot(config):
    env = recsandbox.make_env(config)
    env.reset(seed=0, options={"user_id": 7})
    known = env.log.item_ids.get_loc(env.log.interactions.query("user_id == 7").item_id.iloc[0])
    first, second = np.flatnonzero(env.action_mask())[:2]
    with pytest.raises(recsandbox.RecsandboxError, match="not item ids"):
        env.step([1001, 1002, 1003, 1004])
    assert env.step([first, first, known, second])[0]["shown"].tolist() == [first, -1, -1, second]


def test_the_vector_form_restarts_finished_sessions(config):
    env = recsandbox.make_vector_env(32, config, reward=lambda page, did: page.number)
    env.reset(seed=0)
    env.action_space.seed(0)
    over = np.zeros(32, bool)
    for _ in range(20):
        seen, rewards, left, stopped, _ = env.step(env.action_space.sample())
        assert seen in env.observation_space
        assert ((seen["page"] == 0) == over).all()
        assert (rewards == seen["page"]).all()
        over = left | stopped


def test_an_llm_brain_works_too(config, server):
    llm = {"agents": {"brain": "llm"}, "llm": {"model": "openai:mock", "base_url": server.url}}
    env = recsandbox.make_env(config | llm)
    env.reset(seed=0)
    assert env.step(np.flatnonzero(env.action_mask())[:4])[0]["page"] == 1
    assert len(server.requests) == 2


def test_the_vector_form_honours_lists_of_seeds_and_reset_masks(config):
    many, one = (
        gymnasium.make_vec("recsandbox/Browse-v0", 3, config=config),
        recsandbox.make_env(config),
    )
    users = [one.reset(seed=seed)[0]["user"] for seed in (5, 6, 7, 2**70)]
    assert many.reset(seed=5)[0]["user"].tolist() == users[:3]
    assert many.reset(seed=[7, 2**70, 5])[0]["user"].tolist() == [users[2], users[3], users[0]]
    many.step(np.argsort(~many.action_mask(), kind="stable")[:, :4])
    seen, _ = many.reset(
        seed=[None, 6, None], options={"reset_mask": np.array([False, True, False])}
    )
    assert (seen["user"].tolist(), seen["page"].tolist()) == (
        [users[2], users[1], users[0]],
        [1, 0, 1],
    )
    with pytest.raises(recsandbox.RecsandboxError, match="3 entries"):
        many.reset(seed=[1, 2])


def test_an_episode_spans_days(config):
    env, endings, lengths = (
        recsandbox.make_env(config | {"timeline": {"days": 20}}, action="vector"),
        set(),
        [],
    )
    for seed in range(30):
        seen, _ = env.reset(seed=seed)
        left, stopped, days, recent = False, False, set(), set()
        while not (left or stopped):
            days.add(round(20 * seen["progress"][1]))
            recent.add(seen["recent"].tobytes())
            seen, _, left, stopped, _ = env.step(np.r_[seen["state"][:8], 0, 0])
        endings.add(left)
        lengths.append((len(days), len(recent)))
    assert endings == {True, False}
    assert (np.mean(lengths, axis=0) > 3).all()


@pytest.mark.parametrize("action", ["page", "vector", "scores"])
def test_a_policy_goes_back_into_compare_and_observes_the_same(config, run, action):
    env, observed = recsandbox.make_env(config, action=action), []

    def policy(seen):
        observed.append(seen)
        if action == "page":
            return seen["user"] % 4 + 16 * seen["page"] + np.arange(0, 16, 4)
        taste = np.r_[seen["state"][:8], 0, 0]
        return taste if action == "vector" else seen["candidates"] @ taste

    result = run(recommenders=["random", env.as_recommender(policy)])
    assert result.verdict.startswith("policy wins")
    assert all(seen in env.observation_space for seen in observed[::37])
    start = env.reset(options={"user_id": 1})[0]
    assert data_equivalence(observed[0], start, exact=True)
    assert any(seen["watched"].any() for seen in observed)


@pytest.mark.skipif(
    not os.environ.get("RECSANDBOX_PPO"), reason="it takes minutes: set RECSANDBOX_PPO=1"
)
def test_ppo_beats_popular_on_users_that_it_never_met(tmp_path):
    from benchmarks.days.learning import against_popular

    comparisons = against_popular("sample", False, tmp_path).comparisons
    lead = comparisons.query("metric == 'n_like' and better == 'ppo' and worse == 'popular'")
    assert lead.settled.tolist() == [True]


def test_a_policy_is_refused_where_it_may_have_seen_test(config, run):
    entry = recsandbox.make_env(config, action="vector").as_recommender(lambda seen: np.ones(10))
    with pytest.raises(recsandbox.RecsandboxError, match="another seed"):
        run(recommenders=[entry], seed=1)
