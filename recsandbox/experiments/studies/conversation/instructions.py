"""RecoWorld's loop: an agent about to leave says what it wants, and a listener gets one more page."""

from recsandbox.experiments.report import charts, verdict
from recsandbox.experiments.results.estimate_table import EstimateTable
from recsandbox.experiments.results.findings import Findings, Point, Section
from recsandbox.experiments.results.formatting import format_estimate
from recsandbox.experiments.simulation.context import Lab
from recsandbox.experiments.studies.base import Study
from recsandbox.support.errors import ConfigError


class Instructions(Study):
    """The first recommender: following instructions, ignoring them, and only pretending to listen."""

    follows_timeline = False

    def conduct(self, lab: Lab) -> Findings:
        """Run the three variants, and compare them by user."""
        spec = lab.config.recommenders[0]
        if spec.converses:
            raise ConfigError(
                f"{spec.name} always listens, so it cannot be set against itself. Use compare."
            )
        variants = {
            "follows": spec.with_critiques(),
            "ignores": spec.without_critiques(),
            "pretends": spec.model_copy(update={"listen": 0.0}),
        }
        found = {
            condition: lab.vary(
                condition, {"session.critiques": "leaving", "recommenders": [dict(variant)]}
            )
            .simulate(variant, offline=False)
            .metrics
            for condition, variant in variants.items()
        }
        sheet = EstimateTable("comparison", "metric")
        for other in ("ignores", "pretends"):
            sheet.update(
                {
                    (f"follows − {other}", m): found["follows"][m] - found[other][m]
                    for m in ("n_exit", "n_view", "p_view", "s_sat")
                }
            )
        sheet.correct(over="metric")
        lab.tables["instructions"] = sheet.frame()
        whole, earned = (
            format_estimate(sheet[f"follows − {other}", "n_exit"], signed=True)
            for other in ("ignores", "pretends")
        )
        text = (
            "One more page for a listener is a rule of the simulation, so it keeps agents longer "
            "by construction. The recommender that pretends gets that page too and changes "
            "nothing: the difference from it is what following earns."
        )
        plots = [
            charts.dots(m, "", {condition: metrics[m] for condition, metrics in found.items()})
            for m in ("n_exit", "n_view")
        ]
        return Findings(
            title="Does following instructions keep people?",
            verdict=(
                f"{verdict.ANSWERS[sheet['follows − pretends', 'n_exit'].sign]}: with equal budgets, following "
                f"instructions changes a session by {earned} pages."
            ),
            points=[
                Point(
                    label="Extra page",
                    text=f"With the extra page that a listener gets, the change is {whole}.",
                )
            ],
            sections=[
                Section(
                    title="Instructions",
                    text=[text],
                    tables=[
                        sheet.table("Instructions", "Paired by user.", signed=True, headline=True)
                    ],
                    charts=plots,
                )
            ],
        )
