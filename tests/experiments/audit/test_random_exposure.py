import pandas as pd

from tests.worlds import SHARED, needs_real_data


def test_a_random_sample_calibrates_ratings(run, data, tmp_path):
    sample = pd.DataFrame({"user_id": range(1, 161), "item_id": range(1160, 1000, -1), "rating": 1})
    sample.to_csv(tmp_path / "sample.csv", index=False)
    config = {"data": {"path": data, "random_sample": str(tmp_path / "sample.csv")}}
    lowered, plain = (
        run(**config, agents={"calibrate": on}).impressions.expected_rating.mean()
        for on in (True, False)
    )
    assert lowered < plain - 0.5


@needs_real_data
def test_coat(run):
    found = run(
        study="audit", data={"path": SHARED / "coat", "random_sample": 0.05}
    ).random_exposure
    found = found.set_index(["guess", "measure"]).value
    assert found["agents, calibrated", "RMSE"] <= 1.08
    assert abs(found["agents, calibrated", "less people's mean"]) <= 0.15
