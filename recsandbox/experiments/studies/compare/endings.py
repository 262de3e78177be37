"""Why the agents' sessions ended."""

import numpy as np
import pandas as pd

from recsandbox.agents.behaviour.exit_interview import strongest_push
from recsandbox.agents.brains import brain_class
from recsandbox.agents.brains.fitted import FittedBrain
from recsandbox.environments.recorder import EXHAUSTED, FAILED, LEFT, PAGE_LIMIT
from recsandbox.experiments.results.findings import Table
from recsandbox.experiments.results.transcript import FEELINGS
from recsandbox.experiments.results.trial import SAMPLED_AGENTS, Trial
from recsandbox.experiments.studies.compare.contest import Contest

KEYS = ["agent_id", "round"]
SKIPS = 3
BY_FEELING = ("left displeased", "left bored", "left tired")
BY_SKIPS = (f"left after {SKIPS} or more skips", "left otherwise")
OTHERS = {PAGE_LIMIT: "saw every page", EXHAUSTED: "ran out of items", FAILED: "failed"}


def table(contest: Contest) -> Table:
    """The share of sessions that ended in each way. It is stored as endings.csv."""
    lab = contest.lab
    is_assumed = issubclass(brain_class(lab.config.agents.brain), FittedBrain) and not (
        lab.responses and lab.responses.exit
    )
    shares = pd.DataFrame(
        {name: _shares(trial, is_assumed) for name, trial in contest.trials.items()}
    )
    shares = shares.reindex(
        [way for way in (*BY_FEELING, *BY_SKIPS, *OTHERS.values()) if way in shares.index]
    ).fillna(0)
    lab.tables["endings"] = pd.DataFrame(
        contest.keys(name) | {"ending": way, "share": share}
        for name in contest.trials
        for way, share in shares[name].items()
    )
    how = (
        "An agent's reason is the feeling that pushed it hardest, by the assumed exit rule."
        if is_assumed
        else "These agents leave by a rule of their own, so it is told by what came just before."
    )
    return Table(
        name="Why agents left",
        caption=f"The share of sessions, for up to {SAMPLED_AGENTS:,} agents. {how}",
        columns=["recommender", *shares.index],
        rows=[[name, *(f"{share:.0%}" for share in shares[name])] for name in contest.trials],
        headline=True,
    )


def _shares(trial: Trial, is_assumed: bool) -> pd.Series:
    stored, agents = trial.replicates[0], trial.sampled_agents
    ended = stored.frame("sessions", agents).set_index(KEYS)["ended"]
    if is_assumed:
        last = stored.frame("pages", agents).drop_duplicates(KEYS, keep="last").set_index(KEYS)
        pushes = strongest_push(trial.config.assumptions, last[list(FEELINGS)].to_numpy())
        reasons = pd.Series(np.take(BY_FEELING, pushes), last.index)
    else:
        last = stored.frame("impressions", agents).query("examined").groupby(KEYS).tail(SKIPS)
        skips = (~last.set_index(KEYS)["watched"]).groupby(KEYS).sum()
        reasons = pd.Series(np.where(skips == SKIPS, *BY_SKIPS), skips.index)
    return (
        ended.map(OTHERS)
        .astype(object)
        .mask(ended == LEFT, reasons.reindex(ended.index))
        .value_counts(normalize=True)
    )
