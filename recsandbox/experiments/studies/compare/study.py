"""Which recommender do the agents like best?"""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import field_validator

from recsandbox.environments.conversation import critique_on_leaving
from recsandbox.environments.recorder import EXHAUSTED
from recsandbox.experiments.audit import off_policy_section, witnesses
from recsandbox.experiments.audit.logged_impressions import Testimony
from recsandbox.experiments.audit.summary import short_audit
from recsandbox.experiments.config.schema import Config
from recsandbox.experiments.evaluation import comparison, metrics
from recsandbox.experiments.evaluation.comparison import Scores
from recsandbox.experiments.evaluation.groups import Segment, segments_of
from recsandbox.experiments.evaluation.own_metric import OwnMetric
from recsandbox.experiments.evaluation.tally import COUNTED
from recsandbox.experiments.report import explorer, timeline, verdict
from recsandbox.experiments.results.findings import Findings, Point, Section
from recsandbox.experiments.results.run_folder import RunFolder
from recsandbox.experiments.results.trial import Trial
from recsandbox.experiments.simulation.context import Lab
from recsandbox.experiments.simulation.simulator import hook_of
from recsandbox.experiments.studies.base import Study
from recsandbox.experiments.studies.compare import (
    endings,
    gate,
    lifts,
    own_metrics,
    scores,
    segments,
    why,
)
from recsandbox.experiments.studies.compare.contest import Contest
from recsandbox.experiments.studies.compare.metric_names import primary_metric, require_metric
from recsandbox.support import plugins
from recsandbox.support.errors import ConfigError


