"""Do lists and tastes narrow as a recommender is retrained on its own feedback, and what helps?"""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any

from pydantic import Field

from recsandbox.experiments.evaluation import sampling
from recsandbox.experiments.evaluation.diversity import NARROWER
from recsandbox.experiments.evaluation.metrics import describe
from recsandbox.experiments.report import charts, verdict
from recsandbox.experiments.results.estimate_table import EstimateTable
from recsandbox.experiments.results.findings import Findings, Point, Section
from recsandbox.experiments.simulation.context import Lab
from recsandbox.experiments.studies.base import Study
from recsandbox.experiments.studies.filter_bubble import measures
from recsandbox.experiments.studies.filter_bubble.measures import COSTS, TASTE
from recsandbox.recommenders.spec import RecommenderSpec
from recsandbox.support.errors import ConfigError

LOOP, REMEDIES = "retrained", ("diversified", "exploring")
LIST_CONTROLS = ("no retraining", "random feedback", "fixed tastes")
TASTE_CONTROLS = ("no retraining", "random lists")
TEXTS = {
    "Lists": "A list is what an agent is shown on its first visit of a round. Watched items stay away and "
    "skipped ones rest, so lists change even with no retraining: only a difference from the controls is the "
    "loop's doing. Similarity is the share of a list that another agent's also holds.",
    "Tastes": f"An agent's taste is its {measures.FAVOURITES} favourites among well-known items that it never "
    "watches, by its own taste model and memory. Each figure is the change since before the first visit.",
}


class FilterBubble(Study):
    """Rounds of browsing and retraining with the first recommender. Nobody leaves early."""

    rounds: Annotated[int, Field(ge=2, le=100)] = 6
    """Daily visits, with a retraining between each two. With a `timeline`, a round is instead the days
    between two of its retrainings."""
    diversify: Annotated[float, Field(gt=0, le=1)] = 0.5
    """The strength of the re-ranking remedy."""
    explore: Annotated[float, Field(gt=0, le=1)] = 0.15
    """The share of slots that the exploration remedy fills at random."""

    def conduct(self, lab: Lab) -> Findings:
        """Run the loop, its controls and its remedies, and measure each round."""
        levels = self._levels(lab)
        conditions, rounds, names = (
            list(dict.fromkeys(labels)) for labels in zip(*levels, strict=True)
        )
        last, of_tastes = rounds[-1], [name for name in names if name.startswith(TASTE)]
        of_lists = [name for name in names if name in NARROWER]
        gaps, remedies = (
            EstimateTable("compared with", "round", "measure"),
            EstimateTable("remedy", "measure"),
        )
        for name in names:
            ours = {number: levels[LOOP, number, name] for number in rounds}
            start, controls = (
                ("the start", TASTE_CONTROLS) if name in of_tastes else ("round 1", LIST_CONTROLS)
            )
            gaps[start, last, name] = ours[last] if name in of_tastes else ours[last] - ours["1"]
            for other in (each for each in conditions if each in controls):
                gaps.update(
                    {(other, n, name): ours[n] - levels[other, n, name] for n in rounds[1:]}
                )
            remedies.update(
                {(r, name): levels[r, last, name] - ours[last] for r in conditions if r in REMEDIES}
            )
        for sheet in (gaps, remedies):
            sheet.correct(over="measure")
        lab.tables.update(rounds=levels.frame(), bubble=gaps.frame(), remedies=remedies.frame())
        trades = [
            _trade(remedies, remedy, of_lists + of_tastes)
            for remedy in conditions
            if remedy in REMEDIES
        ]
        points = [
            Point(label="Lists", text=_findings("lists", gaps, last, of_lists)),
            Point(
                label="Tastes",
                text=_findings("tastes", gaps, last, of_tastes)
                or "These agents' tastes cannot be seen to move.",
            ),
            Point(label="Remedies", text=" ".join(trades)),
        ]
        parts = {"Lists": of_lists, "Tastes": of_tastes}
        sections = [_section(title, own, levels, gaps) for title, own in parts.items() if own]
        caption = "The last round, less that of plain retraining. Likes, watches and visits are for each agent."
        tables = [
            _part(remedies, own).table(f"Remedies: {title}", caption, signed=True, headline=True)
            for title, own in (("benefit", of_lists + of_tastes), ("cost", COSTS))
        ]
        return Findings(
            title="Does retraining make a filter bubble?",
            verdict=_answer(gaps, last, of_lists, of_tastes),
            points=points,
            cautions=[
                "Lists change over the rounds even with no retraining: shown items rest, so each round reaches "
                "further down the ranking. The verdict therefore compares "
                "with no retraining, and not with round 1."
            ],
            sections=[*sections, Section(title="Remedies", tables=tables)],
        )

    def _levels(self, lab: Lab) -> EstimateTable:
        spec, timeline = lab.config.recommenders[0], lab.config.timeline
        if timeline and not 0 < (timeline.retrain_every or 0) < timeline.days:
            raise ConfigError(
                "A filter bubble needs retraining. Set timeline.retrain_every below timeline.days."
            )
        daily = (
            {}
            if timeline
            else {"timeline": {"days": self.rounds, "retrain_every": 1, "daily": True}}
        )
        lab = lab.vary(LOOP, daily | {"session.rounds": 1, "session.early_exit": False})
        plans: dict[str, tuple[RecommenderSpec, dict[str, Any]]] = {
            LOOP: (spec, {}),
            "no retraining": (spec, {"timeline.retrain_every": 0}),
            "random feedback": (spec, {}),
        }
        if measures.tastes_move(lab):
            plans["fixed tastes"] = spec, {"agents.drift": False}
            plans["random lists"] = RecommenderSpec.parse("random"), {}
        if lab.split.train.catalogue.genre_names:
            plans["diversified"] = spec.model_copy(update={"diversify": self.diversify}), {}
        plans["exploring"] = spec.model_copy(update={"explore": self.explore}), {}
        levels, blind = (
            EstimateTable("condition", "round", "measure"),
            partial(sampling.as_many_as_watched, seed=lab.config.seed),
        )
        for condition, (variant, changes) in plans.items():
            own = lab.vary(condition, changes)
            trial = own.simulate(
                variant, offline=False, keep=blind if condition == "random feedback" else None
            )
            found = measures.by_round(own, trial, (timeline and timeline.retrain_every) or 1)
            levels.update({(condition, *key): estimate for key, estimate in found.items()})
        return levels


