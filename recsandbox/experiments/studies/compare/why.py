"""Why: a lead split into its factors, and into the genres and items that carry it."""

from collections.abc import Iterator, Mapping

import numpy as np

from recsandbox.experiments.evaluation.decomposition import shapley_parts
from recsandbox.experiments.evaluation.estimates import Estimate, corrected
from recsandbox.experiments.evaluation.metrics import OVER_TIME, describe
from recsandbox.experiments.evaluation.tally import COUNTED
from recsandbox.experiments.report import charts
from recsandbox.experiments.results.estimate_table import EstimateTable
from recsandbox.experiments.results.findings import Point, Section, Table
from recsandbox.experiments.studies.compare.contest import Contest

PARTS = {
    "visits": ("more visits", "fewer visits"),
    "session length": ("longer sessions", "shorter sessions"),
    "watching": ("more watches of what is shown", "fewer watches of what is shown"),
    "liking": ("better-liked watches", "less-liked watches"),
}
"""Each factor, with what a rise and a fall in it are called."""
MOST_ITEMS, MOST_GENRES = 5, 12
"""Items are listed for each way."""


def assess(contest: Contest) -> tuple[Point, Section]:
    """The verdict's point on the best candidate, and the report's section."""
    metric, baseline, best = contest.count_metric, contest.baseline, contest.candidates[0]
    label, theirs = describe(metric).label, _factors(contest, baseline)
    parts = {
        name: corrected(shapley_parts(_factors(contest, name), theirs))
        for name in contest.candidates
    }
    shown = EstimateTable("recommender", "part")
    for name, own in parts.items():
        shown.update({(name, part): each for part, each in own.items()})
        shown[name, "all"] = contest.lifts[metric][name].difference
    genres, items = _genres(contest, best), list(_items(contest, best))
    stored = EstimateTable("recommender", "by", "name")
    stored.update(
        {(name, "factor", part): each for name, own in parts.items() for part, each in own.items()}
    )
    stored.update({(best, "genre", name): each for name, each in genres.items()})
    catalogue = contest.lab.split.train.catalogue
    stored.update({(best, "item", str(catalogue.ids[item])): each for item, each in items})
    contest.lab.tables["lead"] = stored.frame().assign(baseline=baseline, metric=metric)
    unit = "agent" if metric in OVER_TIME else "session"
    tables = [
        shown.table(
            f"Where the difference from {baseline} comes from, in {label}",
            "Session length is the number of items seen, watching "
            "the share of them that is watched, and liking "
            "the share of watches that is liked. The parts add up.",
            signed=True,
        ),
        Table(
            name=f"The items that carry most of {best}'s difference, each way",
            caption=f"In {label}, beside how often an item is shown for each {unit}. They were "
            "picked for being the largest, so they have no intervals.",
            columns=[catalogue.noun, "difference", f"shown by {best}", f"shown by {baseline}"],
            rows=[
                [catalogue.titles[item][:200], f"{each.value:+.3f}"]
                + [
                    f"{contest.tallies[name].by_item('shown')[item]:.3f}"
                    for name in (best, baseline)
                ]
                for item, each in items
            ],
        ),
    ]
    axis = f"{best} less {baseline}, in {label}"
    plots = [charts.dots(f"{best}'s difference by factor", "", parts[best], zero=True, axis=axis)]
    if genres:
        largest = sorted(genres, key=lambda name: -abs(genres[name].value))[:MOST_GENRES]
        ordered = {name: each for name, each in genres.items() if name in largest}
        caption = "An item is shared equally among its genres."
        plots.append(
            charts.dots(f"{best}'s difference by genre", caption, ordered, zero=True, axis=axis)
        )
    point = Point(
        label="Why", text=_explanation(best, label, shown[best, "all"], parts[best], genres)
    )
    return point, Section(
        title="Why", tables=[table for table in tables if table.rows], charts=plots
    )


def _factors(contest: Contest, name: str) -> dict[str, Estimate]:
    """Those whose product is the metric."""
    found, metric = contest.trials[name].metrics, contest.count_metric
    shown = contest.tallies[name].shown.as_part_of(found["n_exit"])
    factors = {"visits": found["total_visits"]} if metric in OVER_TIME else {}
    factors |= {"session length": shown, "watching": found["n_view"] / shown}
    return factors | (
        {"liking": found["n_like"] / found["n_view"]} if COUNTED[metric] == "liked" else {}
    )


def _difference(
    contest: Contest, name: str, items: np.ndarray, weights: np.ndarray | None = None
) -> Estimate:
    metric = contest.count_metric
    ours, theirs = (
        contest.tallies[each]
        .mean(COUNTED[metric], items, weights)
        .as_part_of(contest.trials[each].metrics[metric])
        for each in (name, contest.baseline)
    )
    return ours - theirs


def _genres(contest: Contest, name: str) -> dict[str, Estimate]:
    catalogue, found = contest.lab.split.train.catalogue, {}
    counts = catalogue.genres.sum(axis=1)
    for genre, items in zip(
        catalogue.genre_names, map(np.flatnonzero, catalogue.genres.T), strict=True
    ):
        found[genre] = _difference(contest, name, items, 1 / counts[items].astype(float))
    if found and not counts.all():
        found["(none)"] = _difference(contest, name, np.flatnonzero(counts == 0))
    return dict(sorted(corrected(found).items(), key=lambda each: -each[1].value))


def _items(contest: Contest, name: str) -> Iterator[tuple[int, Estimate]]:
    ours, theirs = (
        contest.tallies[each].by_item(COUNTED[contest.count_metric])
        for each in (name, contest.baseline)
    )
    gaps = ours - theirs
    order = np.argsort(-gaps, kind="stable")
    for item in [*order[gaps[order] > 0][:MOST_ITEMS], *order[gaps[order] < 0][-MOST_ITEMS:]]:
        yield item, _difference(contest, name, np.array([item]))


def _explanation(
    name: str,
    label: str,
    whole: Estimate,
    parts: Mapping[str, Estimate],
    genres: Mapping[str, Estimate],
) -> str:
    way = whole.sign
    largest = max(parts, key=lambda part: way * parts[part].value)
    if not way or parts[largest].sign != way:
        return ""
    said = f"{name}'s {'gain' if way > 0 else 'loss'} in {label} comes most from {PARTS[largest][way < 0]}"
    if against := [PARTS[part][way > 0] for part, each in parts.items() if each.sign == -way]:
        said += f", in spite of {' and '.join(against)}"
    genre = max(genres, key=lambda each: way * genres[each].value, default=None)
    return (
        f"{said}. Of the genres, {genre} carries the most."
        if genre and genres[genre].sign == way
        else f"{said}."
    )
