import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from recsandbox.agents.behaviour import examination
from tests.worlds import brain_of, sessions_of, split_of


def react_to_everything(brain):
    users, items = brain.mind.knowledge.log.shape
    sessions = sessions_of(brain, page_size=items, max_pages=1, early_exit=False)
    sessions.begin(sessions.rows)
    return sessions.show(sessions.rows, np.tile(np.arange(items, dtype=np.int32), (users, 1)))[1]


@pytest.mark.parametrize("how", ["time", "random"])
@pytest.mark.parametrize("knows", ["train", "train+valid"])
def test_p_watch_is_the_chance_of_lying_in_the_unseen_parts(data, how, knows):
    split = split_of(data, split=how)
    brain = brain_of(split, knows=knows)
    unknown = brain.mind.knowledge.log.matrix.toarray() == 0
    p, real = react_to_everything(brain).p_watch[unknown], split.held_out.matrix.toarray()[unknown]
    assert p.mean() == pytest.approx(real.mean(), rel=0.15)
    assert roc_auc_score(real, p) > 0.78


def test_ratings_follow_tastes_and_have_peoples_spread(split):
    did, test = react_to_everything(brain_of(split)), split.test
    errors = did.expected_rating[test.user, test.item] - test.rating
    assert np.sqrt(np.mean(errors**2)) < 0.85 * test.rating.std()
    given = did.rating[test.user, test.item]
    gaps = [np.mean(given == stars) - np.mean(test.rating == stars) for stars in range(1, 6)]
    assert np.abs(gaps).sum() / 2 < 0.07
    assert (given == 1).any()


def test_agents_do_not_replay_their_valid_rows(split):
    did, valid = react_to_everything(brain_of(split)), split.valid
    assert did.watched[valid.user, valid.item].mean() < 0.3
    assert (did.rating[valid.user, valid.item] == valid.rating).mean() < 0.6


@pytest.mark.parametrize("slots", [1, 2, 4])
def test_position_and_fatigue_average_out_over_twenty_items(slots):
    shifts = examination.shifts(np.arange(1, 1 + 40 // slots), slots, 0.15, 0.3, 0.15).ravel()
    assert shifts[:20].mean() == pytest.approx(0, abs=1e-12)
    assert shifts[20:].mean() < -0.1
