import numpy as np
import pytest

from recsandbox.experiments.evaluation.comparison import Comparison
from recsandbox.experiments.evaluation.estimates import Estimate
from recsandbox.experiments.evaluation.gate import Check
from recsandbox.experiments.evaluation.lifts import lifts


def scores(lift, noise):
    users, swings = np.arange(100), np.tile([-1, 1], 50)
    base, new = np.ones(100), 1 + lift + noise * swings
    return {"base": Estimate.of(base, users, 100), "new": Estimate.of(new, users, 100)}


@pytest.mark.parametrize(
    ("real", "outcome", "reason"),
    [
        ((0.2, 0.1), "pass", "by both witnesses"),
        ((0.02, 0.8), "pass", "in simulation"),
        ((-0.04, 3), "pass", "in simulation"),
        ((-0.04, 0.8), "too little evidence", "rules out the agents' lift"),
        ((-0.2, 0.1), "fail", "by held-out behaviour"),
    ],
)
def test_held_out_behaviour_stops_a_simulated_gain_only_if_it_speaks_against_it(
    real, outcome, reason
):
    comparison = Comparison("n_view", scores(0.23, 0.4), scores(*real))
    judged = Check(comparison, "new", "base", lifts(comparison, "base")["new"], 0).judge()
    assert judged[0] == outcome
    assert reason in judged[1]
