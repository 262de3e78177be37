"""Agents from a log converse with a recommender, a critique after every list (iEvaLM, RecUserSim)."""

from pathlib import Path

import numpy as np
import pandas as pd

from recsandbox.environments.recorder import FAILED
from recsandbox.experiments.audit import dialogue_realism
from recsandbox.experiments.audit.scorecard import Scorecard
from recsandbox.experiments.evaluation.comparison import Comparison, ranked
from recsandbox.experiments.evaluation.estimates import Estimate, pooled
from recsandbox.experiments.report import verdict
from recsandbox.experiments.results.estimate_table import EstimateTable
from recsandbox.experiments.results.findings import Findings, Point, Section, Table
from recsandbox.experiments.results.formatting import format_estimate
from recsandbox.experiments.results.replicate import Replicate
from recsandbox.experiments.results.trial import Trial
from recsandbox.experiments.simulation.context import Lab
from recsandbox.experiments.studies.base import Study
from recsandbox.experiments.studies.compare.metric_names import primary_metric
from recsandbox.support.storage import write_text

TRANSCRIPTS, AUDITED_AGENTS = 3, 1000
SESSION = ["agent_id", "round"]


class Interactive(Study):
    """A turn is a page. A conversation succeeds when a list holds a test item that the user liked."""

    follows_timeline = False

    people: Path | None = None
    """Real people's dialogues, ReDial or CRSArena-Dial, to audit the transcripts against."""

    def inputs(self) -> list[Path]:
        """The real dialogues, if any."""
        return [self.people] if self.people else []

    def conduct(self, lab: Lab) -> Findings:
        """Let agents converse with each recommender, and with it deaf as a control."""
        talking = lab.vary("conversing", {"session.critiques": "always"})
        silent = lab.vary("not listening", {"session.critiques": "never"})
        sheet, trials = EstimateTable("recommender", "condition", "measure"), []
        for spec in lab.config.recommenders:
            trials.append(talking.simulate(spec.with_critiques(), offline=False))
            deaf = (
                [] if spec.converses else [silent.simulate(spec.without_critiques(), offline=False)]
            )
            for trial in (trials[-1], *deaf):
                sheet.update(
                    {
                        (spec.name, trial.condition, name): found
                        for name, found in pooled(
                            [_outcomes(lab, each) for each in trial.replicates]
                        ).items()
                    }
                )
        lab.tables["conversations"], success = (
            sheet.frame(),
            {t.recommender: sheet[t.recommender, "conversing", "success"] for t in trials},
        )
        best = ranked(success)[0]
        sessions = _sessions(trials, ranked(success))
        corpus = dialogue_realism.Corpus.divided(sessions, lab.config.seed)
        write_text(lab.simulator.folder.path / "transcripts.json", corpus.model_dump_json())
        caption = (
            "Agents never see test, so success is judged "
            "afterwards. Turns are those up to the first success."
        )
        source = "a model's own" if lab.uses_llm else "templates"
        shown = next(trial for trial in trials if trial.recommender == best)
        sections = [
            Section(
                title="Conversations", tables=[sheet.table("Conversations", caption, headline=True)]
            ),
            Section(
                title="Transcripts",
                text=[f"With {best}. The agents' words are {source}."],
                tables=_transcripts(shown),
            ),
        ]
        cautions = ["The transcripts were not audited: name real dialogues in interactive.people."]
        if self.people:
            card, people = (
                Scorecard(),
                dialogue_realism.read_corpus(lab.config.path(self.people), lab.config.seed),
            )
            section, tables = dialogue_realism.assess(people + corpus, None, lab.config.seed, card)
            lab.tables.update(tables, scorecard=card.frame())
            sections, cautions = [*sections, section], [card.summary]
        liking = {t.recommender: t.metrics[primary_metric(lab)] for t in trials}
        rivals = Comparison("success", liking, success, offline=True)
        contest = verdict.sentences(rivals) if len(success) > 1 else ""
        return Findings(
            title="How do conversations go?",
            verdict=f"With {best}, {success[best].value:.0%} of conversations succeed.",
            points=[
                Point(label="Listening", text=_listening(sheet, best)),
                Point(label="Who wins", text=contest),
            ],
            cautions=cautions,
            sections=sections,
        )


def _listening(sheet: EstimateTable, name: str) -> str:
    if (deaf := sheet.get((name, "not listening", "success"))) is None:
        return ""
    gain = sheet[name, "conversing", "success"] - deaf
    return (
        f"If it does not listen, {deaf.value:.0%} do, so listening changes "
        f"that share by {format_estimate(gain, signed=True)}."
    )


def _outcomes(lab: Lab, replicate: Replicate) -> dict[str, Estimate]:
    shown, sessions, test, scale = (
        replicate.frame("impressions").query("examined"),
        replicate.frame("sessions"),
        lab.split.test,
        lab.split.scale,
    )
    pairs = shown["user"].to_numpy(), shown["item"].to_numpy()
    hits = shown[test.ratings_of(*pairs) > scale.liked_above if scale else test.find(*pairs) >= 0]
    sessions = sessions[sessions["ended"] != FAILED].join(
        hits.groupby(SESSION)["page"].min(), on=SESSION
    )
    values = {
        "success": sessions["page"].notna(),
        "turns to success": sessions["page"],
        "turns": sessions["pages"],
        "satisfaction": sessions["satisfaction"],
    }
    return {name: lab.mean(column, sessions["user"]) for name, column in values.items()}


def _sessions(trials: list[Trial], order: list[str]) -> list[dialogue_realism.Session]:
    """Policies are named as CRSArena's are, so that the two shifts can be compared."""
    sessions = []
    for trial in trials:
        seeds = {
            seed: each.frame("critiques", np.arange(AUDITED_AGENTS))
            for seed, each in enumerate(trial.replicates, 1)
        }
        for (seed, agent, number), turns in pd.concat(seeds, names=["seed"]).groupby(
            ["seed", *SESSION]
        ):
            sessions.append(
                dialogue_realism.Session(
                    session_id=f"{trial.recommender}/{seed}/{agent}/{number}",
                    participant_id=f"agent of {trial.split.train.user_ids[turns['user'].iloc[0]]}",
                    policy="better" if order.index(trial.recommender) < len(order) / 2 else "worse",
                    user_turns=turns["sentence"].tolist(),
                    is_human=False,
                    simulator_training_sessions=[],
                )
            )
    return sessions


def _transcripts(trial: Trial) -> list[Table]:
    titles, tables = np.array(trial.split.train.catalogue.titles, dtype=object), []
    shown, said, pages = (
        trial.replicates[0].frame(name, np.arange(TRANSCRIPTS)).query("round == 1")
        for name in ("impressions", "critiques", "pages")
    )
    for agent, own in said.groupby("agent_id"):
        lists = (
            shown[shown["agent_id"] == agent]
            .groupby("page")["item"]
            .agg(lambda items: "; ".join(titles[items]))
        )
        answers = (
            pages[pages["agent_id"] == agent].set_index("page").get("answer", pd.Series()).dropna()
        )
        rows = [
            [
                str(turn.page + 1),
                turn.sentence,
                f"{answers.get(turn.page + 1, '')} {lists.get(turn.page + 1, '(the agent left)')}".strip(),
            ]
            for turn in own.itertuples()
        ]
        tables.append(
            Table(name=f"Agent {agent}", columns=["turn", "agent", "recommender"], rows=rows)
        )
    return tables
