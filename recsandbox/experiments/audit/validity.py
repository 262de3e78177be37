"""Do agents rank recommenders as their users' test rows do?"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import stats

from recsandbox.data.log import Log
from recsandbox.experiments.audit import panel
from recsandbox.experiments.audit.scorecard import Scorecard
from recsandbox.experiments.lab import Lab
from recsandbox.experiments.report import charts
from recsandbox.experiments.report.findings import Section, Table, figure, number
from recsandbox.experiments.sheet import Sheet
from recsandbox.experiments.statistics import Estimate
from recsandbox.recommenders.feed import Feed, Request
from recsandbox.recommenders.layers import Fixed, SetAside

ENOUGH_AGENTS = 20_000
"""Clones that cost nothing take the agents' own luck out of the ranking."""
JUDGES = {"watching": ("p_view", "precision"), "liking": ("p_like", "liked precision")}


def assess(lab: Lab, card: Scorecard) -> Section:
    session, users = lab.config.session, lab.crowd.users.astype(np.int32)
    everyone = lab.crowd.count >= lab.split.train.shape[0]
    clones = (
        max(ENOUGH_AGENTS // lab.crowd.count, 1) if everyone and not lab.brain_class.uses_llm else 1
    )
    changes = {
        "session.early_exit": False,
        "session.rounds": 1,
        "agents.count": lab.crowd.count * clones,
    }
    aside, members = lab.vary("valid set aside", changes), panel.members(lab)
    request = Request.outside_sessions(users, session.page_size * session.max_pages)
    sheet, plain, fresh = Sheet("recommender", "judge"), {}, {}
    for name, make in (members | panel.probes(lab)).items():
        feed = make()
        plain[name], fresh[name] = feed.rank(request), SetAside(feed, lab.split.valid).rank(request)
        felt = aside.trial(name, _showing(name, lab, fresh[name])).metrics
        sheet.update(
            {(name, metric): felt[metric] for metric, _ in JUDGES.values() if metric in felt}
        )
        found = _precisions(lab, "test", lab.split.test, fresh[name])
        found |= _precisions(lab, "valid", lab.split.valid, plain[name]) if name in members else {}
        sheet.update({(name, judge): estimate for judge, estimate in found.items()})
    values = (
        sheet.frame().pivot(index="recommender", columns="judge", values="value").loc[list(members)]
    )
    taus = _agreement(values)
    card.at_least(
        "Do they rank recommenders as people do?",
        "Kendall's τ",
        taus["simulated"].round(9).iloc[0],
        0.85,
    )
    leads = _insider_leads(lab, plain, fresh, card)
    lab.tables.update(panel=sheet.frame(), validity=taus, insider=leads.frame())
    text = (
        f"Agents browse a panel of {len(members)} recommenders to the last page, with valid items "
        "set aside, so that they and test judge the same lists. Plain precision on valid needs "
        "no simulator: that is the figure to beat."
    )
    rows = [
        [row.outcome, row.members, number(row.simulated), number(row.valid)]
        for row in taus.itertuples()
    ]
    columns = ["outcome", "members", "simulated", "precision on valid"]
    tables = [
        Table(
            name="Agreement with test",
            caption="Kendall's τ.",
            columns=columns,
            rows=rows,
            headline=True,
        ),
        leads.table(
            f"The lead of {panel.INSIDER}",
            "With the config's own sessions, and nothing set aside.",
            signed=True,
        ),
        sheet.table("The panel"),
    ]
    points = values[["test precision", "p_view"]].to_numpy()
    plot = charts.against(
        "The panel", "each recommender, by both judges", "precision on test", "p_view", points
    )
    return Section(
        title="Verdict validity",
        text=[text, _flattery(sheet, list(members))],
        tables=tables,
        charts=[plot],
    )


def _insider_leads(
    lab: Lab, plain: dict[str, np.ndarray], fresh: dict[str, np.ndarray], card: Scorecard
) -> Sheet:
    """Agents should prefer what their users really chose to what their own model favours."""
    rivals = {
        panel.TASTE: plain[panel.TASTE],
        f"{panel.OWN_TASTE}, on items that they do not know": fresh[panel.OWN_TASTE],
    }
    # This one has been trained on valid and may show it, which no recommender in a run can.
    leaky = {
        f"{panel.OWN_TASTE}, free to show the valid items that it learned from": plain[
            panel.OWN_TASTE
        ]
    }
    metric, usual = "n_like" if lab.split.scale else "n_view", lab.vary("as configured")
    insider, *others = (
        usual.trial(name, _showing(name, lab, lists)).metrics[metric]
        for name, lists in ({panel.INSIDER: plain[panel.INSIDER]} | rivals | leaky).items()
    )
    leads = Sheet("over", "metric")
    leads.update(
        {
            (name, metric): insider - other
            for name, other in zip(rivals | leaky, others, strict=True)
        }
    )
    lead = leads[list(rivals)[-1], metric]
    card.at_least("Do they prefer real choices to their own beliefs?", f"lead in {metric}", lead, 0)
    return leads


def _showing(name: str, lab: Lab, lists: np.ndarray) -> Callable[[int], Feed]:
    return lambda _: Fixed(name, lab.split.train, lab.crowd.users, lists)


def _precisions(lab: Lab, part: str, truth: Log, lists: np.ndarray) -> dict[str, Estimate]:
    users, scale = lab.crowd.users, lab.split.scale
    found = {
        f"{part} precision": lab.mean((truth.find(users[:, None], lists) >= 0).mean(axis=1), users)
    }
    if scale:
        liked = truth.ratings_of(users[:, None], lists) > scale.liked_above
        found[f"{part} liked precision"] = lab.mean(liked.mean(axis=1), users)
    return found


def _agreement(values: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for outcome, (simulated, real) in JUDGES.items():
        if simulated in values:
            truth = f"test {real}"
            for members, some in (
                ("all", values),
                ("best half", values.nlargest(len(values) // 2, truth)),
            ):
                ours, plain = (
                    stats.kendalltau(some[judge], some[truth]).statistic
                    for judge in (simulated, f"valid {real}")
                )
                rows.append(
                    {"outcome": outcome, "members": members, "simulated": ours, "valid": plain}
                )
    return pd.DataFrame(rows)


def _flattery(sheet: Sheet, members: list[str]) -> str:
    def excess(name: str) -> Estimate:
        return sheet[name, "p_view"] - sheet[name, "test precision"]

    rival = max(
        (name for name in members if name != panel.TASTE),
        key=lambda name: sheet[name, "test precision"].value,
    )
    return (
        "Flattery is how much more agents overrate their own taste model than they overrate "
        f"{rival}, the best other member: "
        f"{figure(excess(panel.OWN_TASTE) - excess(rival), signed=True)} in p_view, on a real "
        "lead of "
        f"{figure(sheet[panel.OWN_TASTE, 'test precision'] - sheet[rival, 'test precision'], signed=True)}."
    )
