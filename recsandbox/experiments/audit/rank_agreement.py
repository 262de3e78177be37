"""Do agents rank recommenders as their users' test rows do?"""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from scipy import sparse, special, stats

from recsandbox.data.log import Log
from recsandbox.data.topk import packed
from recsandbox.experiments.audit import reference_models
from recsandbox.experiments.audit.logged_impressions import Lists, sources
from recsandbox.experiments.audit.scorecard import Doubt, Interval, Scorecard
from recsandbox.experiments.evaluation.estimates import LEVEL, Estimate
from recsandbox.experiments.evaluation.metrics import describe
from recsandbox.experiments.report import charts
from recsandbox.experiments.results.estimate_table import EstimateTable
from recsandbox.experiments.results.findings import Section, Table
from recsandbox.experiments.results.formatting import format_estimate, format_float
from recsandbox.experiments.simulation.context import Lab
from recsandbox.recommenders.policy import Policy, Request
from recsandbox.support import draws

ENOUGH_AGENTS = 20_000
"""Clones that cost nothing take the agents' own luck out of the ranking."""
RESAMPLES = 200
MATCHED_DEPTH = 200
JUDGES = {"watching": ("p_view", "precision"), "liking": ("p_like", "liked precision")}


def assess(lab: Lab, card: Scorecard, cautions: list[str]) -> Section:
    """Have agents rank the panel. Adds to `card` and `cautions`, and returns the section."""
    session, users, split = lab.config.session, lab.population.users.astype(np.int32), lab.split
    everyone = lab.population.count >= len(lab.population.order) and not lab.is_costly
    clones = max(ENOUGH_AGENTS // lab.population.count, 1) if everyone else 1
    changes = {
        "session.early_exit": False,
        "session.rounds": 1,
        "agents.count": lab.population.count * clones,
    }
    whole, members = lab.vary("to the last page", changes), reference_models.members(lab)
    request = Request.outside_sessions(users, session.page_size * session.max_pages, split.past)
    sheet = EstimateTable("recommender", "judge")
    for name, make in (members | reference_models.probes(lab)).items():
        policy = make()
        lists = policy.serve(request).items
        found = _simulated(whole, name, lists) | (
            _off_policy(lab, lists)
            if lab.responses
            else _precisions(lab, "test", split.test, lists)
        )
        if name in members:
            found |= _precisions(
                lab,
                "valid",
                split.valid,
                policy.serve(request._replace(consumed=split.train.consumed)).items,
            )
        sheet.update({(name, judge): estimate for judge, estimate in found.items()})
    outcome = "liking" if split.scale and not lab.responses else "watching"
    metric, precision = JUDGES[outcome]
    taus = pd.DataFrame(_agreement(lab, sheet, list(members)))
    _check_agreement(taus[taus["outcome"] == outcome].iloc[0], len(users), card)
    if not lab.responses:  # an item that is not in test may never have been shown
        _check_matched_items(whole, members["als"](), request, card)
    leads = EstimateTable("over", "judge")
    for rival in ("als", reference_models.OWN_TASTE):
        for judge in (metric, f"test {precision}"):
            leads[rival, judge] = sheet[reference_models.ORACLE, judge] - sheet[rival, judge]
    if leads[reference_models.OWN_TASTE, metric].sign < 0:
        cautions.append(
            "The agents prefer their own taste model's lists to ones that hold half of what their "
            "users really chose. Only held-out behaviour can correct that, so trust a confirmed "
            "verdict more than a simulated one."
        )
    lab.tables.update(panel=sheet.frame(), validity=taus, insider=leads.frame())
    text = (
        f"Agents browse a panel of {len(members)} recommenders to the last page, so that they and "
        "test judge the same lists. Plain precision on valid needs no simulator: that is the figure "
        "to beat. Chance in test keeps even a perfect judge's τ below 1, and more so with few users."
    ) + " Test's precision is a watch rate, by SNIPS on its impressions." * bool(lab.responses)
    tables = [
        _agreement_table(taus),
        leads.table(
            f"The lead of {reference_models.ORACLE}",
            "All three leave out train and valid.",
            signed=True,
        ),
        sheet.table("The panel"),
    ]
    points = {
        name: (sheet[name, f"test {precision}"].value, sheet[name, metric].value)
        for name, _ in sheet
    }
    plot = charts.against(
        "The panel", "each recommender, by both judges", f"{precision} on test", ("the agents' "
        f"{describe(metric).label}"), points,
    )  # fmt: skip
    return Section(
        title="Verdict validity",
        text=[text, _self_preference(sheet, list(members))],
        tables=tables,
        charts=[plot],
    )


def _simulated(lab: Lab, name: str, lists: np.ndarray) -> dict[str, Estimate]:
    felt = lab.try_lists(name, lists).metrics
    return {metric: felt[metric] for metric, _ in JUDGES.values() if metric in felt}


def _precisions(lab: Lab, part: str, truth: Log, lists: np.ndarray) -> dict[str, Estimate]:
    users, scale = lab.population.users, lab.split.scale
    found = {
        f"{part} precision": lab.mean((truth.find(users[:, None], lists) >= 0).mean(axis=1), users)
    }
    if scale:
        liked = truth.ratings_of(users[:, None], lists) > scale.liked_above
        found[f"{part} liked precision"] = lab.mean(liked.mean(axis=1), users)
    return found


def _off_policy(lab: Lab, lists: np.ndarray) -> dict[str, Estimate]:
    users, filled = lab.population.users, lists >= 0
    pairs = users[filled.nonzero()[0]], lists[filled]
    own = Lists(
        sparse.csr_matrix((np.ones(filled.sum()), pairs), lab.split.train.shape), users, None
    )
    source = sources(lab.split, lab.config.agents.knows)[-1]
    names = {"watched": "test precision", "liked": "test liked precision"}
    return {names[each]: own.estimates(source, each)["SNIPS"] for each in source.outcomes}


def _agreement(lab: Lab, sheet: EstimateTable, members: list[str]) -> Iterator[dict[str, object]]:
    """Kendall's τ with test, for the agents and for valid, with margins from resampling users."""
    users, rng = lab.population.users, draws.generator(lab.config.seed, "panel")
    values: dict[str, list[list[float]]] = {judge: [] for _, judge in sheet}
    for attempt in range(RESAMPLES + 1):
        drawn = rng.choice(users, len(users)) if attempt else users
        counts = np.bincount(drawn, minlength=lab.split.train.shape[0])
        for judge, rows in values.items():
            rows.append([float(sheet[name, judge].resampled(counts)) for name in members])
    for outcome, (simulated, real) in JUDGES.items():
        if f"test {real}" in values:
            truth = np.array(values[f"test {real}"])
            best = np.argsort(-truth[0], kind="stable")
            for which, some in (("all", best), ("best half", best[: len(best) // 2])):
                ours, plain = (
                    stats.kendalltau(
                        np.array(values[judge])[:, some], truth[:, some], axis=1, nan_policy="omit"
                    ).statistic
                    for judge in (simulated, f"valid {real}")
                )
                taus = {"simulated": ours, "valid": plain, "lead": ours - plain}
                yield (
                    {"outcome": outcome, "members": which}
                    | {name: tau[0] for name, tau in taus.items()}
                    | {
                        f"{name}_margin": special.ndtri((1 + LEVEL) / 2) * tau[1:].std()
                        for name, tau in taus.items()
                    }
                )


def _check_agreement(taus: pd.Series, users: int, card: Scorecard) -> None:
    def interval(name: str) -> Interval:
        tau, margin = taus[name], taus[f"{name}_margin"]
        return Interval(tau, tau - margin, min(tau + margin, 1), users)

    card.at_least(
        "Do they rank recommenders as people do?",
        f"Kendall's τ by {taus['outcome']}",
        interval("simulated"),
        0.85,
        Doubt.RANKING,
    )
    card.at_least(
        "Do they rank them better than precision on valid does?",
        "lead in τ",
        interval("lead"),
        0,
        Doubt.BASELINE,
    )


def _check_matched_items(lab: Lab, als: Policy, request: Request, card: Scorecard) -> None:
    """Of two items that ALS ranks side by side, the user chose one. Can the agent tell which?"""
    ranked = als.serve(request._replace(k=MATCHED_DEPTH)).items.reshape(len(request.users), -1, 2)
    chosen = lab.split.test.find(request.users[:, None, None], ranked) >= 0
    differs = (chosen[..., 0] != chosen[..., 1]) & (ranked >= 0).all(axis=2)
    real, other = (
        _simulated(lab, name, packed(np.where(differs, (ranked * side).sum(axis=2), -1)))["p_view"]
        for name, side in (("real choices", chosen), ("their neighbours in als", ~chosen))
    )
    card.at_least(
        "Do they prefer real choices to items that als ranks as high?",
        "lead in p_view",
        real - other,
        0,
        Doubt.RANKING,
    )


def _agreement_table(taus: pd.DataFrame) -> Table:
    def cell(row: Mapping[object, float], name: str) -> str:
        return f"{format_float(row[name])} ±{format_float(row[f'{name}_margin'])}"

    rows = [
        [
            row["outcome"],
            row["members"],
            *(cell(row, name) for name in ("simulated", "valid", "lead")),
        ]
        for row in taus.to_dict("records")
    ]
    return Table(
        name="Agreement with test",
        caption="Kendall's τ.",
        columns=["outcome", "members", "simulated", "precision on valid", "the agents' lead"],
        rows=rows,
        headline=True,
    )


def _self_preference(sheet: EstimateTable, members: list[str]) -> str:
    others = [name for name in members if name != reference_models.TASTE]
    rival = max(others, key=lambda name: sheet[name, "test precision"].value)
    simulated, real = (
        sheet[reference_models.OWN_TASTE, judge] - sheet[rival, judge]
        for judge in ("p_view", "test precision")
    )
    return (
        "Self-preference bias is how much more agents overrate their own taste model than they "
        f"overrate {rival}, the best other member: {format_estimate(simulated - real, signed=True)} in "
        f"p_view, on a real lead of {format_estimate(real, signed=True)}."
    )
