"""ConvApparel's three checks on several simulators, side by side."""

from collections.abc import Collection, Mapping
from itertools import product

import numpy as np
import pandas as pd
from scipy import stats

from recsandbox.experiments.audit import two_sample
from recsandbox.experiments.audit.dialogue_realism import (
    BEHAVIOUR,
    Corpus,
    refuse_leaks,
    statistics_of,
)
from recsandbox.experiments.evaluation.estimates import Estimate, corrected
from recsandbox.experiments.report import charts, verdict
from recsandbox.experiments.results.estimate_table import EstimateTable
from recsandbox.experiments.results.findings import Findings, Point, Section, Table
from recsandbox.experiments.simulation.context import Lab
from recsandbox.support import draws
from recsandbox.support.errors import ConfigError
from recsandbox.support.storage import write_text

DISTANCE, ACCURACY, LIKENESS = "mean KS distance", "held-out balanced accuracy", "human-likeness"
BUILT, PLAIN, PEOPLE = ("in-context", "fine-tuned"), ("templates", "prompted"), "other people"
RESAMPLES, FEWEST_WORDS, SAMPLES = 200, 7, 3
"""A shorter utterance, such as a greeting, may be another's by chance."""
TEXT = (
    "The simulators were built from some participants' dialogues "
    "under the policy '{source}'. The others were divided "
    "between teaching the discriminator and being judged. A simulated "
    "user talks to a stand-in for a real recommender, "
    "which gives that one's logged reply to the most similar words, and decides by itself when to leave."
)


def findings(
    lab: Lab, corpora: Mapping[str, Corpus], source: str, known: Collection[str], model: str
) -> Findings:
    """What the checks show of each simulator's corpus. `known` holds the utterances that they were
    built from."""
    sheet, moved, seed, aligned = (
        EstimateTable("simulator", "measure"),
        EstimateTable("policy", "statistic", "who"),
        lab.config.seed,
        {},
    )
    for name, corpus in corpora.items():
        refuse_leaks(corpus)
        train, heldout = statistics_of(corpus.train), statistics_of(corpus.heldout)
        if train["is_human"].all() or heldout["is_human"].all():
            raise ConfigError(
                "Too few dialogues were simulated to be checked. Raise train.questions."
            )
        # No distance is fitted, so it may use both sides.
        both = pd.concat([train, heldout], ignore_index=True)
        sheet[name, DISTANCE] = _distance(
            both[~both["is_human"]], both[both["is_human"]], name, seed
        )
        alike = two_sample.likeness(train, heldout, [*BEHAVIOUR, "text"], seed)
        sheet.update(
            {
                (name, measure): each
                for (who, measure), each in alike.items()
                if who != two_sample.CONTROL
            }
        )
        sheet.update({(name, measure): share for measure, share in _copied(corpus, known).items()})
        aligned[name] = two_sample.alignment(both, BEHAVIOUR, seed)
        for policy in sorted(set(both["policy"]) - {source}):
            for (statistic, who), shift in two_sample.shifts(
                both, BEHAVIOUR, source, policy
            ).items():
                moved.update(
                    {(policy, statistic, name if who == "simulated" else who): shift}
                    if "−" not in who
                    else {}
                )
        write_text(lab.simulator.folder.path / f"transcripts-{name}.json", corpus.model_dump_json())
    sheet[PEOPLE, DISTANCE] = _distance(
        train[train["is_human"]], heldout[heldout["is_human"]], PEOPLE, seed
    )
    sheet.update(
        {
            (PEOPLE, measure): each
            for (who, measure), each in alike.items()
            if who == two_sample.CONTROL
        }
    )
    leads = EstimateTable("comparison", "measure")
    for ours, theirs in product(BUILT, PLAIN):
        leads[f"{ours} − {theirs}", DISTANCE] = sheet[ours, DISTANCE] - sheet[theirs, DISTANCE]
        leads[f"{ours} − {theirs}", LIKENESS] = sheet[ours, LIKENESS] - sheet[theirs, LIKENESS]
    leads.update(corrected(leads))
    lab.tables.update(
        simulators=sheet.frame(), simulator_leads=leads.frame(), counterfactual=moved.frame(),
        plsa=pd.concat(aligned, names=["simulator"]).reset_index(level=0),
    )  # fmt: skip
    tables = [
        sheet.table(
            "Realism",
            f"The distance is a mean over {verdict.listed(BEHAVIOUR)}. "
            f"Copies are of {FEWEST_WORDS} words or more.",
            headline=True,
        ),
        leads.table("Built from real dialogues, less not", signed=True),
        moved.table(
            f"Counterfactual validation: the shift from '{source}' to another policy",
            signed=True,
            headline=True,
        ),
    ]
    samples = [
        [name, " / ".join(session.user_turns)[:600]]
        for name, corpus in corpora.items()
        for session in [each for each in corpus.heldout if not each.is_human][:SAMPLES]
    ]
    tables.append(
        Table(
            name="What the users said in some dialogues",
            columns=["simulator", "turns"],
            rows=samples,
        )
    )
    best = max(corpora, key=lambda name: sheet[name, LIKENESS].value)
    winners = [
        ours for ours in BUILT
        if all((leads[(f"{ours} − "
        f"{theirs}"), DISTANCE].sign, leads[(f"{ours} − "
        f"{theirs}"), LIKENESS].sign) == (-1, 1) for theirs in PLAIN)
    ]  # fmt: skip
    leaks = [name for name in corpora if sheet[name, "copies of held-out words"].value > 0]
    return Findings(
        title="Do simulators built from real dialogues come nearer to people?",
        subtitle=(
            f"Simulated users on {model}, against {both.loc[both['is_human'], 'participant'].nunique():,} "
            "people that they never saw"
        ),
        verdict=(
            f"Yes: {verdict.listed(winners)} beat{'s' * (len(winners) == 1)} the templates and "
            "the prompted model on both population alignment and human-likeness."
            if winners
            else (
                "Not clearly: neither beats both the templates and the prompted "
                "model on population alignment and on human-likeness."
            )
        ),
        points=[
            Point(
                label="The gap",
                text=(
                    f"The nearest is {best}. A discriminator tells it from people "
                    f"{sheet[best, ACCURACY].value:.0%} of the time, where 50% is a guess."
                ),
            ),
            Point(
                label="A leak?",
                text=(f"{verdict.listed(leaks)} wrote words that only a held-out person had said.")
                if leaks
                else "",
                tone="bad",
            ),
        ],
        sections=[
            Section(
                title="Simulators",
                text=[TEXT.format(source=source)],
                tables=[table for table in tables if table.rows],
                charts=[
                    charts.dots(
                        m, "", {name: each for (name, own), each in sheet.items() if own == m}
                    )
                    for m in (DISTANCE, LIKENESS)
                ],
            )
        ],
    )


