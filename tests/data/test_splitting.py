import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recsandbox.support.errors import DataError
from tests.worlds import split_of, world

ROWS = world(users=40)[0]


def feed(seed):
    """Sessions of five impressions, with repeats, from users who join at different times."""
    rng, session = np.random.default_rng(seed), np.arange(1000) // 5
    return pd.DataFrame({
        "user_id": rng.integers(session[::5] // 8 + 2)[session], "item_id": rng.integers(200, size=1000),
        "timestamp": 3 * session + rng.integers(9, size=1000), "session_id": session,
        "clicked": rng.random(1000) < 0.5,
    })  # fmt: skip


def parts(split):
    return split.train, split.valid, split.test


@given(seed=st.integers(0, 99), method=st.sampled_from(["global", "time", "last", "random"]))
def test_each_event_lands_in_one_part_with_its_session_whatever_the_order(seed, method):
    log = feed(seed)
    split = split_of(log, split=method)
    sessions = [set(part.events.session_id) for part in parts(split)]
    assert sum(len(part.events) for part in parts(split)) == len(log)
    assert sum(map(len, sessions)) == log.session_id.nunique()
    pairs = log[log.clicked].drop_duplicates(["user_id", "item_id"])
    assert sum(map(len, parts(split))) == len(pairs)
    assert split_of(log.sample(frac=1, random_state=0), split=method).digest == split.digest


def test_a_global_split_has_no_future_in_train_and_keeps_new_users_and_items():
    newcomer = pd.DataFrame({"user_id": [99], "item_id": 9999, "rating": 5, "timestamp": 2 * 10**9})
    split = split_of(pd.concat([ROWS, newcomer]), split="global")
    assert (
        split.train.time.max()
        < split.valid.time.min()
        <= split.valid.time.max()
        < split.test.time.min()
    )
    assert split.test.interactions.iloc[-1][["user_id", "item_id"]].tolist() == [99, 9999]
    assert split.shares == (0.6, 0.2, 0.2)


def test_last_holds_out_each_users_last_event_and_if_asked_the_one_before():
    usual = split_of(ROWS, split="last")
    assert (len(usual.valid), len(usual.test)) == (0, 40)
    split, latest = (
        split_of(ROWS, split="last", shares=[0.6, 0.2, 0.2]),
        ROWS.sort_values("timestamp").groupby("user_id").timestamp,
    )
    for part, place in ((split.test, -1), (split.valid, -2)):
        assert sorted(part.time) == sorted(latest.nth(place))
    assert split.shares[2] == pytest.approx(40 / len(ROWS), rel=0.02)


def test_later_events_never_change_what_train_holds():
    log = pd.DataFrame({
        "user": 1, "time": range(10), "item": [1, 1, 1, 2, 3, 4, 5, 6, 2, 7],
        "event": ["purchase", "view", "impression"] + ["view"] * 5 + ["purchase", "view"],
    })  # fmt: skip
    split = split_of(log, split="time")
    assert split.train.interactions.set_index("item_id").rating.to_dict() == {
        1: 1,
        2: 0,
        3: 0,
        4: 0,
    }
    assert (split.test.interactions.item_id.tolist(), split.test.events.item_id.tolist()) == (
        [7],
        [2, 7],
    )


def test_within_a_part_the_latest_rating_of_a_pair_stands():
    log = pd.DataFrame(
        {
            "user": 1,
            "time": range(10),
            "item": [1, 1, 1, *range(2, 9)],
            "rating": [5, 2, None, 4, 3, 1, 1, 1, 1, 1],
        }
    )
    assert split_of(log).train.rating.tolist() == [2, 4, 3, 1]


def test_valid_is_cut_by_time_from_a_train_file(tmp_path):
    ROWS[ROWS.index % 5 > 0].to_csv(tmp_path / "train.csv", index=False)
    ROWS[::5].to_csv(tmp_path / "test.csv", index=False)
    train, valid, _ = (
        part.interactions.groupby("user_id").timestamp
        for part in parts(split_of(tmp_path, split="time"))
    )
    assert (train.max() < valid.min()).all()


def test_the_default_leaves_users_to_test():
    one_visit_each = ROWS.drop(columns="rating").assign(
        session_id=ROWS.user_id, timestamp=ROWS.user_id * 10**8 + ROWS.timestamp % 10**7
    )
    split = split_of(one_visit_each)
    assert (split.method, split.test.activity.min() > 0) == ("time", True)
    assert "Too few users have several sessions, so sessions are cut." in split.notes
    with pytest.raises(DataError, match="no times"):
        split_of(ROWS.drop(columns="timestamp"), split="global")
