"""Learning the response model from all the impressions that the agents know."""

import numpy as np

from recsandbox.agents.response import (
    features,
    regression,
    selection,
    sessions,
    situation,
    training_set,
)
from recsandbox.agents.response.drift import ResponseDrift
from recsandbox.agents.response.model import Predictor, Watching
from recsandbox.agents.response.regression import Inputs, Posterior
from recsandbox.agents.response.selection import Basis, Exposure
from recsandbox.agents.response.training_set import Background, Examples
from recsandbox.data.impressions import Impressions
from recsandbox.data.log import mean_by
from recsandbox.data.split import Knowledge
from recsandbox.support import draws
from recsandbox.support.storage import Arrays, packed
from recsandbox.support.threads import one_blas_thread

PICKED = 0.01
"""About the share of a catalogue that a session shows."""


def fit(knowledge: Knowledge, rows: Impressions, seed: int) -> Arrays:
    """Train the response model, and return it as named arrays."""
    with one_blas_thread():  # so that sums do not depend on the number of cores
        background = Background.of(knowledge, rows, seed)
        examples = training_set.collect(background, rows, rows.watched.astype(np.float32), seed)
        arrays = packed("signals", background.signals) | _fit_watching(
            examples, rows, knowledge, seed
        )
        rated = rows.take(~np.isnan(rows.rating))
        if (scale := knowledge.scale) and len(knowledge.impressions) and len(rated):
            liked = (rated.rating > scale.liked_above).astype(np.float32)
            examples = training_set.collect(background, rated, liked, seed)
            found = examples.read(examples.rows.item)
            posterior = regression.logistic(examples.inputs(found), examples.outcome)
            arrays |= packed("liking", _predictor(examples, posterior, found.shape[1]))
    return arrays


def _predictor(examples: Examples, posterior: Posterior, width: int) -> Predictor:
    """Pages keep the intercept and the weights of the features. The rest describe the log."""
    (weights, covariance), (answers, *errors) = (
        posterior.part(slice(1 + width)),
        examples.answers,
    )
    return Predictor(answers, weights, np.linalg.cholesky(covariance), *errors)


def _fit_watching(
    examples: Examples, known: Impressions, knowledge: Knowledge, seed: int
) -> Arrays:
    rows, rng, basis = examples.rows, draws.generator(seed, "exposure"), Basis.of(known)
    users, items = examples.background.choices.shape
    shuffled = rows.item[np.lexsort((rng.random(len(rows)), examples.slices))]
    pairs = [
        examples.read(each)
        for each in (rows.item, shuffled, rng.integers(items, size=len(rows), dtype=np.int32))
    ]
    exposure = Exposure.fit(examples, pairs[0], pairs[2])
    means = np.array([each[examples.informed].mean(axis=0) for each in pairs])
    seen = exposure.of(pairs[0])
    found = np.c_[pairs[0], exposure.rarity(seen).astype(np.float32)]
    del pairs
    inputs, width = examples.inputs(found), found.shape[1]
    logged = shown = regression.logistic(inputs, examples.outcome)
    if (counts := selection.as_if_random(rows, found, seen, basis)) is not None and counts.std():
        shown = _reweighted(logged, inputs, examples.outcome, counts, exposure)
    of_situation = slice(1 + width, 1 + width + examples.situation.width)
    effects, logged_effects = (
        examples.situation.effects(each.weights[of_situation]) for each in (shown, logged)
    )
    skill = selection.visible_skill(means @ logged.weights[1:width], exposure.of(means))
    watching = Watching(
        _predictor(examples, shown, width), effects, exposure, logged.weights[: 1 + width],
        logged_effects, np.array(skill * (basis is Basis.ASSUMED)),
        np.array(_unseen_skill(examples, logged.part(slice(width)), found[examples.informed, :-1])),
    )  # fmt: skip
    odds = found @ shown.weights[1 : 1 + width] + shown.weights[0]
    usual = odds.mean() + mean_by(rows.user, odds - odds.mean(), users, prior=1)
    counts = rows.random * 1.0 if counts is None else counts
    curves = sessions.learn_curves(
        examples.situation, shown.part(of_situation), rows, odds, counts, rng
    )
    arrays = packed("watching", watching) | {"usual_odds": usual} | packed("examination", curves)
    if examples.background.by_time:
        as_logged = found @ logged.weights[1 : 1 + width] + situation.shifts(logged_effects, rows)
        arrays |= packed("drift", ResponseDrift.fit(knowledge.history, rows, as_logged, seed))
    return arrays | packed("exit", sessions.learn_exit(known, usual, rng))


def _unseen_skill(examples: Examples, posterior: Posterior, found: np.ndarray) -> float:
    """How far off, in log-odds, the model may be on the lists of a ranker that knows something else.

    Each personal feature plays such a ranker in turn: it picks its best of the impressions, and a
    model without that feature judges them. The unknown ranker is taken to be like the median one.
    """
    (weights, covariance), background, errors = posterior, examples.background, []
    for columns in features.personal_columns(
        background.signals, background.attributes.flags.shape[1]
    ):
        scores, own = found[:, columns[0]], np.add(columns, 1)
        if (best := scores > np.quantile(scores, 1 - PICKED)).any():
            moves = covariance[:, own] @ np.linalg.solve(covariance[np.ix_(own, own)], weights[own])
            errors.append(np.r_[1, found[best].mean(axis=0)] @ moves)
    return float(np.median(np.abs(errors))) if errors else 0.0


def _reweighted(
    logged: Posterior,
    inputs: list[Inputs],
    outcome: np.ndarray,
    counts: np.ndarray,
    exposure: Exposure,
) -> Posterior:
    """The model of the log, moved as far as the rows that chance chose can justify.

    The first things to give are its level, its sharpness and its trust in exposure.
    """
    size, rows = len(logged.weights), counts > 0
    values = np.hstack(
        [np.ones((rows.sum(), 1)), *(each.values[rows] for each in inputs)], dtype=np.float32
    )
    directions = np.zeros((size, 2))
    directions[: len(exposure.weights), 0] = logged.weights[: len(exposure.weights)]
    directions[: len(exposure.weights), 1] = exposure.weights
    groups = [Inputs(each.values[rows]) for each in inputs]
    moves = regression.logistic(
        [*groups, Inputs(values @ directions)], outcome[rows], values @ logged.weights, counts[rows]
    )
    added = np.c_[np.eye(size), directions]
    # Both fits rest on the same rows, and so only what the weights leave out is a further doubt.
    doubt = (1 - counts.mean()) * added @ moves.covariance @ added.T
    return Posterior(logged.weights + added @ moves.weights, logged.covariance + doubt)