def _distance(ours: pd.DataFrame, people: pd.DataFrame, name: str, seed: int) -> Estimate:
    """The mean KS distance of participants' statistics. Its error is from resampling, the people
    alike for all."""
    sides = [each.groupby("participant")[BEHAVIOUR].mean().to_numpy() for each in (ours, people)]
    drawn = [
        side[draws.generator(seed, use).integers(len(side), size=(RESAMPLES, len(side)))]
        for side, use in zip(sides, (name, "people"), strict=True)
    ]
    value, others = (
        stats.ks_2samp(*each, axis=-2, method="asymp").statistic.mean(axis=-1)
        for each in (sides, drawn)
    )
    errors = (others - others.mean()) / np.sqrt(RESAMPLES - 1)
    return Estimate(
        np.array([value]), np.zeros((1, len(sides[1]))), np.ones(len(sides[1]), bool), model=errors
    )


def _copied(corpus: Corpus, known: Collection[str]) -> dict[str, Estimate]:
    """The shares of a simulator's utterances that are word for word a known or a held-out person's."""

    def plain(text: str) -> str:
        return " ".join(text.casefold().split())

    sessions, learned = corpus.train + corpus.heldout, set(map(plain, known))
    unseen = {
        plain(turn) for each in sessions if each.is_human for turn in each.user_turns
    } - learned
    said = [
        (at, plain(turn))
        for at, each in enumerate(sessions)
        if not each.is_human
        for turn in each.user_turns
    ]
    whose = np.array([at for at, _ in said], int)
    return {
        f"copies of {name} words": Estimate.of(
            [turn in texts and len(turn.split()) >= FEWEST_WORDS for _, turn in said],
            whose,
            len(sessions),
        )
        for name, texts in (("known", learned), ("held-out", unseen))
    }
