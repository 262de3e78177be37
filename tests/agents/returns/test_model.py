import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import recsandbox
from recsandbox.agents.returns import effect
from recsandbox.agents.returns.visits import Visits
from tests.worlds import DAY, mind_of, pair, row, shop, split_of, world


def visits_with(planted, on_staying, quits):
    """Users who like more also come more often, whatever the effect of a visit."""
    rng, rows = np.random.default_rng(0), []
    generosity, stays = rng.normal(0, 0.7, 600), np.ones(600, bool)
    usual, shift = generosity - 1, np.zeros(600)
    for day in range(-29, 1):
        stays &= rng.random(600) > quits * np.exp(-on_staying * shift)
        users = np.flatnonzero(stays & (rng.random(600) < expit(usual + planted * shift)))
        liking = rng.binomial(2, expit(generosity[users])) / 2
        shift[users] = liking - 0.5
        rows.append(pd.DataFrame({"user": users, "day": day, "liking": liking}))
    user, day, liking = (
        column.to_numpy() for _, column in pd.concat(rows).sort_values(["user", "day"]).items()
    )
    return Visits(user, day, day, day * 0 + 1, liking, liking * np.nan)


@pytest.mark.parametrize(
    ("planted", "quits"), [((0, 0), 0), ((0, 0), 0.02), ((1.5, 1.5), 0.01), ((0, 3), 0.02)]
)
def test_a_planted_effect_is_recovered_and_none_is_invented(planted, quits):
    visits = visits_with(*planted, quits)
    effects, errors = effect.estimate(visits, np.c_[visits.liking, visits.watching], True)
    assert (abs(effects[:, 0] - planted) < 2.5 * errors[:, 0]).all()
    assert (errors[:, 0] < [0.1, 0.6 if quits else 2]).all()
    assert not effects[:, 1].any()
    waits = np.diff(visits.day, append=0)[~visits.is_last]
    assert (
        np.polyfit(visits.liking[~visits.is_last], waits, 1)[0] < -0.5
    )  # what would fool a pooled estimate


def test_households_come_as_often_as_they_did_and_buy_again(tmp_path):
    config = {
        "data": {"path": shop()},
        "recommenders": ["popular", "buy_again", "als"],
        "agents": {"count": 1000},
    }
    result, split = (
        recsandbox.run(config | {"timeline": {"days": 16, "retrain_every": 0}}, tmp_path),
        split_of(shop()),
    )
    real = (
        split.test.events.groupby("user_id")
        .session_id.nunique()
        .reindex(split.train.user_ids, fill_value=0)
    )
    visits = (
        result.sessions.query("recommender == 'popular'")
        .user_id.value_counts()
        .reindex(real.index, fill_value=0)
        / 5
    )
    assert visits.sum() == pytest.approx(real.sum(), rel=0.12)
    assert np.corrcoef(visits, real)[0, 1] > 0.6
    best = result.comparisons.query("metric == 'n_view' and worse == 'als'").iloc[0]
    assert (best.better, best.evidence) == ("buy_again", "confirmed")
    shown = result.impressions
    first = shown.query("round == 1").drop_duplicates(["user_id", "item_id"])
    pairs = (
        split.train.user_ids.get_indexer(first.user_id),
        split.train.item_ids.get_indexer(first.item_id),
    )
    is_repeat, chosen = (part.find(*pairs) >= 0 for part in (split.past, split.test))
    assert first.p_watch[is_repeat].mean() == pytest.approx(chosen[is_repeat].mean(), rel=0.2)
    assert first.p_watch[~is_repeat].mean() == pytest.approx(chosen[~is_repeat].mean(), rel=0.4)
    assert shown[shown.watched].duplicated(["recommender", "agent_id", "item_id"]).any()
    assert result.sessions.value.sum() == pytest.approx(shown.item_id[shown.watched].sum())


def test_a_clickbait_ranker_wins_the_first_day_and_loses_the_month(tmp_path):
    recsandbox.World(users=800, items=600, sessions=30, return_effect=4, clickbait=0.25).save(
        tmp_path
    )
    lists = {name: str(tmp_path / f"{name}.csv") for name in ("clickbait", "honest")}
    config = {
        "data": {"path": tmp_path / "impressions.csv", "items": tmp_path / "items.csv"},
        "recommenders": [{"name": name, "use": "rankings", "path": path} for name, path in lists.items()],
        "timeline": {"days": 28},
        "agents": {"count": 2400},
    }  # fmt: skip
    result = recsandbox.run(config, tmp_path / "run")
    assert row(result.returns, "visiting", "liking").value == pytest.approx(4, abs=0.5)
    assert "clickbait leads in watches on day 1, and is behind honest on day 28." in result.verdict
    assert (pair(result, "total_watches").better, pair(result, "total_watches").settled) == (
        "honest",
        True,
    )
    assert "clickbait would be first if satisfaction did not change returns" in result.verdict


@pytest.mark.parametrize(
    ("times", "settings", "why"),
    [
        (lambda t: t, {}, ""),
        (lambda t: pd.to_datetime(t, unit="s").dt.strftime("%Y%m%d").astype(int), {}, ""),
        (lambda t: pd.to_datetime(t, unit="s").dt.strftime("%Y%m%d%H%M%S"), {}, ""),
        (lambda t: t * 1000, {}, ""),
        (lambda t: t - t.min(), {}, ""),
        (lambda t: (t - t.min()) // DAY, {"time_unit": "days"}, ""),
        (lambda t: (t - t.min()) // DAY, {}, "data.time_unit"),
        (lambda t: t.where(t.index % 3 == 0, 10**9), {}, "one sitting"),
        (lambda t: 10**9 + t % 100, {}, "fewer than 100"),
        (lambda t: t, {"columns": {"timestamp": ""}}, "no times"),
    ],
)
def test_rates_are_assumed_only_where_times_are_not_visits(times, settings, why):
    rows = world(60)[0]
    mind = mind_of(split_of(rows.assign(timestamp=times(rows.timestamp)), **settings))
    assert why in mind.returns.why_assumed
    assert bool(why) == bool(mind.returns.why_assumed)
    assert expit(mind.returns.rates.visit).mean() == pytest.approx(0.24, abs=0.05)
