"""May it be released? The gate's checks, for the verdict and for the exit status."""

from collections.abc import Mapping

import pandas as pd

from recsandbox.experiments.evaluation.gate import Check, Outcome, check
from recsandbox.experiments.evaluation.metrics import describe, direction
from recsandbox.experiments.report.verdict import listed
from recsandbox.experiments.results.findings import Point, Section, Table, Tone
from recsandbox.experiments.results.formatting import format_lift, format_share
from recsandbox.experiments.studies.compare.contest import Contest

TONES: dict[Outcome, Tone] = {Outcome.PASS: "good", Outcome.FAIL: "bad", Outcome.UNCLEAR: "unsure"}


def assess(
    contest: Contest, gate: Mapping[str, float], agents_are_blind: bool
) -> tuple[Point, Section]:
    """The verdict's point and the report's section. `gate` is the share of each metric that may be lost."""
    checks = [
        check(
            contest.comparisons[metric],
            name,
            contest.lifts[metric][name],
            allowed,
            agents_are_blind,
        )
        for name in contest.candidates
        for metric, allowed in gate.items()
    ]
    contest.lab.tables["gate"] = pd.DataFrame(
        contest.keys(each.recommender)
        | {"baseline": contest.baseline, "metric": each.metric, "allowed_loss": each.allowed}
        | each.lift.row()
        | {"outcome": each.outcome.value, "reason": each.reason}
        for each in checks
    )
    table = Table(
        name=f"The gate, against {contest.baseline}",
        caption="A check passes only if the whole interval is on the right side of the limit.",
        columns=["recommender", "metric", "outcome", "lift", "limit", "why"],
        rows=[
            [
                each.recommender,
                each.metric,
                each.outcome.value,
                format_lift(each.lift),
                _limit(each),
                each.reason,
            ]
            for each in checks
        ],
        tones=[TONES[each.outcome] for each in checks],
        headline=True,
    )
    return _point(checks, contest.baseline), Section(title="The gate", tables=[table])


def _limit(each: Check) -> str:
    worst = -each.allowed * direction(each.metric) + 0.0
    return f"{'above' if direction(each.metric) > 0 else 'below'} {'+' * (worst > 0)}{format_share(worst)}"


def _point(checks: list[Check], baseline: str) -> Point:
    said, names = [], list(dict.fromkeys(each.recommender for each in checks))
    for name in names:
        for outcome, verb in (
            (Outcome.FAIL, "fails on"),
            (Outcome.UNCLEAR, "has too little evidence on"),
        ):
            own = [
                describe(c.metric).label
                for c in checks
                if (c.recommender, c.outcome) == (name, outcome)
            ]
            said += [f"{name} {verb} {listed(own)}."] if own else []
    if not said:
        limits = listed(list(dict.fromkeys(describe(each.metric).label for each in checks)))
        text = f"The gate is passed: against {baseline}, {listed(names)} kept within the limits on {limits}."
        return Point(label="The gate", text=text, tone="good")
    if any(each.outcome is Outcome.FAIL for each in checks):
        return Point(
            label="The gate", text=" ".join(["The gate is not passed.", *said]), tone="bad"
        )
    return Point(label="The gate", text=" ".join(["The gate is not passed.", *said]), tone="unsure")
