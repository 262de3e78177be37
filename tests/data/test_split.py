import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recsandbox.data.scale import Scale
from tests.worlds import split_of, world

rows = st.lists(
    st.tuples(st.integers(0, 5), st.integers(0, 30), st.integers(1, 5), st.integers(0, 3)),
    min_size=1,
    unique_by=lambda row: row[:2],
)


def frame(rows):
    return pd.DataFrame(rows, columns=["user_id", "item_id", "rating", "timestamp"])


def parts(split):
    return [part.interactions for part in (split.train, split.valid, split.test)]


@given(rows, st.sampled_from(["time", "random"]))
def test_every_row_lands_in_one_part_and_every_user_in_train(rows, how):
    split = split_of(frame(rows), split=how)
    pairs = pd.concat(parts(split))[["user_id", "item_id"]].to_numpy().tolist()
    assert sorted(pairs) == sorted([user, item] for user, item, *_ in rows)
    assert split.train.activity.min() >= 1


@given(rows)
def test_a_time_split_is_in_order_whatever_the_order_of_rows(rows):
    split = split_of(frame(rows))
    assert split.digest == split_of(frame(rows[::-1])).digest
    for earlier, later in ((split.train, split.held_out), (split.valid, split.test)):
        for user, time in zip(later.user, later.time, strict=True):
            assert (earlier.time[earlier.rows_of(user)] <= time).all()


def test_ties_are_not_broken_by_item_order():
    split = split_of(world()[0].assign(timestamp=0))
    assert split.test.item.mean() == pytest.approx(split.train.item.mean(), rel=0.1)


def test_the_default_shares_are_60_20_20(split):
    sizes = np.array([len(part) for part in parts(split)])
    assert sizes / sizes.sum() == pytest.approx([0.6, 0.2, 0.2], abs=0.01)


def test_the_papers_protocol_keeps_keen_users_and_trained_items():
    ratings, _ = world(rows_each=50)
    split = split_of(ratings, split="paper")
    likes = ratings[ratings.rating > 3].groupby("user_id").size()
    assert list(split.train.user_ids) == list(likes.index[likes >= 20])
    assert split.train.popularity.min() > 0
    assert len(split.train) / len(split.held_out) == pytest.approx(0.4 / 0.6, abs=0.03)


def test_a_ready_made_split_is_taken_as_it_is(split, tmp_path):
    for name, table in zip(("train", "valid", "test"), parts(split), strict=True):
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    again = split_of(tmp_path)
    for ours, theirs in zip(parts(split), parts(again), strict=True):
        pd.testing.assert_frame_equal(ours, theirs)
    assert again.by_time
    assert again.shares == pytest.approx((0.6, 0.2, 0.2))


@pytest.mark.parametrize(
    ("levels", "liked_above"),
    [(range(1, 6), 3), (np.arange(1, 11) / 2, 3), (range(1, 11), 6), ([0, 1], 0.6), ([1, 2, 3], 2)],
)
def test_liked_is_defined_for_each_scale(levels, liked_above):
    assert Scale.of(np.array(levels, dtype=float)).liked_above == liked_above
