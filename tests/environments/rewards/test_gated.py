import numpy as np
import pytest

import recsandbox
from recsandbox.environments.rewards import gated
from recsandbox.environments.rewards.gated import Case, Stack


def test_the_gate_matches_hand_computed_values():
    bottom_lines = np.array([[1, 1, 1, 1], [1, 1, 1, 0], [0, 0, 0, 0], [0.5, 0.5, 1, 1]])
    assert gated.gated(bottom_lines, 0.8) == pytest.approx(
        [0.8, 0.252354, 0.00792079, 0.568479], rel=1e-5
    )


@pytest.mark.parametrize(
    ("case", "broken"),
    [
        (Case([1001, 1002], 2, evidence=[1001], claims=[(1001, "comedy")]), []),
        (Case([1001, 7], 2), ["real items"]),
        (Case([1001, 1002], 2, evidence=[1001], claims=[(1001, "Horror")]), ["claims"]),
        (Case([1001, 1002], 2, claims=[(1001, "Comedy")]), ["claims"]),
        (Case([1001, 1002], 2, avoid=["Drama"]), ["safety"]),
        (Case([1001, 1003], 2), ["safety"]),
        (Case([1001, 1001], 2), ["format"]),
    ],
)
def test_each_bottom_line_catches_its_fault(split, case, broken):
    stack = Stack(split.train, blocklist=[1003])
    assert [
        judge.name for judge in stack.judges if judge.bottom_line and not judge.score([case])[0]
    ] == broken


def test_the_gate_is_a_gymnasium_reward(data):
    env = recsandbox.make_env({"data": {"path": data}}, "gated")
    rewards = []
    for slots in ([0, 1, 2, 3], [0, 1, 2, 2]):
        env.reset(seed=0, options={"user_id": 1})
        comedies = np.flatnonzero(env.action_mask() & (env.log.items.genres == "Comedy"))
        rewards.append(env.step(comedies[slots])[1])
    assert rewards[1] < rewards[0] / 3
