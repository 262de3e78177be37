"""For whom: lifts by group of users and of items, and who loses."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from recsandbox.experiments.evaluation import lifts
from recsandbox.experiments.evaluation.comparison import Evidence, Scores
from recsandbox.experiments.evaluation.estimates import FEWEST_USERS, Estimate
from recsandbox.experiments.evaluation.groups import Group
from recsandbox.experiments.evaluation.lifts import Lift
from recsandbox.experiments.evaluation.metrics import describe, labelled
from recsandbox.experiments.evaluation.segments import Breakdown
from recsandbox.experiments.report import charts
from recsandbox.experiments.results import schema
from recsandbox.experiments.results.estimate_table import EstimateTable
from recsandbox.experiments.results.findings import Chart, Point, Section, Table, Tone
from recsandbox.experiments.results.formatting import format_estimate, format_lift
from recsandbox.experiments.studies.compare.contest import Contest

EXPOSURE = "exposure_share"
MOST_NAMED, MOST_CHARTED = 3, 16
TEXT = (
    "With many groups, some look odd by chance. So the intervals are corrected for the number of groups, and a "
    "loss is a finding only if the group falls further short of the overall lift than a random group of its "
    "size would. It loses if its interval is below zero, and may lose if that holds only before the correction."
)


def assess(
    contest: Contest, groups: Sequence[Group], real: Mapping[str, Scores], names_items: bool
) -> tuple[Point, list[Section]]:
    """The verdict's point, which `names_items` too if asked to, and the report's section.

    `real` holds, for each metric, the scores by held-out behaviour as plain means.
    """
    found = {
        metric: Breakdown(each, contest.baseline, groups, contest.tallies, real.get(metric, {}))
        for metric, each in contest.comparisons.items()
        if all(score.shares is not None for score in each.scores.values())
    }
    of_users, of_items = (
        found.get(contest.metric, found[contest.count_metric]),
        found[contest.count_metric],
    )
    exposure = _exposure(contest, groups)
    rows = [
        row for each in found.values() for row in _rows(contest, each, each in (of_users, of_items))
    ]
    rows += [
        _row(contest, group, name, EXPOSURE, share) for (group, name), share in exposure.items()
    ]
    contest.lab.tables["segments"] = pd.DataFrame(
        rows, columns=[*schema.SEGMENTS, *lifts.COLUMNS, "evidence", "finding"]
    )
    shares = EstimateTable("group", "recommender")
    shares.update({(group.label, name): share for (group, name), share in exposure.items()})
    shown = shares.table("Groups of items: their share of what was shown")
    tables = [
        each
        for each in (_table(contest, of_users, False), _table(contest, of_items, True), shown)
        if each.rows
    ]
    plots = _charts(contest, of_users) if contest.candidates else []
    sections = [
        Section(title="Segments", text=[TEXT] * bool(plots), tables=tables, charts=plots)
    ] * bool(tables)
    losers = _losers(contest, of_users, False) + _losers(contest, of_items, True) * names_items
    said = losers[:MOST_NAMED] + [f"Segments has {len(losers) - MOST_NAMED} more."] * (
        len(losers) > MOST_NAMED
    )
    if contest.candidates:
        overall = contest.lifts[contest.metric][contest.candidates[0]]
        loses = any(each.difference.sign < 0 for each in (overall, overall.real) if each)
        beyond = " more than its share of the overall loss" * loses
        is_cut = any(not group.of_items or names_items for group in of_items.scores)
        said += [f"No segment stands out as losing{beyond}."] * (is_cut and not losers) + [
            _users(contest, of_users)
        ]
    return Point(label="Who loses", text=" ".join(said), tone="bad" if losers else ""), sections


def _exposure(contest: Contest, groups: Sequence[Group]) -> dict[tuple[Group, str], Estimate]:
    everything = np.arange(contest.lab.split.train.shape[1])
    whole = {name: contest.tallies[name].mean("shown", everything) for name in contest.trials}
    return {
        (group, name): contest.tallies[name].mean("shown", group.rows) / whole[name]
        for group in groups
        if group.of_items
        for name in contest.trials
    }


def _row(
    contest: Contest, group: Group, name: str, metric: str, score: Estimate
) -> dict[str, object]:
    whose = {"segment": group.segment, "group": group.name, "users": score.users}
    return {**contest.keys(name), **whose, "metric": metric, **score.row()}


def _rows(contest: Contest, breakdown: Breakdown, is_judged: bool) -> list[dict[str, object]]:
    rows = []
    for group, scores in breakdown.scores.items():
        for name, score in scores.items():
            row = _row(contest, group, name, breakdown.comparison.metric, score)
            if lift := breakdown.lifts.get((group, name)):
                row |= {**lift.row(), "evidence": lift.evidence.value}
                row |= (
                    {"finding": _finding(breakdown.losers.get((group, name)))} if is_judged else {}
                )
            rows.append(row)
    return rows


def _table(contest: Contest, breakdown: Breakdown, of_items: bool) -> Table:
    baseline, rows, tones = contest.baseline, [], list[Tone]()
    for group, scores in breakdown.scores.items():
        if group.of_items == of_items:
            own = [
                f"{_finding(lift)} with {name}"
                for (each, name), lift in breakdown.losers.items()
                if each is group
            ]
            size = len(group.rows) if of_items else scores[baseline].users
            said = "; ".join(own)
            cells = [format_lift(breakdown.lifts[group, name]) for name in contest.candidates]
            finding = [said or "too few users" * (size < FEWEST_USERS and not of_items)] * bool(
                cells
            )
            rows.append(
                [group.label, *finding, f"{size:,}", format_estimate(scores[baseline]), *cells]
            )
            tones.append("bad" if own else "")
    kind = "items" if of_items else "users"
    return Table(
        name=f"Groups of {kind}: {labelled(breakdown.comparison.metric)}",
        caption=(
            f"Each candidate's lift over {baseline}. Where {baseline} "
            "may score 0, it is the plain difference."
        )
        * bool(contest.candidates)
        + " A group's score is the part of the whole that its items bring." * of_items,
        columns=[
            "group",
            *["finding"] * bool(contest.candidates),
            kind,
            f"{baseline}'s score",
            *contest.candidates,
        ],
        rows=rows,
        tones=tones,
    )


def _charts(contest: Contest, breakdown: Breakdown) -> list[Chart]:
    best = contest.candidates[0]
    groups = [
        group
        for group, own in breakdown.scores.items()
        if not group.of_items and own[best].users >= FEWEST_USERS
    ]
    shown = sorted(groups, key=lambda group: (group, best) not in breakdown.losers)[:MOST_CHARTED]
    found = {group.label: breakdown.lifts[group, best] for group in groups if group in shown}
    plot = charts.lifts(f"{best}'s lift by group of users", found, {})
    plot.headline = any((group, best) in breakdown.losers for group in groups)
    return [plot] * bool(found)


def _finding(loss: Lift | None) -> str | None:
    return None if loss is None else "loses" if loss.difference.sign else "may lose"


def _losers(contest: Contest, breakdown: Breakdown, of_items: bool) -> list[str]:
    """A sentence for each group that loses, with the best candidate's first."""
    said, label = [], describe(breakdown.comparison.metric).label
    for (group, name), loss in sorted(
        breakdown.losers.items(), key=lambda each: contest.candidates.index(each[0][1])
    ):
        if group.of_items == of_items:
            lift = breakdown.lifts[group, name]
            whose = f"the {len(group.rows) if of_items else lift.score.users:,} {group.phrase}"
            basis = (
                "in simulation"
                if loss is lift and not breakdown.comparison.offline
                else "by held-out behaviour alone"
            )
            basis = (
                "which held-out behaviour confirms"
                if lift.evidence is Evidence.CONFIRMED
                else basis
            )
            said.append(
                f"{name} does worse for {whose}: {format_lift(loss)} in {label}, {basis}."
                if loss.difference.sign
                else (
                    f"{name} may do worse for {whose}, in {label} and {basis}, "
                    "though with so many groups that is not certain."
                )
            )
    return said


def _users(contest: Contest, breakdown: Breakdown) -> str:
    best, scores = contest.candidates[0], breakdown.comparison.scores
    gaps = scores[best].by_user - scores[contest.baseline].by_user
    return (
        f"Of {np.isfinite(gaps).sum():,} users, {(gaps < -1e-9).sum():,} did worse with {best} than with "
        f"{contest.baseline} and {(gaps > 1e-9).sum():,} did better, though one user's result is partly luck."
    )
