"""The off-policy estimates, and how much of each recommender's pages the log supports, for a report."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from recsandbox.experiments.audit.logged_impressions import ESTIMATED, SAMPLE, Testimony
from recsandbox.experiments.evaluation.estimates import FEWEST_USERS, Estimate, pooled
from recsandbox.experiments.report.verdict import listed
from recsandbox.experiments.results.estimate_table import EstimateTable
from recsandbox.experiments.results.findings import Section
from recsandbox.experiments.results.trial import Trial
from recsandbox.experiments.simulation.context import Lab

MOSTLY = 0.5


def section(lab: Lab, testimony: Testimony) -> Section:
    """The table of estimates. It is stored as off_policy.csv."""
    source, sheet, about = testimony.source, EstimateTable("recommender", "estimator"), {}
    for trial, lists in testimony.lists.items():
        name, size = trial.recommender, 0.0
        sheet[name, "agents"] = _watch_rate(lab, trial)
        if source and lists and (size := lists[0].feedback(source)[0].effective_size) >= 2:
            found = pooled([each.estimates(source) for each in lists])
            sheet.update({(name, estimator): rate for estimator, rate in found.items()})
        about[name] = size, lists[0].unsupported.value if lists else np.nan
    sizes = pd.DataFrame(about, index=["effective_size", "outside_support"]).T
    lab.tables["off_policy"] = sheet.frame().join(sizes, on="recommender")
    caption = (
        f"The share of all shown items that are watched. Under {FEWEST_USERS} effective impressions, "
        "real ones do not testify."
    )
    table = sheet.table("Watch rates from real impressions", caption, headline=True)
    table.columns += ["effective impressions", "outside support"]
    for row, (size, outside) in zip(table.rows, about.values(), strict=True):
        row += [f"{size:,.0f}", "n/a" if np.isnan(outside) else f"{outside:.0%}"]
    return Section(title="Real impressions", text=list(_method(testimony)), tables=[table])


def _watch_rate(lab: Lab, trial: Trial) -> Estimate:
    """Over all impressions, as in a log. `p_view` is a mean over sessions."""
    shown, p_view = trial.sample, trial.metrics["p_view"]
    rate = lab.mean(shown["watched"], shown["user"])
    return replace(rate, model=p_view.model * rate.value / (p_view.value or 1))


def cautions(testimony: Testimony) -> Iterator[str]:
    """What a reader of the verdict must know of the support and of the witness."""
    outside = {
        trial.recommender: own[0].unsupported.value for trial, own in testimony.lists.items() if own
    }
    if far := [f"{name} ({share:.0%})" for name, share in outside.items() if share > MOSTLY]:
        yield (
            f"Most of what {listed(far)} would show is of a kind that the log seldom or never shows, "
            "so the agents extrapolate there. `recsandbox pilot` plans the impressions that would test it."
        )
    if testimony.source and testimony.source.name == ESTIMATED:
        yield (
            "The log has no propensities or randomised rows, so both witnesses can be misled by what "
            "its ranker chose to show."
        )


def _method(testimony: Testimony) -> Iterator[str]:
    if source := testimony.source:
        yield (
            f"The second witness is {source.name}: {len(source.rows):,} impressions. Replay is the "
            "watch rate of those that a recommender would also show. SNIPS weights each by the inverse "
            "of its propensity, the chance that it was shown, and the effective impressions say how "
            "many unweighted ones those are worth. "
            + (
                "The agents learned from these too, so the verdict uses SNIPS, which needs no model."
                if source.name == SAMPLE
                else "The verdict uses the doubly robust estimate, which corrects the agents' model by "
                "SNIPS of its errors."
            )
            + " An item's propensity is taken to be its share of them." * (source.name == ESTIMATED)
        )
    yield (
        "A pair of a user and an item is outside the support if the log seldom shows pairs like it: more "
        "rarely than 95% of what it did show, and less than half as often as a random ranker would."
    )
