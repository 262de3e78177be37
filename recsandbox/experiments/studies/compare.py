"""Which recommender do the agents like best?"""

from collections.abc import Iterator, Mapping

import numpy as np

from recsandbox.environments.conversation import critique_on_leaving
from recsandbox.environments.recorder import EXHAUSTED
from recsandbox.experiments.audit import off_policy_section, witnesses
from recsandbox.experiments.audit.summary import short_audit
from recsandbox.experiments.evaluation import comparison, metrics
from recsandbox.experiments.evaluation.comparison import Comparison
from recsandbox.experiments.evaluation.estimates import Estimate
from recsandbox.experiments.report import charts, timeline, verdict
from recsandbox.experiments.results.findings import Findings, Section, Table
from recsandbox.experiments.results.formatting import format_estimate, format_p_value
from recsandbox.experiments.results.trial import Trial
from recsandbox.experiments.simulation.context import Lab
from recsandbox.experiments.simulation.simulator import hook_of
from recsandbox.experiments.studies.base import Study
from recsandbox.support.errors import ConfigError, suggest


class Compare(Study):
    """Each recommender's simulated and offline metrics, and a verdict."""

    metric: str | None = None
    """The one metric that the verdict rests on: `n_like`, or `n_view` where there are no ratings, as
    on an impression log with only likes. On a timeline it is `total_likes` or `total_watches`."""
    baseline: str | None = None
    """The recommender that made the log, and by default `popular`. On a timeline, agents who browse
    it come back as often as people did."""

    def conduct(self, lab: Lab) -> Findings:
        """Try every recommender, and compare each pair."""
        metric, _ = primary_metric(lab, self.metric), lab.config.baseline
        trials = {trial.recommender: trial for trial in lab.try_all()}
        learned, testimony = not lab.too_thin, witnesses.testimony_of(list(trials.values()))
        comparisons = witnesses.compare(trials.values(), learned, testimony)
        lab.tables["comparisons"], main = (
            comparison.table(comparisons.values()),
            comparisons[metric],
        )
        trials = {name: trials[name] for name in comparison.ranked(main.scores)}
        trust, audit = short_audit(
            lab, [trial for name, trial in trials.items() if name not in main.suspects]
        )
        sections, cautions = (
            [scoreboard(trials), *(_head_to_head(main) if learned else [])],
            [trust],
        )
        said = [verdict.sentences(main)]
        if lab.config.timeline:
            course, section = timeline.assess(lab, trials, metric)
            said, sections = [*said, course], [sections[0], section, *sections[1:]]
        if testimony:
            sections.append(off_policy_section.section(lab, testimony))
            cautions += off_policy_section.cautions(testimony)
        return Findings(
            title="Which recommender wins?",
            verdict=" ".join(filter(None, [*said, verdict.scope(main, bool(testimony))])),
            cautions=[*cautions, *_terms(lab, trials)],
            sections=[*sections, audit],
        )


def primary_metric(lab: Lab, wanted: str | None = None) -> str:
    """The metric that a verdict rests on: `wanted` if it can be had, or the default for the data."""
    rated = lab.split.scale is not None
    if wanted is None:
        # Likes on an impression log are rare, and a random sample may not have asked for ratings.
        shown = lab.mind.impressions
        by_watches = (
            lab.split.scale
            and lab.mind.sees_impressions
            and (lab.split.scale.likes_only or np.isnan(shown.rating).all())
        )
        choices = ("total_likes", "total_watches") if lab.config.timeline else ("n_like", "n_view")
        return choices[0] if rated and not by_watches else choices[1]
    if wanted not in metrics.MEANINGS:
        raise ConfigError(
            f"compare.metric: '{wanted}' is unknown. {suggest(wanted, metrics.MEANINGS)}"
        )
    if wanted in metrics.NEED_RATINGS and not rated:
        raise ConfigError(
            f"compare.metric: {wanted} needs ratings, and the log has none. Use n_view."
        )
    if wanted in metrics.OVER_TIME and not lab.config.timeline:
        raise ConfigError(f"compare.metric: {wanted} needs days. Add `timeline: {{days: 28}}`.")
    if wanted == "total_value" and lab.mind.knowledge.values is None:
        raise ConfigError(
            "compare.metric: total_value needs values. Name their column in data.columns.value."
        )
    return wanted


def scoreboard(trials: Mapping[str, Trial], title: str = "Metrics") -> Section:
    """A table and charts of every metric, for trials by label."""
    names = list(next(iter(trials.values())).metrics)
    if "n_like" in names and not next(iter(trials.values())).responses:
        names.remove("n_view")
    table = Table(
        name=title,
        caption="Means, each with the half-width of its 95% interval over real users.",
        columns=["recommender", *names],
        rows=[
            [label, *(format_estimate(t.metrics[name]) for name in names)]
            for label, t in trials.items()
        ],
        headline=True,
    )
    plots = [
        charts.dots(
            name, metrics.MEANINGS[name], {label: t.metrics[name] for label, t in trials.items()}
        )
        for name in names
    ]
    return Section(title=title, tables=[table], charts=plots)


def _terms(lab: Lab, trials: Mapping[str, Trial]) -> Iterator[str]:
    """What a reader of the verdict must know of the log and of the sessions."""
    if (new := lab.split.cold_share) > 0.5 and not lab.config.timeline:
        yield (
            f"{new:.0%} of test is items that have no train row, as with news. A recommender that "
            "is trained once cannot know them, so every score is low."
        )
    if hook_of(lab.config) is critique_on_leaving and lab.config.session.early_exit:
        yield (
            "An agent that is about to leave stays for one more page, so that a recommender that "
            "listens can answer it. Every recommender here gets that page."
        )
    for name, trial in trials.items():
        if (short := (trial.frame("sessions")["ended"] == EXHAUSTED).mean()) >= 0.01:
            which = "were available and that " * bool(lab.config.timeline)
            yield f"{name} ran out of items that {which}its user had not consumed in {short:.0%} of sessions."


def _head_to_head(main: Comparison) -> list[Section]:
    rows = [
        [verdict.outcome(pair), pair.evidence.value, *_cells(pair.lead), *_cells(pair.real_lead)]
        for pair in main.pairs
    ]
    table = Table(
        name="Head to head",
        caption=(
            "Each difference is paired by user, and is the one with the higher score less the other. "
            "Intervals and p-values have Holm's correction for all pairs."
        ),
        columns=[
            "outcome",
            "evidence",
            f"difference in {main.metric}",
            "p",
            "held-out difference",
            "its p",
        ],
        rows=rows,
        headline=len(rows) <= 15,
    )
    text = (
        "There are two witnesses: the agents, and what their users really did with the same lists "
        "in the part of the log that no agent saw. A pair is confirmed if both prefer the same "
        "recommender, simulated if only the agents prefer one, held-out if only the log does, and "
        "contradicted if they disagree."
    )
    return [Section(title="Head to head", text=[text], tables=[table])] if rows else []


def _cells(lead: Estimate | None) -> list[str]:
    return (
        [format_estimate(lead, signed=True), format_p_value(lead.p_value)]
        if lead
        else ["n/a", "n/a"]
    )