def _part(sheet: EstimateTable, names: Sequence[str]) -> EstimateTable:
    part = EstimateTable(*sheet.labels)
    part.update({key: estimate for key, estimate in sheet.items() if key[-1] in names})
    return part


def _section(
    title: str, names: Sequence[str], levels: EstimateTable, gaps: EstimateTable
) -> Section:
    plots = []
    for name in names:
        series: dict[str, list[Any]] = {}
        for (condition, _, _), estimate in _part(levels, [name]).items():
            if title == "Tastes" or condition != "random lists":
                series.setdefault(condition, []).append(estimate)
        plots.append(charts.lines(name, "", "round", range(1, len(series[LOOP]) + 1), series))
    table = _part(gaps, names).table(
        f"{title}: retrained, less each control", signed=True, headline=True
    )
    return Section(title=title, text=[TEXTS[title]], charts=plots, tables=[table])


def _answer(
    gaps: EstimateTable, last: str, of_lists: Sequence[str], of_tastes: Sequence[str]
) -> str:
    """Whether the loop narrows lists and tastes, against no retraining."""
    words = {
        (1,): "narrow",
        (-1,): "widen",
        (-1, 1): "narrow by some measures and widen by others",
        (): "do not clearly change",
    }
    ways = [
        tuple(
            sorted(
                {
                    gaps["no retraining", last, name].sign * NARROWER[name.removeprefix(TASTE)]
                    for name in names
                }
                - {0}
            )
        )
        for names in (of_lists, of_tastes)
        if names
    ]
    answer = (
        "Yes"
        if set(ways) == {(1,)}
        else "In part"
        if any(1 in way for way in ways)
        else "No"
        if any(ways)
        else "Not clearly"
    )
    said = [f"{what} {words[way]}" for what, way in zip(("lists", "tastes"), ways, strict=False)]
    return f"{answer}: against no retraining, {', and '.join(said)}."


def _findings(what: str, gaps: EstimateTable, last: str, names: Sequence[str]) -> str:
    others = dict.fromkeys(other for other, _, name in gaps if name in names)
    signs = {other: {name: gaps[other, last, name].sign for name in names} for other in others}
    return " ".join(
        f"Against {other}, {what} in round {last} are {_change(each)}."
        for other, each in signs.items()
    )


def _trade(remedies: EstimateTable, remedy: str, names: Sequence[str]) -> str:
    signs = {name: remedies[remedy, name].sign for name in names if name in NARROWER}
    costs = [
        name for name in COSTS if (remedy, name) in remedies and remedies[remedy, name].sign < 0
    ]
    cost = (
        f"at a cost in {verdict.listed([describe(name).label for name in costs])}"
        if costs
        else "at no clear cost"
    )
    return f"When {remedy}, lists are {_change(signs)}, {cost}."


def _change(signs: dict[str, int]) -> str:
    moves = {
        name.removeprefix(TASTE): sign * NARROWER[name.removeprefix(TASTE)]
        for name, sign in signs.items()
    }
    tighter, looser = ([name for name, move in moves.items() if move == way] for way in (1, -1))
    parts = [
        f"{word} by {verdict.listed(names)}"
        for word, names in (("narrower", tighter), ("wider", looser))
        if names
    ]
    return ", and ".join(parts) or "no different"
