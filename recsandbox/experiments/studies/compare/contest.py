"""All that the parts of a comparison's report are made from."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from recsandbox.experiments.evaluation.comparison import Comparison
from recsandbox.experiments.evaluation.lifts import Lift, lifts
from recsandbox.experiments.evaluation.tally import COUNTED, Tally
from recsandbox.experiments.results.trial import Trial
from recsandbox.experiments.simulation.context import Lab
from recsandbox.experiments.studies.compare.metric_names import primary_metric


@dataclass(eq=False)
class Contest:
    """Some recommenders' trials, compared on every metric. Each but the `baseline` is a candidate."""

    lab: Lab
    trials: Mapping[str, Trial]
    tallies: Mapping[str, Tally]
    comparisons: Mapping[str, Comparison]
    metric: str
    """The one that the verdict rests on."""
    baseline: str

    @property
    def main(self) -> Comparison:
        """The comparison that the verdict rests on."""
        return self.comparisons[self.metric]

    @property
    def candidates(self) -> list[str]:
        """Their names, best first."""
        return [name for name in self.main.order if name != self.baseline]

    @property
    def count_metric(self) -> str:
        """The verdict's metric if it is a sum over items, and otherwise the usual one."""
        return self.metric if self.metric in COUNTED else primary_metric(self.lab)

    @cached_property
    def lifts(self) -> dict[str, dict[str, Lift]]:
        """For each metric, each candidate's lift."""
        return {metric: lifts(each, self.baseline) for metric, each in self.comparisons.items()}

    def keys(self, name: str) -> dict[str, str]:
        """The first columns of a recommender's row in a stored table."""
        return {"recommender": name, "condition": self.trials[name].setting}
