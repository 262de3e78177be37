"""Can the verdict be trusted? The agents against real behaviour that they never saw."""

from pathlib import Path

from recsandbox.experiments.audit import (
    dialogue_realism,
    external_run,
    off_policy_section,
    prediction,
    random_exposure,
    rank_agreement,
    sensitivity,
    session_realism,
    witnesses,
)
from recsandbox.experiments.audit.scorecard import Scorecard
from recsandbox.experiments.report import verdict
from recsandbox.experiments.results.findings import Findings, Point, Section
from recsandbox.experiments.simulation.context import Lab
from recsandbox.experiments.studies.base import Study
from recsandbox.experiments.studies.compare.metric_names import primary_metric


class Audit(Study):
    """A scorecard for the config's brain, on the config's data and recommenders."""

    panel: bool = True
    """Have the agents rank a fixed panel of recommenders. It takes 20 trials, which is costly with an LLM."""
    sensitivity: bool = True
    """Vary each assumption. It takes up to 14 trials for each recommender."""
    recorded: Path | None = None
    """A run from elsewhere to score as well: a folder with impressions.csv."""
    dialogues: list[Path] | Path | None = None
    """Audit these dialogues instead, from one source or several: a JSON file of train and
    heldout rows, ReDial or CRSArena-Dial."""
    source_policy: str | None = None
    """The policy that the dialogues' simulator was built under. By default the first in train."""

    def inputs(self) -> list[Path]:
        """The recorded run and the dialogues."""
        return [*filter(None, [self.recorded]), *self._dialogues]

    @property
    def _dialogues(self) -> list[Path]:
        return [self.dialogues] if isinstance(self.dialogues, Path) else self.dialogues or []

    def conduct(self, lab: Lab) -> Findings:
        """Run the checks that fit the data, and return the scorecard."""
        card, cautions = Scorecard(), list[str]()
        if self.dialogues:
            sections = [self._of_dialogues(lab, card)]
        elif lab.split.test_is_random:
            sections = random_exposure.assess(lab, card)
        else:
            sections = self._of_browsing(lab, card, cautions)
        lab.tables["scorecard"] = card.frame()
        text = (
            "The bars are ours, and are the same for every brain. Passing "
            "shows that these checks found no gap, not that there is none."
        )
        return Findings(
            title="Can the verdict be trusted?",
            verdict=card.answer,
            points=[
                Point(label="Checks", text=card.summary, tone="bad" if card.has_failed else "")
            ],
            cautions=cautions,
            sections=[card.section("Scorecard", [text]), *sections],
            subtitle="Dialogues" * bool(self.dialogues),
        )

    def _of_browsing(self, lab: Lab, card: Scorecard, cautions: list[str]) -> list[Section]:
        sections = (
            [external_run.assess(lab, lab.config.path(self.recorded))] if self.recorded else []
        )
        trials, metric = lab.try_all(), primary_metric(lab)
        lab.require_impressions()
        testimony = witnesses.testimony_of(trials)
        found = witnesses.compare(trials, testimony=testimony)[metric]
        sections += [off_policy_section.section(lab, testimony)] if testimony else []
        cautions.append(f"Their verdict: {verdict.sentences(found)}")
        if skipped := [
            f"audit.{part}" for part in ("panel", "sensitivity") if not getattr(self, part)
        ]:
            cautions.append(f"Switched off, and so not checked: {verdict.listed(skipped)}.")
        with lab.stage("Scoring choices and ratings"):
            shown = prediction.served(
                lab,
                [t for t in trials if t.recommender not in found.suspects] or trials,
                at_any_cost=True,
            )
            prediction.check(lab, shown, card)
            if len(shown):
                sections += [
                    prediction.section(lab, shown),
                    session_realism.assess(lab, shown, card),
                ]
        if testimony and not len(shown):
            cautions.append(
                "Test has no impressions, so the agents' choices and rankings are not checked."
            )
        elif self.panel:
            sections.append(rank_agreement.assess(lab, card, cautions))
        if self.sensitivity and len(trials) > 1:
            sections.append(sensitivity.assess(lab, trials, metric, card))
        return sections

    def _of_dialogues(self, lab: Lab, card: Scorecard) -> Section:
        first, *others = (
            dialogue_realism.read_corpus(lab.config.path(path), lab.config.seed)
            for path in self._dialogues
        )
        with lab.stage("Comparing dialogues"):
            section, tables = dialogue_realism.assess(
                sum(others, first), self.source_policy, lab.config.seed, card
            )
        lab.tables.update(tables)
        return section
