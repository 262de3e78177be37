"""What every report says whatever the study: the data, the assumptions and the agents."""

from collections.abc import Iterator

from recsandbox.agents.brains.base import FEWEST_RESPONSES
from recsandbox.data import summary
from recsandbox.experiments.report import behaviour, explorer, llm_usage
from recsandbox.experiments.results.findings import Findings, Section
from recsandbox.experiments.simulation.context import Lab
from recsandbox.recommenders.conformance import unlisted_note


def completed(findings: Findings, lab: Lab) -> Findings:
    """A study's findings with the subtitle, cautions, sections and explorer of every report."""
    spent = [llm_usage.section(lab)] if "usage" in lab.tables else []
    if not lab.simulator.trials:
        return findings.model_copy(update={"sections": findings.sections + spent})
    log = lab.split.train
    subtitle = (
        f"{lab.population.count:,} agents with the {lab.config.agents.brain_name} brain, for "
        f"{len(lab.population.users):,} real users and {log.shape[1]:,} {log.catalogue.noun}s"
        + f", over {lab.config.days} days"
        * bool(lab.config.timeline)
    )
    cautions = [*lab.simulator.failures, *findings.cautions, *_limits(lab)]
    if lab.config.llm.model is not None and not spent:
        cautions.append(
            "No model was called, though the config names one. For LLM agents, set agents.brain "
            "to llm."
        )
    if thin := lab.too_thin:
        findings = findings.model_copy(update={"verdict": f"No verdict. {thin}"})
    sections = [*findings.sections, *spent, behaviour.section(lab), _data(lab)]
    additions = {"subtitle": subtitle, "cautions": cautions, "sections": sections}
    return findings.model_copy(update=additions | {"explorer": explorer.gather(lab)})


def _limits(lab: Lab) -> Iterator[str]:
    """What the verdict is not about."""
    for name, users in lab.resources.unlisted(lab.config).items():
        yield f"{unlisted_note(name, users, lab.split.train)} unlisted_users.csv names them all."
    if len(shown := lab.mind.impressions) and not lab.mind.sees_impressions:
        yield (
            f"The agents know {len(shown):,} impressions, of which {shown.watched.sum():,} were watched. "
            f"It takes {FEWEST_RESPONSES} watches and as many skips, so they go by choices alone."
        )
    if any(trial.seeded and len(trial.replicates) == 1 for trial in lab.simulator.trials):
        yield (
            "Each recommender was trained with one seed, so the verdict is about these trained "
            "models. For one about the methods, set training_seeds to 3 or more."
        )
    if lab.returns and lab.returns.fitted.why_assumed:
        yield f"How often agents visit is assumed. {lab.returns.fitted.why_assumed}"
    elif lab.returns and not lab.split.by_time:
        yield (
            "A random split hides part of each user's visits, so their rate and the effect of satisfaction "
            "come out too low. Set data.split to global."
        )
    if lab.config.timeline and lab.config.days > (last := lab.mind.knowledge.calendar.last_day):
        yield f"The log brings next to no new items after day {last:g}, so from then on none expires or ages."
    is_assumed = not (lab.responses and lab.responses.examination)
    if is_assumed and len(
        {(t.recommender, t.config.session.page_size) for t in lab.simulator.trials}
    ) > len({t.recommender for t in lab.simulator.trials}):
        yield (
            "Any verdict on page size rests on assumptions: the log does not show how attention "
            "falls along a page."
        )


def _data(lab: Lab) -> Section:
    split = lab.split
    text = [
        summary.kind_of_log(split),
        f"It is split {summary.how_split(split)} Recommenders see train, agents know "
        f"{lab.config.agents.knows}, pages {'may show' if split.train.repeats else 'leave out'} what "
        "agents know, and test only scores them.",
        f"Ratings are {summary.liking(split)}.",
        *(
            f"The {trait} trait is left out: {why}."
            for trait, why in lab.mind.profiles.absent.items()
        ),
        " ".join(split.notes),
    ]
    return Section(title="Data", text=text, role="common")
