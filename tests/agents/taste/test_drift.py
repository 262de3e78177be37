import numpy as np
import pandas as pd
import pytest

import recsandbox
from recsandbox.data.history import History
from recsandbox.memory.records import Recent
from tests.worlds import MIDNIGHT, brain_of, drifting, pair, sessions_of, split_of

DATA = drifting()
EVERYTHING = np.tile(np.arange(300, dtype=np.int32), (300, 1))


def chances_before_and_after(brain, watches):
    """Each agent's chance for every item, before and after its row of `watches` enters its memory."""
    found = []
    for fed in (watches[:, :0], watches):
        sessions = sessions_of(brain, page_size=300, max_pages=1, early_exit=False)
        sessions.begin(sessions.rows)
        sessions.memory.write(
            sessions.rows,
            np.c_[fed, EVERYTHING[:, :1] - 1],
            np.c_[fed >= 0, np.zeros((300, 1), bool)],
            np.zeros((300, 4)),
            np.zeros((300, 3)),
        )
        found.append(sessions.show(sessions.rows, EVERYTHING)[1].p_watch)
    return found


@pytest.fixture(scope="module")
def walks():
    return split_of(**DATA)


def test_an_agent_follows_what_it_has_just_watched(walks):
    later = History.of(walks.test).item.reshape(300, 6)
    before, after = chances_before_and_after(brain_of(walks), later[:, :3])
    further = (later[:, 2:3] + np.arange(10, 14)) % 300
    assert (
        np.take_along_axis(after, further, 1).mean()
        > 1.8 * np.take_along_axis(before, further, 1).mean()
    )
    is_new = walks.past.matrix.toarray() == 0
    assert before[is_new].mean() == pytest.approx(
        walks.test.matrix.toarray()[is_new].mean(), rel=0.15
    )


@pytest.mark.parametrize("agents", [{"drift": False}, {"memory": "emotional"}])
def test_it_takes_factual_memory_and_can_be_turned_off(walks, agents):
    np.testing.assert_array_equal(
        *chances_before_and_after(brain_of(walks, **agents), EVERYTHING[:, :3])
    )


def test_with_shuffled_order_tastes_do_not_move():
    times = (
        DATA["path"].groupby("user_id").timestamp.transform(np.random.default_rng(0).permutation)
    )
    brain = brain_of(split_of(DATA["path"].assign(timestamp=times), items=DATA["items"]))
    np.testing.assert_array_equal(*chances_before_and_after(brain, EVERYTHING[:, :3]))


def test_both_witnesses_prefer_sequential_to_its_frozen_self(tmp_path):
    rivals = ["sequential", {"name": "frozen", "use": "sequential", "frozen": True}]
    config = {
        "data": DATA,
        "recommenders": rivals,
        "session": {"early_exit": False},
        "agents": {"count": 900},
    }
    result = recsandbox.run(config, tmp_path)
    assert (pair(result, "n_view").better, pair(result, "n_view").evidence) == (
        "sequential",
        "confirmed",
    )
    first = result.impressions.query("page == 1").groupby("recommender").item_id.agg(list)
    assert first["sequential"] == first["frozen"]


@pytest.mark.parametrize("pull", [0, 2])
def test_responses_follow_the_last_watch_only_where_people_do(pull):
    rng, last, rows = np.random.default_rng(0), np.zeros(400), []
    for step in range(80):
        item = rng.integers(1200, size=400)
        watched = rng.random(400) < 1 / (1 + np.exp(1.5 - pull * (item % 4 == last)))
        last = np.where(watched, item % 4, last)
        rows.append(
            pd.DataFrame(
                {"user": range(400), "item": item, "clicked": watched, "time": MIDNIGHT + step}
            )
        )
    items = pd.DataFrame(
        {"item_id": range(1200), "genres": [f"G{item % 4}" for item in range(1200)]}
    )
    model = brain_of(split_of(pd.concat(rows), items=items)).taste
    users, shown = np.arange(400, dtype=np.int32), np.full((400, 1), 5, np.int32)
    like, unlike = (
        model.predict(users, shown, Recent.of(np.full((400, 1), item, np.int32)))[0].mean()
        for item in (9, 10)
    )
    assert model.moves == bool(pull)
    assert like - unlike == pytest.approx(pull, abs=0.5 * pull)


def test_a_list_does_not_get_better_by_being_browsed(tmp_path):
    config = {
        "data": DATA,
        "recommenders": [{"use": "sequential", "frozen": True}],
        "session": {"early_exit": False},
    }
    moving, fixed = (
        recsandbox.run(config | {"agents": {"drift": drift}}, tmp_path / str(drift))
        .impressions.query("page > 1")
        .p_watch
        for drift in (True, False)
    )
    assert not moving.equals(fixed)
    assert moving.mean() == pytest.approx(fixed.mean(), rel=0.2)
