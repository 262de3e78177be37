"""May it be released? The gate's checks, for the verdict and for the exit status."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from recsandbox.experiments.evaluation import lifts
from recsandbox.experiments.evaluation.gate import Check, Outcome
from recsandbox.experiments.evaluation.metrics import IN_A_SESSION, describe, direction
from recsandbox.experiments.report.verdict import listed
from recsandbox.experiments.results.findings import Point, Section, Table, Tone
from recsandbox.experiments.results.formatting import format_lift, format_share
from recsandbox.experiments.studies.compare.contest import Contest

TONES: dict[str, Tone] = {Outcome.PASS: "good", Outcome.FAIL: "bad", Outcome.UNCLEAR: "unsure"}
COLUMNS = [
    "recommender",
    "condition",
    "baseline",
    "metric",
    "allowed_loss",
    *lifts.COLUMNS,
    "outcome",
    "reason",
]


def assess(
    contest: Contest, gate: Mapping[str, float], baseline: str, agents_are_blind: bool
) -> tuple[Point, Section]:
    """The verdict's point and the report's section. `gate` is the share of each metric that may be lost."""
    lab, rows, shown = contest.lab, [], []
    others = [
        spec.name
        for spec in lab.config.recommenders
        if spec.name not in (*contest.trials, baseline)
    ]
    for name in (name for name in (*contest.trials, *others) if name != baseline):
        for metric, allowed in gate.items():
            lift, outcome, reason = (
                None,
                Outcome.UNCLEAR,
                f"{name if name in others else baseline} failed to run",
            )
            if name not in others and baseline in contest.trials:
                lift, visit = (
                    contest.lifts[metric][name],
                    contest.lifts.get(IN_A_SESSION.get(metric, ""), {}).get(name),
                )
                outcome, reason = Check(
                    contest.comparisons[metric], name, baseline, lift, allowed, agents_are_blind,
                    _unserved(contest, name), visit,
                ).judge()  # fmt: skip
            keys = name, contest.trials[contest.baseline].setting, baseline, metric, allowed
            rows.append(
                [
                    *keys,
                    *(lift.row().values() if lift else [np.nan] * len(lifts.COLUMNS)),
                    outcome.value,
                    reason,
                ]
            )
            both = format_lift(lift), format_lift(lift and lift.real)
            shown.append([name, outcome.value, metric, *both, _limit(metric, allowed), reason])
    checks = lab.tables["gate"] = pd.DataFrame(rows, columns=COLUMNS)
    table = Table(
        name=f"The gate, against {baseline}",
        caption=(
            "A check passes if one witness's whole interval is within the "
            "limit, and the other does not speak against it."
        ),
        columns=["recommender", "outcome", "metric", "lift", "held-out lift", "limit", "why"],
        rows=shown,
        tones=[TONES[outcome] for outcome in checks["outcome"]],
        headline=True,
    )
    unserved = {name: _unserved(contest, name) for name in contest.candidates}
    point = _point(checks, baseline, unserved)
    if point.tone == "good" and not lab.responses:
        point.text += " On a choice log, that does not show how users would respond."
    return point, Section(title="The gate", tables=[table])


def _unserved(contest: Contest, name: str) -> float:
    unlisted = contest.lab.resources.unlisted(contest.lab.config)
    ours, theirs = (unlisted.get(each, np.zeros(0, int)) for each in (name, contest.baseline))
    return len(np.setdiff1d(ours, theirs)) / (contest.lab.split.train.shape[0] - len(theirs))


def _limit(metric: str, allowed: float) -> str:
    worst = -allowed * direction(metric) + 0.0
    return f"at {'least' if direction(metric) > 0 else 'most'} {'+' * (worst > 0)}{format_share(worst)}"


def _point(checks: pd.DataFrame, baseline: str, unserved: Mapping[str, float]) -> Point:
    def labels(rows: pd.DataFrame) -> str:
        return listed([describe(metric).label for metric in rows["metric"].unique()])

    stopped = checks[checks["outcome"] != Outcome.PASS]
    if stopped.empty:
        names = listed(checks["recommender"].unique().tolist())
        said = [
            f"The gate is passed: against {baseline}, {names} kept within the limits on {labels(checks)}."
        ]
        if len(simulated := checks[checks["reason"].str.startswith("in simulation")]):
            said.append(f"On {labels(simulated)}, only the simulation shows that.")
        said += [
            f"{name} has no list for {share:.0%} of the users, who were left out."
            for name, share in unserved.items()
            if share
        ]
        return Point(label="The gate", text=" ".join(said), tone="good")
    said = [
        f"{name} {'fails' if outcome == Outcome.FAIL else 'has too little evidence'} "
        f"on {labels(rows)}: {reason}."
        for (name, outcome, reason), rows in stopped.groupby(
            ["recommender", "outcome", "reason"], sort=False
        )
    ]
    tone: Tone = "bad" if (stopped["outcome"] == Outcome.FAIL).any() else "unsure"
    return Point(label="The gate", text=" ".join(["The gate is not passed.", *said]), tone=tone)
