import numpy as np
import pandas as pd
import pytest

from recsandbox.experiments.evaluation import diversity


def test_concentration_matches_a_worked_example(split):
    shown = pd.DataFrame({"agent_id": [0, 0, 1, 1], "user": [0, 0, 1, 1], "item": [0, 4, 0, 1]})
    found = {name: e.value for name, e in diversity.measure(shown, split.train).items()}
    counts = np.bincount(shown.item, minlength=160)
    gini = np.abs(counts[:, None] - counts).mean() / (2 * counts.mean())
    assert found == pytest.approx(
        {
            "top genre's share": 0.75,
            "genres": 1.5,
            "coverage": 3 / 160,
            "exposure Gini": gini,
            "similarity": 0.5,
        }
    )
