import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import recsandbox


@pytest.fixture
def config(data):
    return {"data": {"path": str(data)}}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("reward", ["likes", "watches", "rating", "satisfaction"])
def test_it_passes_gymnasiums_checker(config, reward):
    assert check_env(recsandbox.make_env(config, reward)) is None


def test_leaving_terminates_and_the_page_limit_truncates(config):
    env, endings = recsandbox.make_env(config, "watches"), set()
    for seed in range(100):
        env.reset(seed=seed)
        left = stopped = False
        while not (left or stopped):
            seen, reward, left, stopped, _ = env.step(np.flatnonzero(env.action_mask())[:4])
            assert reward == seen["watched"].sum()
            assert (seen["items"] >= 0).all()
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
    assert env.step([first, first, known, second])[0]["items"].tolist() == [first, -1, -1, second]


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
