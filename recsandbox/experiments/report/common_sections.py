"""What every report says whatever the study: the data, the assumptions and the agents."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from recsandbox.agents.brains.base import FEWEST_RESPONSES
from recsandbox.data import summary
from recsandbox.experiments.report import behaviour, explorer, llm_usage
from recsandbox.experiments.results.findings import Findings, Point, Section
from recsandbox.experiments.results.formatting import either
from recsandbox.experiments.results.trial import Trial
from recsandbox.experiments.simulation.context import Lab
from recsandbox.recommenders.conformance import unlisted_note

MOST_READINGS = 5


def completed(findings: Findings, lab: Lab) -> Findings:
    """A study's findings with the subtitle, cautions, sections and explorer of every report."""
    spent = [llm_usage.section(lab)] if "usage" in lab.tables else []
    if not lab.simulator.trials:
        return findings.model_copy(update={"sections": findings.sections + spent})
    lab = as_it_ran(lab)
    cautions = [*lab.simulator.failures, *findings.cautions, *_limits(lab)]
    if lab.config.llm.model is not None and not (spent or lab.is_costly):
        cautions.append(
            "No model was called, though the config names one. For LLM agents, set agents.brain "
            "to llm."
        )
    if lab.config.llm.is_local and lab.is_costly:
        cautions.append(_local_model(lab))
    if thin := lab.too_thin:
        findings = findings.model_copy(update={"verdict": f"No verdict. {thin}", "points": []})
    if lab.simulator.failures:
        failure = Point(label="Incomplete", text=" ".join(lab.simulator.failures), tone="bad")
        changes: dict[str, Any] = {
            "verdict": findings.answer,
            "points": [failure, *findings.points],
        }
        findings = Findings(**dict(findings) | changes)
    sections = [*findings.sections, *spent, behaviour.section(lab), _data(lab)]
    additions = {"subtitle": _subtitle(lab), "cautions": cautions, "sections": sections}
    return findings.model_copy(
        update=additions | {"explorer": findings.explorer or explorer.gather(lab)}
    )


def as_it_ran(lab: Lab) -> Lab:
    """The lab with its first trial's config, since a study or a sweep may never run the one that was given."""
    first = lab.simulator.trials[0]
    return replace(lab, config=first.config, cell=first.cell)


def _local_model(lab: Lab) -> str:
    from recsandbox.llm.local.model import LocalModel  # torch is slow to import

    model = LocalModel(lab.config.llm.model)
    how = "not tuned, so its chances are not calibrated"
    if model.trained_on == lab.mind.knowledge.log.digest:
        how = "tuned on what these agents know"
    elif model.is_tuned:
        how = "tuned on other data or another split, so it may have seen test"
    return f"Choices and ratings are by {model.label}, {how}. Emotions and leaving are the fitted brain's."


def _first_of_each_cell(lab: Lab) -> list[Trial]:
    firsts: dict[str, Trial] = {}
    for trial in lab.simulator.trials:
        firsts.setdefault(trial.cell, trial)
    return list(firsts.values())


def _subtitle(lab: Lab) -> str:
    trials, noun = _first_of_each_cell(lab), lab.split.train.catalogue.noun
    crowds, days = (
        [trial.population for trial in trials if trial.population],
        [t.config.days for t in trials],
    )
    when = f"over {either(days)} days" if max(days) > 1 else "for one visit each"
    return (
        f"{either(f'{each.count:,}' for each in crowds)} agents with the "
        f"{either(trial.config.agents.brain_name for trial in trials)} brain, for "
        f"{either(f'{len(each.users):,}' for each in crowds)} real users, browsed "
        f"{either(f'{trial.split.train.shape[1]:,}' for trial in trials)} {noun}s {when}"
    )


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
    """What the data is, once for each way in which a sweep reads it."""
    described: dict[str, str] = {}
    for trial in _first_of_each_cell(lab):
        described.setdefault("\n".join(_reading(replace(lab, config=trial.config))), trial.cell)
    text = [
        line
        for lines, cell in list(described.items())[:MOST_READINGS]
        for line in [f"With {cell}:"] * (len(described) > 1) + lines.splitlines()
    ]
    return Section(title="Data", text=text, role="common")


def _reading(lab: Lab) -> list[str]:
    split = lab.split
    return [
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
