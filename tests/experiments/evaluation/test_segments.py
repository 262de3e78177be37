import numpy as np
import pytest

from recsandbox.experiments.evaluation.comparison import Comparison, Evidence
from recsandbox.experiments.evaluation.estimates import Estimate
from recsandbox.experiments.evaluation.groups import Group
from recsandbox.experiments.evaluation.segments import Breakdown

USERS = 600


def witness(rng, factor):
    rates = rng.lognormal(0, 1.2, USERS)
    counts = {"base": rng.poisson(rates), "new": rng.poisson(factor * rates)}
    return {name: Estimate.of(each, np.arange(USERS), USERS) for name, each in counts.items()}


def breakdown(rng, agents, people):
    labels = np.arange(USERS) % 6
    groups = [
        Group("kind", str(label), np.flatnonzero(labels == label), False) for label in range(6)
    ]
    real = witness(rng, people)
    return Breakdown(Comparison("n_like", witness(rng, agents), real), "base", groups, {}, real)


@pytest.mark.parametrize("factor", [0.6, 1, 1.2])
def test_random_groups_are_seldom_named_even_if_the_candidate_loses(factor):
    rng = np.random.default_rng(0)
    assert np.mean([bool(breakdown(rng, factor, factor).losers) for _ in range(150)]) <= 0.05


HARM, GAIN = np.where(np.arange(USERS) % 6, 1.5, 0.3), np.full(USERS, 1.5)


@pytest.mark.parametrize(
    ("agents", "people", "evidence", "named"),
    [
        (HARM, HARM, Evidence.CONFIRMED, ["0"]),
        (HARM, 1, Evidence.SIMULATED, ["0"]),
        (1, HARM, Evidence.HELD_OUT, ["0"]),
        (HARM, 2 * GAIN, Evidence.CONTRADICTED, []),
        (2 * GAIN, HARM, Evidence.CONTRADICTED, ["0"]),
    ],
)
def test_either_witness_can_name_a_group_and_only_real_behaviour_can_clear_it(
    agents, people, evidence, named
):
    found = breakdown(np.random.default_rng(1), agents, people)
    assert next(iter(found.lifts.values())).evidence is evidence
    assert [group.name for group, _ in found.losers] == named
