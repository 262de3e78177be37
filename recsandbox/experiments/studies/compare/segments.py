"""For whom: lifts by group of users and of items, and who loses."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from recsandbox.experiments.evaluation import lifts
from recsandbox.experiments.evaluation.comparison import Evidence, Scores
from recsandbox.experiments.evaluation.estimates import FEWEST_USERS
from recsandbox.experiments.evaluation.groups import Group
from recsandbox.experiments.evaluation.metrics import describe, labelled
from recsandbox.experiments.evaluation.segments import LOSES, Breakdown
from recsandbox.experiments.report import charts
from recsandbox.experiments.results import schema
from recsandbox.experiments.results.findings import Chart, Point, Section, Table, Tone
from recsandbox.experiments.results.formatting import format_estimate, format_lift
from recsandbox.experiments.studies.compare.contest import Contest

MOST_NAMED, MOST_CHARTED = 3, 16
TEXT = (
    "With many groups, some look odd by chance. So the intervals are corrected for the number of groups, and a "
    "group is a finding only if its lift is clear, and if it also stands out from the overall lift further "
    "than a random group of its size would."
)
BASES = {
    Evidence.CONFIRMED: "which held-out behaviour confirms",
    Evidence.SIMULATED: "in simulation",
    Evidence.HELD_OUT: "by held-out behaviour alone",
}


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
    contest.lab.tables["segments"] = pd.DataFrame(
        [
            row
            for each in found.values()
            for row in _rows(contest, each, each in (of_users, of_items))
        ],
        columns=[*schema.SEGMENTS, *lifts.COLUMNS, "evidence", "finding"],
    )
    tables = [
        table
        for table in (_table(contest, of_users, False), _table(contest, of_items, True))
        if table.rows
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
        is_cut = any(not group.of_items or names_items for group in of_items.scores)
        said += ["No segment stands out as losing."] * (is_cut and not losers) + [
            _users(contest, of_users)
        ]
    return Point(label="Who loses", text=" ".join(said), tone="bad" if losers else ""), sections


def _rows(contest: Contest, breakdown: Breakdown, is_judged: bool) -> list[dict[str, object]]:
    rows = []
    for group, scores in breakdown.scores.items():
        for name, score in scores.items():
            row = {
                **contest.keys(name),
                "segment": group.segment,
                "group": group.name,
                "users": score.users,
            }
            row |= {"metric": breakdown.comparison.metric, **score.row()}
            if lift := breakdown.lifts.get((group, name)):
                row |= {**lift.row(), "evidence": lift.evidence.value}
                row |= {"finding": breakdown.findings.get((group, name))} if is_judged else {}
            rows.append(row)
    return rows


def _table(contest: Contest, breakdown: Breakdown, of_items: bool) -> Table:
    baseline, rows, tones = contest.baseline, [], list[Tone]()
    for group, scores in breakdown.scores.items():
        if group.of_items == of_items:
            own = {name: kind for (each, name), kind in breakdown.findings.items() if each is group}
            size = len(group.rows) if of_items else scores[baseline].users
            said = "; ".join(f"{kind} with {name}" for name, kind in own.items())
            cells = [format_lift(breakdown.lifts[group, name]) for name in contest.candidates]
            cells += [said or "too few users" * (size < FEWEST_USERS and not of_items)] * bool(
                cells
            )
            rows.append([group.label, f"{size:,}", format_estimate(scores[baseline]), *cells])
            tones.append("bad" if LOSES in own.values() else "good" if own else "")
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
            kind,
            f"{baseline}'s score",
            *contest.candidates,
            *["finding"] * bool(contest.candidates),
        ],
        rows=rows,
        tones=tones,
    )


def _charts(contest: Contest, breakdown: Breakdown) -> list[Chart]:
    best = contest.candidates[0]
    groups = [group for group in breakdown.scores if not group.of_items]
    shown = sorted(groups, key=lambda group: (group, best) not in breakdown.findings)[:MOST_CHARTED]
    found = {group.label: breakdown.lifts[group, best] for group in groups if group in shown}
    return [charts.lifts(f"{best}'s lift by group of users", found, {})] * bool(found)


def _losers(contest: Contest, breakdown: Breakdown, of_items: bool) -> list[str]:
    """A sentence for each group that loses, unless its candidate loses overall and so for nearly all."""
    overall, said = contest.lifts[breakdown.comparison.metric], []
    for (group, name), finding in breakdown.findings.items():
        if finding == LOSES and group.of_items == of_items and overall[name].difference.sign >= 0:
            lift = breakdown.lifts[group, name]
            whose = (
                f"the {len(group.rows):,} items" if of_items else f"the {lift.score.users:,} users"
            )
            size = format_lift(
                lift.real if lift.real and lift.evidence is Evidence.HELD_OUT else lift
            )
            said.append((
                contest.candidates.index(name),
                f"{name} does worse for {whose} whose {group.segment} is {group.name}: {size} in "
                f"{describe(breakdown.comparison.metric).label}, {BASES[lift.evidence]}.",
            ))  # fmt: skip
    return [sentence for _, sentence in sorted(said, key=lambda each: each[0])]


def _users(contest: Contest, breakdown: Breakdown) -> str:
    best, scores = contest.candidates[0], breakdown.comparison.scores
    gaps = scores[best].by_user - scores[contest.baseline].by_user
    return (
        f"Of {np.isfinite(gaps).sum():,} users, {(gaps < -1e-9).sum():,} did worse with {best} than with "
        f"{contest.baseline} and {(gaps > 1e-9).sum():,} did better, though one user's result is partly luck."
    )
