import numpy as np
import pytest

from tests.worlds import row


class Recorder:
    logs = []

    def fit(self, log):
        self.logs.append(log)

    def score(self, user_ids):
        return np.tile(self.logs[-1].popularity, (len(user_ids), 1))


def test_augmentation_adds_the_right_rows_and_does_not_mask_them(run, split):
    Recorder.logs.clear()
    result = run(study="augmentation", recommenders=[Recorder])
    shown = result.impressions.query("condition == 'origin'")
    added = [len(log) - len(split.train) for log in Recorder.logs]
    assert added == [
        0,
        shown.watched.sum(),
        (~shown.watched).sum(),
        shown.watched.sum(),
    ]
    again = result.impressions.query("condition == 'viewed'").merge(
        shown[shown.watched], on=["user_id", "item_id"]
    )
    assert len(again) > shown.watched.sum() / 2
    parts = row(result.recall_sources, "Recorder", "viewed").value.sum()
    assert parts == pytest.approx(
        row(result.augmentation, "Recorder", "viewed − origin", "recall@20").value
    )
