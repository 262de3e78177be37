import numpy as np
import pytest
from scipy import stats

from recsandbox.agents.settings import Assumptions
from recsandbox.experiments.audit import sensitivity
from recsandbox.experiments.evaluation.estimates import Estimate


def test_the_sensitivity_study_varies_every_assumption():
    varied = {
        key
        for factors in (
            sensitivity.FATIGUE | sensitivity.FITTED | sensitivity.SELECTION | sensitivity.RETURNS
        ).values()
        for key in factors
    }
    assert varied == set(Assumptions.model_fields)


def test_an_llm_is_also_tried_with_another_prompt_and_slot_order(run_llm, server):
    result = run_llm(
        study="audit",
        audit={"panel": False},
        recommenders=["random", "popular"],
        session={"max_pages": 1},
    )
    assert {"reworded prompt", "slots shuffled"} < set(result.sensitivity.variation)
    assert any(prompt.startswith("Play the person") for prompt in server.prompts)


def test_the_users_needed_would_settle_a_call_four_times_in_five():
    rng = np.random.default_rng(0)
    pilot = stats.zscore(rng.normal(size=100)) + 0.1
    users = int(sensitivity.users_to_settle(Estimate.of(pilot, np.arange(100), 100)))
    settled = stats.ttest_1samp(rng.normal(0.1, 1, (users, 2000)), 0).pvalue < 0.05
    assert settled.mean() == pytest.approx(0.8, abs=0.03)
