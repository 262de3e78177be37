import numpy as np
import pytest

from tests.worlds import row


class Recorder:
    logs = []

    def fit(self, log):
        self.logs.append(log)

    def score(self, user_ids):
        return np.tile(self.logs[-1].popularity, (len(user_ids), 1))


def test_augmentation_adds_the_right_rows_and_judges_the_visit_after(run, split):
    Recorder.logs.clear()
    result = run(study="augmentation", recommenders=[Recorder])
    shown = result.impressions.query("condition == 'origin' and day == 1")
    added = [len(log) - len(split.train) for log in Recorder.logs]
    assert [count for count in added if count] == [
        shown.watched.sum(),
        (~shown.watched).sum(),
        shown.watched.sum(),
    ]
    after = result.impressions.query("condition == 'viewed' and day == 2")
    assert after.merge(shown[shown.watched], on=["user_id", "item_id"]).empty
    likes = result.sessions.query("day == 2").groupby("condition").liked.mean()
    gain = row(result.augmentation, "Recorder", "viewed − origin", "n_like").value
    assert gain == pytest.approx(likes["viewed"] - likes["origin"])
    parts = row(result.recall_sources, "Recorder", "viewed").value.sum()
    assert parts == pytest.approx(
        row(result.augmentation, "Recorder", "viewed − origin", "recall@20").value
    )
