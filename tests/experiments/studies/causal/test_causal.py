import numpy as np
import pandas as pd
import pytest

from recsandbox.environments.checkpoint import InMemory
from recsandbox.environments.job import Job
from recsandbox.experiments.config.loading import read_config
from recsandbox.experiments.results.run_folder import RunFolder
from recsandbox.experiments.simulation.context import Lab
from recsandbox.experiments.simulation.periods import Period
from recsandbox.experiments.studies.causal import lingam
from recsandbox.experiments.studies.causal.interventions import first_less_last
from recsandbox.recommenders.wrappers.interventions import Shuffled


@pytest.mark.parametrize("imposed", [True, False])
def test_discovery_recovers_a_planted_graph(imposed):
    a, b, c, d = np.random.default_rng(0).uniform(-1, 1, (4, 2000))
    b += 0.8 * a
    c -= 0.7 * b
    d += 0.6 * a + 0.5 * c
    edges = lingam.discover(pd.DataFrame({"a": a, "b": b, "c": c, "d": d}), imposed, 20, 0)
    stable = edges.query("stability > 0.8")
    assert list(stable.cause + stable.effect) == ["ab", "ad", "bc", "cd"]
    assert np.sign(stable.value).tolist() == [1, 1, -1, 1]


def test_interventions_find_the_assumed_effects_and_only_those(run):
    config = {
        "study": "causal",
        "recommenders": ["als"],
        "agents": {"count": 8000},
        "causal": {"resamples": 10},
    }
    caused = run(**config).interventions.query("estimate == 'intervention'").set_index("outcome")
    assert caused.low["watching, first less last slot"] > 0
    assert caused.low["rating, conformity tier 1"] > caused.high["rating, conformity tier 3"] > 0
    unswayed = run(**config, assumptions={"social_effect": 0}).interventions
    assert unswayed.query("estimate == 'intervention' and outcome == 'rating'").value.item() == 0


def test_an_intervention_with_no_effect_covers_zero_95_percent_of_the_time(data, tmp_path):
    lab = Lab.open(
        read_config({"data": {"path": data}, "assumptions": {"position_effect": 0}}),
        RunFolder(tmp_path),
    )
    policy, covered = lab.fit(lab.config.recommenders[-1]), []
    for seed in range(300):
        job = Job(
            lab.population,
            lab.resources.brain(lab.config.varied({"agents.luck": seed})),
            lab.config.session,
        )
        Period(job, Shuffled(policy, 4, seed), range(160), range(1, 2), stored := InMemory()).run()
        (day,) = stored.values()
        covered.append(first_less_last(lab, day["impressions"].to_pandas(), 4).sign == 0)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.03)
