import numpy as np
import pandas as pd
import pytest

from recsandbox.support.errors import DataError
from tests.worlds import split_of


def known(rows, columns):
    """The impressions of one user's rows, which come before many others and so lie in train."""
    own = pd.DataFrame(rows, columns=columns).assign(user_id=0)
    later = pd.concat(
        [
            own.assign(user_id=user, timestamp=own.timestamp + 10**5 * (user > 3) * user)
            for user in range(1, 9)
        ]
    )
    last = own[-1:].assign(
        timestamp=own.timestamp.max() + 10**7,
        item_id=99,
        **{c: 99 for c in ["session_id"] if c in own},
    )
    shown = split_of(pd.concat([own, later, last]), split="global").shown[0]
    shown = shown.take(shown.user == 0)
    return shown.take(np.lexsort((shown.position, shown.time)))


def test_a_response_logged_as_its_own_event_joins_its_impression():
    rows = [
        (1, 0, "impression"), (1, 5, "click"), (1, 9, "like"), (2, 10, "impression"),
        (3, 20, "click"),  # found by search
        (4, 30, "impression"), (4, 9000, "click"),  # hours later
    ]  # fmt: skip
    shown = known(
        [(item, 1_700_000_000 + time, kind) for item, time, kind in rows]
        + [(5, 1_700_009_001, "click")],
        ["item_id", "timestamp", "event"],
    )
    assert (shown.item.tolist(), shown.watched.tolist()) == ([0, 1, 3], [True, False, False])
    assert shown.rating[0] == 1


def test_skips_and_plays_are_each_an_impression():
    shown = known(
        [(1, 10**9, "skip"), (1, 10**9 + 5, "play"), (2, 10**9 + 9, "play")],
        ["item_id", "timestamp", "event"],
    )
    assert shown.watched.tolist() == [False, True, True]


@pytest.mark.parametrize("first", [0, 1])
def test_a_sessions_course(first):
    watched = [0, 1, 0, 0, 0, 1]
    rows = [(item, 10**9 + item // 3, 7, first + item % 3, did) for item, did in enumerate(watched)]
    shown = known(rows, ["item_id", "timestamp", "session_id", "position", "watched"])
    assert (shown.position.tolist(), shown.page.tolist()) == ([0, 1, 2] * 2, [0, 0, 0, 1, 1, 1])
    assert (shown.depth.tolist(), shown.skips.tolist()) == ([0, 1, 2, 3, 4, 5], [1, 0, 1, 2, 3, 0])
    assert shown.ends_session.tolist() == [False] * 5 + [True]


def test_a_session_in_no_order_teaches_nothing_of_leaving():
    shown = known(
        [(item, 10**9, 7, item % 2) for item in range(6)],
        ["item_id", "timestamp", "session_id", "watched"],
    )
    assert (shown.depth == -1).all()


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({}, "does not say how users responded"),
        ({"watched": 1}, "no skips and no ratings"),
        ({"watched": [0, 1], "user_id": [-5, -6]}, "no answer from any user"),
        ({"watched": [0, 1], "propensity": [0, 0.5]}, "above 0 and at most 1"),
    ],
)
def test_a_random_sample_that_cannot_be_used_is_refused(data, columns, message):
    sample = pd.DataFrame({"user_id": [1, 2], "item_id": [1001, 1002]}).assign(**columns)
    with pytest.raises(DataError, match=message):
        split_of(data, random_sample=sample)


def test_impressions_of_the_random_sample_never_testify_in_test(planted):
    split = split_of(planted.log, random_sample=planted.log[-50:])
    pairs = [
        set(zip(rows.user, rows.item, strict=True)) for rows in (split.sampled, split.shown[2])
    ]
    assert len(split.sampled) == 50
    assert not pairs[0] & pairs[1]


def test_blanks_with_no_skips_in_a_random_sample_are_asked_about(data):
    sample = pd.DataFrame({"user_id": [1, 2], "item_id": [1001, 1002], "watched": [1, None]})
    with pytest.raises(DataError, match="has blanks and no 0"):
        split_of(data, random_sample=sample)


def test_a_samples_likes_are_not_taken_for_stars(data):
    sample = pd.DataFrame({"user_id": [1, 2], "item_id": 1001, "watched": [1, 0], "liked": [1, 0]})
    split = split_of(data, random_sample=sample)
    assert (len(split.sampled), len(split.random_sample)) == (2, 0)
    assert np.isnan(split.sampled.rating).all()


def test_a_logger_that_leaves_nothing_to_chance_has_no_propensities(planted):
    assert np.isnan(split_of(planted.log.assign(propensity=1.0)).shown[0].propensity).all()


def test_the_shares_hold_when_each_user_has_few_impressions():
    rows = np.arange(3000)
    log = pd.DataFrame({"user_id": rows // 3, "item_id": rows % 50, "watched": (rows % 7 == 0) * 1})
    assert [len(part) / 3000 for part in split_of(log).shown] == pytest.approx(
        [0.6, 0.2, 0.2], abs=0.02
    )


def test_sessions_are_cut_from_times_unless_the_log_is_a_thin_sample(planted):
    named, unnamed = planted.log, planted.log.drop(columns="session_id")
    ours, theirs = (split_of(log).shown[0] for log in (unnamed, named))
    assert ours.ends_session.sum() == pytest.approx(theirs.ends_session.sum(), rel=0.01)
    assert not split_of(unnamed.sample(frac=0.2, random_state=0)).shown[0].ends_session.any()
