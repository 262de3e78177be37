import numpy as np
import pandas as pd
import pytest

import recsandbox
from tests.worlds import rankings, row, world


@pytest.fixture(scope="module")
def tables():
    ratings, items = world()
    users = pd.DataFrame({"user_id": range(1, 151)})
    users["Plan"] = np.where(
        users.user_id % 3, np.where(users.user_id % 7, "free", " Free"), "paid"
    )
    users["age"], users["email"] = (
        users.user_id % 60 + 18,
        users.user_id.astype(str) + "@example.test",
    )
    users["joined"] = (pd.Timestamp("2024-01-01") + pd.to_timedelta(users.user_id, "D")).astype(str)
    return {
        "path": ratings,
        "users": users,
        "items": items.assign(provider=items.item_id % 30, price=items.item_id - 999.5),
    }


@pytest.fixture(scope="module")
def result(tables, tmp_path_factory):
    config = {
        "data": tables,
        "agents": {"count": 320},
        "recommenders": ["popular", "als"],
        "compare": {
            "segments": ["plan", "age", "joined", "activity", "provider", "genres", "popularity"]
        },
    }
    return recsandbox.run(config, tmp_path_factory.mktemp("segments"))


def test_groups_of_users_follow_from_the_sessions(result):
    sessions = result.sessions.query("user_id <= 150 and user_id % 3 == 0")
    liked = sessions.pivot_table("liked", "user_id", "recommender")
    found = row(result.segments, "als", "origin", "plan", "paid", 50, "n_like")
    assert (found.value, found.lift) == pytest.approx(
        (liked.als.mean(), liked.als.mean() / liked.popular.mean() - 1)
    )
    assert found.high - found.value == pytest.approx(2.0096 * liked.als.sem(), rel=1e-3)
    assert found.difference_high - found.difference >= 2.0095 * (liked.als - liked.popular).sem()
    groups = (
        result.segments.query("metric == 'n_like' and recommender == 'als'")
        .groupby("segment")
        .group.agg(list)
    )
    assert groups["plan"] == ["free", "paid", "(unknown)"]
    assert groups["age"] == ["18 to 30", "31 to 43", "44 to 59", "60 to 77", "(unknown)"]
    assert groups["joined"][0] == "2024-01-02 to 2024-02-08"
    assert len(groups["provider"]) == 26


def test_groups_of_items_and_the_lead_add_up(result):
    own = result.segments.query(
        "recommender == 'als' and segment in ('provider', 'genres', 'popularity')"
    )
    totals = own.groupby(["metric", "segment"]).value.sum()
    liked = result.sessions.groupby("recommender").liked.mean()
    assert totals["n_like"].tolist() == pytest.approx([liked.als] * 3)
    assert totals["exposure_share"].tolist() == pytest.approx([1] * 3)
    parts = result.lead.groupby("by").value.sum()
    assert parts[["factor", "genre"]].tolist() == pytest.approx([liked.als - liked.popular] * 2)
    assert result.endings.groupby("recommender").share.sum().tolist() == pytest.approx([1, 1])


def test_the_metrics_of_lists_follow_from_the_impressions(result):
    shown = result.impressions.query("recommender == 'als'").merge(result.items)
    found = result.metrics.query("recommender == 'als'").set_index("metric").value
    counts = shown.provider.value_counts().reindex(range(30), fill_value=0).to_numpy()
    assert found["provider_gini"] == pytest.approx(
        np.abs(counts[:, None] - counts).mean() / (2 * counts.mean())
    )
    assert found["coverage"] == pytest.approx(shown.item_id.nunique() / 160)
    assert found["value"] == pytest.approx((shown.watched * shown.price).sum() / 320)
    alike = shown.groupby("agent_id").genres.agg(
        lambda own: ((n := own.value_counts()) @ (n - 1)) / len(own) / (len(own) - 1)
    )
    assert found["diversity"] == pytest.approx(1 - alike.mean(), abs=1e-6)


def test_by_default_no_column_of_names_is_a_segment(tables, run):
    result = run(data=tables)
    assert set(result.segments.segment) == {"Plan", "age", "joined", "activity", "popularity"}
    assert "No segment stands out" in result.verdict
    assert "example.test" not in result.report.read_text()


def test_the_harmed_segment_of_a_generated_world_is_named(feed, tmp_path):
    folder = tmp_path.parent / feed["data"]["path"].removesuffix("impressions.csv")
    changes = {
        "data.users": str(folder / "users.csv"),
        "recommenders.candidate.path": str(folder / "faulty.csv"),
    }
    result = recsandbox.run(feed, tmp_path, changes)
    assert result.verdict.startswith("candidate wins")
    assert "users whose device is tv" in result.verdict
    assert [
        each["group"] for each in result.to_dict()["findings"] if each["segment"] != "popularity"
    ] == ["tv"]


def test_a_provider_that_is_dropped_is_named_and_random_ones_are_not(run, tmp_path):
    ratings, items = world()
    items = items.assign(
        provider=np.where(items.item_id % 5, "rest", "small"),
        random=np.random.default_rng(0).integers(5, size=160),
    )
    pairs = (
        ratings[["user_id"]]
        .drop_duplicates()
        .merge(items, how="cross")
        .query("user_id % 4 == item_id % 4")
    )
    rivals = [
        rankings("prod", pairs, tmp_path),
        rankings("new", pairs.query("provider == 'rest'"), tmp_path),
    ]
    result = run(
        data={"path": ratings, "items": items},
        recommenders=rivals,
        compare={"segments": ["provider", "random"]},
        session={"max_pages": 7, "early_exit": False},
    )
    assert result.segments.dropna(subset="finding").group.tolist() == ["small"]
    assert "items whose provider is small" in result.verdict
