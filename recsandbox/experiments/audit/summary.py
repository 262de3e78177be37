"""The short form of the audit, which goes with every verdict."""

from collections.abc import Sequence

from recsandbox.experiments.audit import prediction
from recsandbox.experiments.audit.scorecard import Scorecard
from recsandbox.experiments.results.findings import Section
from recsandbox.experiments.results.trial import Trial
from recsandbox.experiments.simulation.context import Lab


def short_audit(lab: Lab, trials: Sequence[Trial]) -> tuple[Scorecard, Section]:
    """The checks and their section, from the pages of these trials, which must not have seen test."""
    card = Scorecard()
    if trials and not lab.split.test_is_random:
        prediction.check(lab, prediction.served(lab, trials), card)
    lab.tables["scorecard"] = card.frame()
    where = "impressions that really happened" if lab.responses else "these very pages"
    text = (
        f"The agents' choices and ratings on {where}, against what their users really "
        "did in the part of the log that no agent saw. `recsandbox audit` goes further: it tests "
        "whether they rank recommenders as people do."
    )
    return card, card.section("How far to believe it", [text], headline=False)
