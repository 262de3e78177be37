"""The second witness: what users really did with the lists that the agents were shown."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from operator import attrgetter

import numpy as np
import pandas as pd

from recsandbox.environments.recorder import PAGE_LIMIT
from recsandbox.experiments.audit import impression_replay
from recsandbox.experiments.audit.logged_impressions import Testimony
from recsandbox.experiments.evaluation import metrics
from recsandbox.experiments.evaluation.comparison import Comparison, Scores
from recsandbox.experiments.evaluation.estimates import Estimate, pooled
from recsandbox.experiments.results.replicate import Replicate
from recsandbox.experiments.results.trial import Trial

FAR_MORE = 1.3
"""A recommender is suspect if its real hits are clearly over this multiple of what agents explain."""
UNMEASURED = ("n_exit", "s_sat")


def compare(
    trials: Collection[Trial],
    agents_testify: bool = True,
    testimony: Testimony | None = None,
    name_of: Callable[[Trial], str] = attrgetter("recommender"),
) -> dict[str, Comparison]:
    """A comparison for each metric. Trials with one `name_of` are pooled as its seeds.

    `testimony` is `testimony_of` these trials, if the caller already has it.
    """
    groups: dict[str, list[Trial]] = {}
    for trial in trials:
        groups.setdefault(name_of(trial), []).append(trial)
    testimony = testimony or testimony_of(list(trials))
    leaky = {name_of(trial): ratio for trial, ratio in suspects(list(trials)).items()}
    measure = testimony.scores if testimony else partial(scores, weights=reach(list(trials)))
    simulated = {name: pooled([t.metrics for t in own]) for name, own in groups.items()}
    real = {name: pooled([measure(t) for t in own]) for name, own in groups.items()}

    methods = {name_of(trial): trial.method for trial in trials if trial.method}

    def of(metric: str, scores: Mapping[str, Scores]) -> Scores:
        return {name: each[metric] for name, each in scores.items() if metric in each}

    found = {}
    for metric in next(iter(simulated.values())):
        offline = metric in metrics.OFFLINE
        sides = (
            of("n_view" if offline else metric, simulated),
            of(metric, simulated if offline else real),
        )
        found[metric] = Comparison(metric, *sides, leaky, offline, agents_testify, methods)
    return found


def testimony_of(trials: Sequence[Trial]) -> Testimony | None:
    """What real impressions say of these trials, if the data has any. Otherwise hits in test testify."""
    return Testimony.of(trials, reach(trials)) if trials[0].responses else None


def reach(trials: Sequence[Trial]) -> np.ndarray:
    """Pages × slots: the share of these trials' sessions that got as far as each slot."""
    session = trials[0].config.session
    counts = np.zeros((session.max_pages, session.page_size))
    for trial in trials:
        shown = trial.sample
        np.add.at(counts, (shown["page"] - 1, shown["slot"] - 1), 1 / len(trial.replicates))
    return counts / max(counts[0, 0], 1e-9)


def scores(trial: Trial, weights: np.ndarray) -> dict[str, Estimate]:
    """The metrics of a trial's lists by what users really did, with a weight for each slot.

    Rivals share the weights, so an agent that leaves one of them early cannot sway this witness.
    """
    passes = [replicate.held_out for replicate in trial.replicates if replicate.held_out]
    return pooled([_measure(trial, each, weights) for each in passes]) if passes else {}


def suspects(trials: Sequence[Trial]) -> dict[Trial, Estimate]:
    """The trials whose recommender may have seen test, each with its real hits for each watch of
    the agents'."""
    unknown = [trial for trial in trials if not trial.sees_only_train]
    if not unknown or trials[0].split.test_is_random:
        return {}
    # Agents that watch too little would otherwise make every good model a suspect.
    clean = [_real_and_simulated(trial) for trial in trials if trial.sees_only_train]
    real, simulated = (sum(np.nan_to_num(pair[side].value) for pair in clean) for side in (0, 1))
    usual = max(real / simulated, 1) if simulated else 1
    pairs = {trial: _real_and_simulated(trial) for trial in unknown}
    ratios = {trial: real / simulated for trial, (real, simulated) in pairs.items()}
    return {trial: ratio for trial, ratio in ratios.items() if ratio.low > FAR_MORE * usual}


def _real_and_simulated(trial: Trial) -> tuple[Estimate, Estimate]:
    shown, size = trial.sample, trial.future.shape[0]
    if trial.responses:  # only what was really shown could have been watched
        shown = impression_replay.matched(shown, trial.split, trial.config, trial.responses)
    users = shown["user"].to_numpy()
    real = (
        shown["chosen"]
        if trial.responses
        else trial.future.find(users, shown["item"].to_numpy()) >= 0
    )
    return Estimate.of(real, users, size), Estimate.of(
        shown["p_watch"].fillna(shown["watched"].astype("float32")), users, size
    )


def _measure(trial: Trial, stored: Replicate, weights: np.ndarray) -> dict[str, Estimate]:
    scale, size = trial.split.scale, trial.future.shape[0]
    totals = {name: np.zeros(size) for name in ("shown", "watched", "liked", "rating_sum")}
    prices = trial.split.knowledge(trial.config.agents.knows).values
    totals |= {} if prices is None else {"value": np.zeros(size)}
    for part in stored.read("impressions"):
        user, page, slot, watched, rating = (
            part[name].to_numpy() for name in ("user", "page", "slot", "watched", "rating")
        )
        weight = weights[page - 1, slot - 1]
        liked = rating > (scale.liked_above if scale else np.inf)
        amounts = {
            "shown": 1,
            "watched": watched,
            "liked": liked,
            "rating_sum": np.nan_to_num(rating),
        }
        amounts |= {} if prices is None else {"value": watched * prices[part["item"].to_numpy()]}
        for name, total in totals.items():
            np.add.at(total, user, weight * amounts[name])
    users = np.unique(stored.frame("sessions")["user"])
    sessions = pd.DataFrame(totals).iloc[users].assign(pages=0, satisfaction=0, ended=PAGE_LIMIT)
    # Items that were assigned at random show what people like, but not what they would choose.
    unmeasured = UNMEASURED + ("n_view", "p_view", "value") * trial.split.test_is_random
    unmeasured += ("mean_rating",) * bool(np.isnan(trial.future.rating).any())
    return {
        name: Estimate.of(values, users, size)
        for name, values in metrics.simulated(sessions, scale is not None).items()
        if name not in unmeasured
    }
