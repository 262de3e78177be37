"""The audit for data whose test items were assigned at random, such as Coat."""

import pandas as pd

from recsandbox.experiments.audit import prediction, session_realism, two_sample
from recsandbox.experiments.audit.ratings import rate_test_items
from recsandbox.experiments.audit.scorecard import Doubt, Interval, Scorecard
from recsandbox.experiments.evaluation import sampling
from recsandbox.experiments.results.estimate_table import EstimateTable
from recsandbox.experiments.results.findings import Section
from recsandbox.experiments.results.formatting import format_estimate
from recsandbox.experiments.simulation.context import Lab

MOST_ITEMS = 100


def assess(lab: Lab, card: Scorecard) -> list[Section]:
    """Add the checks on ratings of random items to `card`, and return their sections."""
    known, sheet = lab.mind.knowledge.log, EstimateTable("guess", "measure")
    plain = lab.vary("uncalibrated", {"agents.calibrate": False})
    labs = {"agents": plain} | (
        {"agents, calibrated": lab} if len(lab.mind.knowledge.random_sample) else {}
    )
    rated = {name: rate_test_items(each, MOST_ITEMS) for name, each in labs.items()}
    shown = rated["agents"]
    naive = known.naive_ratings[shown["item"]]
    guesses = {"item's mean": shown.assign(expected_rating=naive)} | rated
    for name, rows in guesses.items():
        sheet[name, "RMSE"] = prediction.rmse(lab, rows, rows["expected_rating"])
        sheet[name, "mean rating"] = lab.mean(rows["expected_rating"], rows["user"])
        sheet[name, "less people's mean"] = lab.mean(
            rows["expected_rating"] - rows["real"], rows["user"]
        )
    best, scale = list(rated)[-1], lab.split.scale
    assert scale is not None
    card.at_most(
        "Do they rate random items closer than the item's mean does?",
        "RMSE, less the mean's",
        sheet[best, "RMSE"] - sheet["item's mean", "RMSE"],
        0,
        Doubt.RATINGS,
    )
    gap = sheet[best, "less people's mean"]
    size = abs(gap.value)
    card.at_most(
        "Do they rate random items as low as people do?",
        "gap in the mean",
        Interval(size, max(size - gap.half_width, 0), size + gap.half_width, gap.users),
        0.0375 * (scale.high - scale.low),
        Doubt.RATINGS,
    )
    moved = _counterfactual(lab)
    lab.tables.update(random_exposure=sheet.frame(), counterfactual=moved.frame())
    text = (
        "A log shows what people chose, not what they would do if shown something. Here they "
        f"rated {len(shown):,} items that were assigned at random, "
        f"{format_estimate(lab.mean(shown['real'], shown['user']))} on average. Another "
        f"{len(lab.mind.knowledge.random_sample):,} such ratings were declared for calibration, "
        "and are not scored."
    )
    shift = (
        "From self-selected items to random ones, for agents "
        "that were built on self-selected ratings alone."
    )
    return [
        Section(
            title="Random exposure",
            text=[text],
            tables=[
                sheet.table("Random exposure", headline=True),
                moved.table("Counterfactual validation", shift, signed=True),
            ],
        ),
        session_realism.assess(lab, rated[best].assign(chosen=True, watched=True), card),
    ]


def _counterfactual(lab: Lab) -> EstimateTable:
    lab = lab.vary("source policy", {"agents.knows": "train", "agents.calibrate": False})
    sessions = []
    for policy, part in (("self-selected", lab.split.valid), ("random", lab.split.test)):
        lists = sampling.own_items(part, lab.population.users, MOST_ITEMS, lab.config.seed)
        sessions.append(
            session_realism.statistics_of(
                lab,
                prediction.judged(lab, lab.present(policy, lists, 20)).assign(watched=True),
                policy,
            )
        )
    return two_sample.shifts(
        pd.concat(sessions, ignore_index=True),
        ["mean rating", "share liked"],
        "self-selected",
        "random",
    )