class Compare(Study):
    """Each recommender's metrics and lifts, a verdict, its reasons and segments, and a gate."""

    metric: str | None = None
    """The one metric that the verdict rests on: `n_like`, or `n_view` where there are no ratings, as
    on an impression log with only likes. On a timeline it is `total_likes` or `total_watches`."""
    baseline: str | None = None
    """The recommender that lifts are relative to: by default `popular`, or the first if that is not
    listed. On a timeline, agents who browse it come back as often as people did."""
    segments: list[str] | None = None
    """Columns of the user or item table, `genres`, or the built-in `activity`, `new_users`, `popularity`
    and `new_items`. By default the built-in ones, and the user table's that have few values."""
    gate: dict[str, float] = {}
    """For some metrics, the share of the baseline's that a candidate may lose, such as 0.02. A negative
    share asks for a gain. The exit status is 3 unless each candidate is shown to lose less."""
    metrics: dict[str, Any] = {}
    """Your own, each a function or `file.py:function`: in a list, or by name."""

    @field_validator("segments", mode="before")
    @classmethod
    def _one_is_a_list(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given

    @field_validator("metrics", mode="before")
    @classmethod
    def _by_name(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return given
        targets = given if isinstance(given, list | tuple) else [given]
        if len(named := {own_metrics.name_of(each): each for each in targets}) < len(targets):
            raise ValueError("two have one name. Name each, as in {revenue: mine.py:revenue}.")
        return named

    @field_validator("gate")
    @classmethod
    def _shares(cls, given: dict[str, float]) -> dict[str, float]:
        if whole := next((name for name, share in given.items() if share >= 1), None):
            raise ValueError(f"{whole} may lose all that it has. Give a share, as in 0.02 for 2%.")
        return given

    def users_code(self, config: Config) -> list[Any]:
        """The user's metrics that the verdict or the gate rests on."""
        return [each.function for each in self._own(config, decisive=True)]

    def amend(self, config: Config, folder: RunFolder) -> None:
        """Measure the user's other metrics."""
        own_metrics.amend(folder, self._own(config, decisive=False))

    def verdict_metric(self, lab: Lab) -> str:
        """The metric that the verdict rests on."""
        return self.metric or primary_metric(lab)

    def conduct(self, lab: Lab) -> Findings:
        """Try every recommender, and compare each with the baseline and with each other."""
        cuts = segments_of(lab.split, self.segments)
        contest, testimony = self._contest(lab, cuts)
        main, trials = contest.main, contest.trials
        card, audit = short_audit(
            lab, [trials[name] for name in trials if name not in main.suspects]
        )
        points, sections = list[Point](), list[Section]()

        def add(point: Point, *own: Section) -> None:
            points.append(point)
            sections.extend(own)

        can_compare = bool(contest.candidates and main.agents_testify)
        if can_compare:
            add(
                *lifts.assess(
                    contest, {m: -share * metrics.direction(m) for m, share in self.gate.items()}
                )
            )
        visit = contest.comparisons.get(metrics.IN_A_SESSION.get(contest.metric, ""))
        support = [
            verdict.evidence(main),
            verdict.of_one_visit(visit) if visit else "",
            verdict.scope(main, bool(testimony), testimony.sampled if testimony else 0),
        ]
        add(Point(label="Evidence", text=" ".join(filter(None, support))))
        if self.gate:
            add(
                *gate.assess(
                    contest, self.gate, self._baseline(lab.config), card.finds_agents_blind
                )
            )
        with lab.stage("Cutting by segment"):
            groups = [group for each in cuts for group in each.groups]
            who, own = segments.assess(
                contest, groups, _real(contest, testimony), bool(self.segments)
            )
            add(who, *own)
            if can_compare:
                add(*why.assess(contest))
        if lab.config.timeline:
            add(*timeline.assess(lab, trials, contest.metric))
        add(Point(label="Checks", text=card.summary * card.has_failed, tone="bad"))
        sections.append(scores.scoreboard(trials, endings.table(contest)))
        if can_compare:
            sections.append(
                Section(title="Head to head", tables=[scores.head_to_head(main, "Head to head")])
            )
        cautions = [card.summary] * (not card.has_failed)
        if testimony:
            sections.append(off_policy_section.section(lab, testimony))
            cautions += off_policy_section.cautions(testimony)
        first = [trials[name] for name in (*contest.candidates[:1], contest.baseline)]
        return Findings(
            title="Which recommender wins?",
            verdict=" ".join([*verdict.suspicions(main), verdict.headline(main)]),
            points=points,
            cautions=[*cautions, *_terms(lab, trials)],
            sections=[*sections, audit],
            explorer=None
            if lab.cell
            else explorer.gather(lab, first, COUNTED[contest.count_metric]),
        )

    def _contest(self, lab: Lab, cuts: list[Segment]) -> tuple[Contest, Testimony | None]:
        owners = {each.name: each.owners for each in cuts if each.owners is not None}
        metric, baseline = self.verdict_metric(lab), self._baseline(lab.config)
        others = [*self.metrics, *(name + metrics.CONCENTRATION for name in owners)]
        for name, key in [
            (metric, "compare.metric"),
            *((name, "compare.gate") for name in self.gate),
        ]:
            require_metric(lab, name, key, others)
        if self.gate and len(lab.config.recommenders) < 2:
            raise ConfigError(
                "compare.gate needs a baseline and a candidate. List both in `recommenders`."
            )
        own, trials = (
            self._own(lab.config, decisive=True),
            {trial.recommender: trial for trial in lab.try_all()},
        )
        with lab.stage("Measuring"):
            tallies = {name: trial.tally() for name, trial in trials.items()}
            for name, trial in trials.items():
                trial.metrics.update(tallies[name].metrics(lab.split.train, owners))
                trial.metrics.update({each.name: own_metrics.in_trial(each, trial) for each in own})
            testimony = witnesses.testimony_of(list(trials.values()))
            comparisons = witnesses.compare(trials.values(), not lab.too_thin, testimony)
            lab.tables["comparisons"] = comparison.table(comparisons.values())
        baseline = baseline if baseline in trials else next(iter(trials))  # it may have failed
        trials = {name: trials[name] for name in comparisons[metric].order}
        return Contest(lab, trials, tallies, comparisons, metric, baseline), testimony

    def _baseline(self, config: Config) -> str:
        names = [spec.name for spec in config.recommenders]
        return config.baseline.name if config.baseline.name in names else names[0]

    def _own(self, config: Config, decisive: bool) -> list[OwnMetric]:
        own = [
            OwnMetric.of(name, plugins.resolve_path(each, config.folder))
            for name, each in self.metrics.items()
        ]
        return [each for each in own if (each.name in (self.metric, *self.gate)) == decisive]


def _real(contest: Contest, testimony: Testimony | None) -> dict[str, Scores]:
    """Each metric's scores by held-out behaviour, as means that can be cut by user."""
    if not testimony:
        return {
            metric: each.real for metric, each in contest.comparisons.items() if not each.offline
        }
    by_snips = testimony.without_model()
    found = {name: by_snips.scores(trial) for name, trial in contest.trials.items()}
    return {
        m: {name: own[m] for name, own in found.items() if m in own} for m in contest.comparisons
    }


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
