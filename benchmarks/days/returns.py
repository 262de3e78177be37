"""Visits, repeats and new items, on logs that run on one clock."""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import recsandbox
from benchmarks.days.common import by_thirds, evidence, lab_of, last_days, tables
from recsandbox.agents.returns.model import NEVER
from recsandbox.agents.returns.visits import Visits
from recsandbox.data.history import History

WEEKS, CLONES, DRAWS, RIVALS = 8, 20, 200, 50


def visit_days(log):
    """Each user's number of days with an event."""
    events = log.events
    days = (events["timestamp"] // log.day_length).groupby(events["user_id"]).nunique()
    return days.reindex(log.user_ids, fill_value=0)


def groceries(path, develop, folder):
    data = last_days(tables(path, develop, "global"), 7 * WEEKS)
    lab, timeline = lab_of({"data": data}, folder), {"days": 7 * WEEKS, "retrain_every": 14}
    real, visits = visit_days(lab.split.test), Visits.of(lab.mind.knowledge)
    guesses = {
        "as many as before": np.bincount(visits.user[visits.day > -7 * WEEKS], minlength=len(real))
    }
    for clones in (1, CLONES):
        config = {"data": data, "timeline": timeline, "agents": {"count": clones * len(real)}}
        sessions = recsandbox.run(
            config | {"recommenders": ["popular"]}, folder / str(clones)
        ).sessions
        guesses[f"{clones} agents each"] = (
            sessions["user_id"].value_counts().reindex(real.index, fill_value=0) / clones
        )
    print(f"{real.sum()} real visits, with {lab.split.test.events['session_id'].nunique()} baskets")
    for name, guess in guesses.items():
        print(
            f"  {name}: {guess.sum() / real.sum() - 1:+.1%}, r = {np.corrcoef(guess, real)[0, 1]:.3f}"
        )
    config = {"data": data, "recommenders": ["buy_again", "als", "popular"]}
    result, train = recsandbox.run(config, folder / "once"), lab.split.train
    shown = result.impressions.drop_duplicates(["user_id", "item_id"])
    pairs = (
        train.user_ids.get_indexer(shown["user_id"]),
        train.item_ids.get_indexer(shown["item_id"]),
    )
    is_repeat, chosen = (part.find(*pairs) >= 0 for part in (lab.split.past, lab.split.test))
    for name, rows in (("repeats", is_repeat), ("first purchases", ~is_repeat)):
        stated, hits = shown["p_watch"].to_numpy(float)[rows], chosen[rows]
        print(
            f"{rows.sum()} {name}: stated {stated.mean():.3f}, real {hits.mean():.3f}",
            by_thirds(stated, hits),
        )
    print(evidence(result, "n_view"))
    print(recsandbox.run(config | {"timeline": timeline}, folder / "weeks").verdict)


def news(path, develop, folder):
    days = 3 if develop else 5
    # A few stray clicks come weeks after the log's end.
    data = last_days(tables(path, develop, "global") | {"items": None}, days, end=0.999)
    lab = lab_of({"data": data}, folder)
    known, test = lab.mind.knowledge, lab.split.test
    users, visits = np.flatnonzero(known.log.activity), Visits.of(known)
    came = (
        lab.mind.returns.first_visits(np.arange(len(users) * DRAWS), users.repeat(DRAWS), days)
        != NEVER
    )
    chances, real = came.reshape(len(users), -1).mean(axis=1), test.activity[users] > 0
    print(
        f"{len(users)} users return in {days} days: stated {chances.mean():.3f}, real {real.mean():.3f}"
    )
    for name, scores in (("agents", chances), ("recency", visits.day[visits.is_last])):
        print(f"  AUC of {name}: {roc_auc_score(real, scores):.3f}")
    config = {"data": data, "timeline": {"days": days}, "recommenders": ["popular"]}
    sessions, clicks = recsandbox.run(config, folder / "run").sessions, History.of(test)
    day = known.calendar.day_of(clicks.time)
    real_visitors = pd.Series(clicks.user).groupby(day).nunique().loc[1:days]
    print("  visitors:", sessions.groupby("day").size().tolist(), "real:", real_visitors.tolist())
    print("AUC of a click on a new article", new_articles(lab, clicks, days), sep="\n")


def new_articles(lab, clicks, days):
    """How often each judge puts a real click on an article newer than the cut above another available one."""
    known, calendar, rng, found = (
        lab.mind.knowledge,
        lab.mind.knowledge.calendar,
        np.random.default_rng(0),
        {},
    )
    for day in range(1, days + 1):
        rows = np.flatnonzero(
            (calendar.day_of(clicks.time) == day) & (calendar.arrivals[clicks.item] > 0)
        )
        for pool, is_in in (("any", True), ("new too", calendar.arrivals > 0)):
            others = rng.choice(
                np.flatnonzero(calendar.available(day) & is_in), (len(rows), RIVALS)
            )
            items = np.c_[clicks.item[rows], others].astype(np.int32)
            ages = calendar.ages(day, items)
            odds = lab.mind.taste.predict(clicks.user[rows], items)[0].reshape(items.shape)
            judges = {"past popularity": known.log.popularity[items], "newest first": -ages}
            for judge, scores in (
                judges | {"agents": odds + calendar.staleness(items, ages)}
            ).items():
                wins = (np.sign(scores[:, :1] - scores[:, 1:]).mean(axis=1) + 1) / 2
                found.setdefault((pool, judge), []).extend(wins)
    return pd.Series({key: np.mean(wins) for key, wins in found.items()}).unstack()
