import numpy as np
import pandas as pd
import pytest
from scipy import special

import recsandbox
from tests.worlds import assert_same_tables, brain_of, pair, split_of, value


def model_of(log, items=None, assumptions=None, **settings):
    return brain_of(split_of(log, items=items, **settings), assumptions).mind.responses


def origins(result):
    (table,) = (
        t for s in result.findings.sections for t in s.tables if t.name == "Learned or assumed"
    )
    return {behaviour: (origin, basis) for behaviour, origin, basis in table.rows}


def covered(table, truth):
    return ((table.low <= truth) & (truth <= table.high)).mean()


def test_the_ranker_that_the_logger_buried_wins_though_recall_says_otherwise(feed_result):
    assert (pair(feed_result, "n_view").better, pair(feed_result, "n_view").evidence) == (
        "candidate",
        "confirmed",
    )
    assert pair(feed_result, "recall@20").better == "production"
    outside = feed_result.off_policy.groupby("recommender").outside_support.first()
    assert outside["production"] < 0.05 < 0.3 < outside["candidate"]


def test_the_planted_curve_and_exit_rule_are_recovered(feed_result, planted):
    curve, exits = feed_result.examination, feed_result.exit
    assert covered(curve, planted.examination) >= 0.9 > 0.3 > covered(curve, 1)
    assert covered(exits, planted.exit_chance(exits.skips_in_a_row)) >= 0.75
    assert covered(exits, exits.value.mean()) < 0.4
    assert [origins(feed_result)[name][0] for name in ("examination", "exit", "emotions")] == [
        "learned",
        "learned",
        "assumed",
    ]


def test_agents_follow_what_was_learned(run, feed, planted):
    shown = run(data=feed["data"], recommenders=["random"], agents={"count": 6000}).impressions
    shown = shown.assign(place=lambda rows: (rows.page - 1) * 4 + rows.slot - 1)
    shown = shown[shown.place < planted.length - 1]
    due = planted.chances[shown.user_id, shown.item_id] * planted.examination[shown.place]
    for places in (shown.place < 2, shown.place > 5):
        assert shown.watched[places].mean() == pytest.approx(due[places].mean(), rel=0.15)
    skips = (~shown.watched).groupby([shown.agent_id, shown.watched.cumsum()]).cumsum()
    left = (shown.agent_id != shown.agent_id.shift(-1))[inside := shown.place < planted.length - 2]
    for rows in (skips[inside] < 2, skips[inside] > 4):
        assert left[rows].mean() == pytest.approx(
            planted.exit_chance(skips[inside][rows]).mean(), rel=0.2
        )


@pytest.mark.parametrize("knows", ["propensity", "random"])
def test_the_loggers_private_knowledge_is_corrected_for(planted, knows):
    log = planted.log.assign(random=(planted.log.propensity < 0.5) * 1)
    users, items = (each.ravel().astype(np.int32) for each in np.indices(planted.chances.shape))
    users, items = users[~planted.is_buried[items]], items[~planted.is_buried[items]]

    def overstated(*columns):
        model = model_of(log.drop(columns=list(columns)), planted.catalogue)
        first = model.chances(users, items, model.examination.by_position[0])[0]
        return first.mean() / planted.chances[users, items].mean() - 1

    other = {"propensity": "random", "random": "propensity"}[knows]
    assert abs(overstated(other)) < 0.15 < 0.2 < overstated("propensity", "random")


def test_the_report_says_when_position_is_confounded(run, feed):
    result = run(**feed | {"data": feed["data"] | {"columns": {"propensity": ""}}})
    assert "no propensities or randomised rows" in origins(result)["examination"][1]
    assert origins(result)["correction for what was shown"][0] == "assumed"
    assert any("both witnesses can be misled" in caution for caution in result.findings.cautions)


def shown_by(planted, scores, each=25):
    """An impression log with no positions, whose logger shows each user their best by noisy `scores`."""
    noise = np.random.default_rng(0).gumbel(size=planted.chances.shape)
    return planted.answer(planted.rankings(scores + noise, each).drop(columns="rank")).drop(
        columns="liked"
    )


def test_only_a_personal_logger_is_assumed_to_know_more(planted):
    odds = special.logit(planted.chances) - 2 * planted.is_buried
    same_for_all, personal = (shown_by(planted, 4 * scores) for scores in (odds.mean(axis=0), odds))
    assert model_of(same_for_all, planted.catalogue).correction < 0.03
    users, items = np.arange(600, dtype=np.int32), np.arange(600, dtype=np.int32) % 120
    corrected, plain = (
        model_of(personal, planted.catalogue, {"hidden_selection": share})
        .chances(users, items)[0]
        .mean()
        for share in (1, 0)
    )
    assert planted.chances.mean() * planted.examination.mean() < corrected < 0.98 * plain


def test_context_is_learned_with_and_then_held_at_its_usual_mix(planted):
    rng = np.random.default_rng(0)
    log = planted.rankings(rng.random(planted.chances.shape), 20).drop(columns="rank")
    # Even items are mostly shown in the tab where people watch more, but are no better.
    log["tab"] = np.where(
        rng.random(len(log)) < np.where(log.item_id % 2, 0.15, 0.85), "feed", "shop"
    )
    log["watched"] = (rng.random(len(log)) < np.where(log.tab == "feed", 0.6, 0.2)) * 1
    users, items = np.zeros(120, np.int32), np.arange(120, dtype=np.int32)
    (even, odd), blind = (
        model_of(log, context=c).chances(users, items)[0].reshape(-1, 2).mean(axis=0)
        for c in (["Tab"], [])
    )
    assert (even, odd) == pytest.approx((0.39, 0.39), abs=0.05)
    assert blind[0] - blind[1] > 0.2


def test_an_items_own_columns_judge_items_that_were_never_shown():
    rng = np.random.default_rng(0)
    items = pd.DataFrame(
        {
            "item_id": range(300),
            "seconds": rng.random(300).round(3),
            "author": rng.choice(list("abcdef"), 300),
        }
    )
    chances = 0.1 + 0.4 * (items.seconds < 0.5) + 0.3 * (items.author == "a")
    log = pd.DataFrame(
        {"user_id": rng.integers(400, size=8000), "item_id": rng.integers(200, size=8000)}
    )
    log["watched"] = (rng.random(8000) < chances[log.item_id].to_numpy()) * 1
    found = model_of(log, items).chances(
        np.zeros(100, np.int32), np.arange(200, 300, dtype=np.int32)
    )[0]
    assert np.corrcoef(found, chances[200:])[0, 1] > 0.85


def test_more_agents_do_not_make_a_small_log_certain(run, planted):
    def half_width(each, agents):
        log = shown_by(planted, 0, each)
        result = run(
            data={"path": log, "items": planted.catalogue},
            recommenders=["popular"],
            agents={"count": agents},
        )
        found = value(result, "p_view", "popular")
        return (found.high - found.low) / 2

    few = half_width(5, 6000)
    assert few > 0.8 * half_width(5, 600)
    assert few > 1.5 * half_width(60, 6000)


def test_results_depend_on_neither_test_nor_row_order_nor_batch_size(
    run, feed, feed_result, planted
):
    log = pd.read_csv(feed["data"]["path"]).sample(frac=1, random_state=0)
    data = feed["data"] | {"path": log}
    assert_same_tables(feed_result, run(**feed | {"data": data, "execution": {"batch_size": 77}}))
    late = log.timestamp >= split_of(log).test.events.timestamp.min()
    data["path"] = log.assign(watched=log.watched.mask(late, 1 - log.watched))
    pd.testing.assert_frame_equal(feed_result.impressions, run(**feed | {"data": data}).impressions)


def test_gymnasium_rewards_what_people_would_watch(feed, planted):
    env = recsandbox.make_vector_env(500, {"data": feed["data"]}, "watches")

    def reward(items):
        env.reset(seed=0)
        return env.step(np.tile(items, (500, 1)))[1].mean()

    assert reward(np.flatnonzero(planted.is_buried)[:4]) > 1.5 * reward(np.arange(4))


def test_a_sparse_log_of_noise_has_no_winner(run):
    for seed in (2, 3, 5, 6):
        users, items, luck = np.random.default_rng(seed).integers([500, 1000, 10], size=(5000, 3)).T
        log = pd.DataFrame({"user_id": users, "item_id": items, "watched": (luck == 0) * 1})
        assert not pair(
            run(data={"path": log}, recommenders=["popular", "random"]), "n_view"
        ).settled
