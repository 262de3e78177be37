"""GRSU's protocol: does searching with a simulated user find what a real recommender named next?"""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from recsandbox.agents.brains.prompting import PromptBuilder
from recsandbox.data.readers.dialogues import read_dialogues
from recsandbox.experiments.evaluation.comparison import Evidence
from recsandbox.experiments.evaluation.estimates import Estimate, pooled
from recsandbox.experiments.report import charts, verdict
from recsandbox.experiments.results.estimate_table import EstimateTable
from recsandbox.experiments.results.findings import Findings, Section
from recsandbox.experiments.results.formatting import format_estimate
from recsandbox.experiments.results.schema import METRICS
from recsandbox.experiments.simulation.context import Lab
from recsandbox.experiments.studies.base import Study
from recsandbox.experiments.studies.conversation.beam_search import (
    RANKINGS,
    SearchSettings,
    final_rankings,
    search,
)
from recsandbox.experiments.studies.conversation.critics import Critic, LLMCritic
from recsandbox.experiments.studies.conversation.turns import (
    FOLDS,
    Coverage,
    Fold,
    TargetTurn,
    folds,
    target_turns,
)
from recsandbox.recommenders.adapters.base import ModelPolicy
from recsandbox.recommenders.adapters.conversational import ConversationalPolicy, Talk
from recsandbox.recommenders.models.critique_reranker import CritiqueReranker
from recsandbox.support.errors import DataError

DEPTHS = (1, 5, 10, 20, 50)
HEADLINE = "recall@10"
FEWEST_PARTICIPANTS = 10


class Conversation(Study):
    """GRSU's search on real dialogues, with the first recommender. `data` gives the catalogue and tastes."""

    dialogues: Path
    """ReDial or INSPIRED: a file or a folder."""
    most_turns: PositiveInt | None = None
    """Score only about this many turns, to bound what an LLM costs."""
    search: SearchSettings = SearchSettings()

    def inputs(self) -> list[Path]:
        """The dialogues."""
        return [self.dialogues]

    def conduct(self, lab: Lab) -> Findings:
        """Rank each target under each condition, fold by fold."""
        log, coverage = lab.split.train, Coverage()
        turns = list(target_turns(read_dialogues(lab.config.path(self.dialogues)), log, coverage))
        if len({turn.dialogue.participant for turn in turns}) < FEWEST_PARTICIPANTS:
            raise DataError(
                f"Fewer than {FEWEST_PARTICIPANTS} people's dialogues name a title of the "
                "catalogue. Bring more, or set data.path to a catalogue that has them."
            )
        seeds = range(lab.seeds(lab.config.recommenders[0]))
        scored, ranks = [], []
        for number, fold in enumerate(folds(turns, lab.config.seed), 1):
            if self.most_turns:
                fold.held_out = fold.held_out[:: max(len(turns) // self.most_turns, 1)]
            with lab.stage(f"Searching, fold {number} of {FOLDS}"):
                ranks.append([self._ranks(lab, fold, seed) for seed in seeds])
            scored += fold.held_out
        who, people = pd.factorize(
            np.array([turn.dialogue.participant for turn in scored for _ in turn.targets])
        )
        by_seed = [pd.concat(folds, ignore_index=True) for folds in zip(*ranks, strict=True)]
        table, sheet = by_seed[0], EstimateTable("condition", "k", "measure")
        sheet.update(pooled([_measures(each, who, len(people)) for each in by_seed]))
        recall, gaps = (
            {c: sheet[c, "10", "recall"] for c in table},
            EstimateTable("comparison", "measure"),
        )
        for after, before in (
            ("search", "popularity"),
            ("search", "one-shot"),
            ("rerank", "one-shot"),
            ("search", "rerank"),
        ):
            gaps[f"{after} − {before}", HEADLINE] = recall[after] - recall[before]
        gaps.correct(over="comparison")
        # People named the targets, and no agent judges the lists, so there is one witness.
        evidence = [
            (Evidence.HELD_OUT if gap.sign else Evidence.NONE).value for gap in gaps.values()
        ]
        stored = sheet.frame().assign(
            recommender=lab.config.recommenders[0].name,
            metric=lambda t: t["measure"] + "@" + t["k"],
        )
        lab.tables.update(
            metrics=stored[METRICS],
            comparisons=gaps.frame().assign(evidence=evidence),
        )
        text = (
            f"{coverage.matched:,} of the {coverage.named:,} new titles that recommenders named "
            f"({coverage.matched / coverage.named:.0%}) are in the catalogue, and only those can "
            f"be scored; here {len(table):,} were. The simulated user is built from the dialogue "
            "so far, and never sees the target. All that is learned from dialogues, popularity "
            "included, comes from other participants. rerank is the user's scores alone, on "
            f"one-shot's top {DEPTHS[-1]}; search ranks by reward mean."
        )
        levels = EstimateTable("condition", "metric")
        levels.update(
            {
                (c, f"{m}@{k}"): e
                for (c, k, m), e in sheet.items()
                if k == "10" or (m == "recall" and k in ("1", "50"))
            }
        )
        tables = [
            levels.table("Finding the next item", headline=True),
            gaps.table(
                "Paired differences", "Intervals are over participants.", signed=True, headline=True
            ),
            sheet.table("At every depth"),
        ]
        return Findings(
            title="Does a simulated user guide the search?",
            subtitle=(
                f"{len(scored):,} turns of {len(people):,} people's "
                f"dialogues, with the {lab.config.agents.brain_name} brain"
            ),
            verdict=(
                f"{verdict.ANSWERS[gaps['search − one-shot', HEADLINE].sign]}: search reaches "
                f"a {HEADLINE} of {format_estimate(recall['search'])}, against "
                f"{format_estimate(recall['one-shot'])} for one shot and "
                f"{format_estimate(recall['popularity'])} for popularity."
            ),
            sections=[
                Section(
                    title="Conversation",
                    text=[text],
                    tables=tables,
                    charts=[charts.dots(HEADLINE, "", recall)],
                )
            ],
        )

    def _ranks(self, lab: Lab, fold: Fold, seed: int) -> pd.DataFrame:
        """Each target's rank under each condition; infinite where it was not listed."""
        log, spec, turns = lab.split.train, lab.config.recommenders[0], fold.held_out
        bare = spec.unwrapped().without_critiques()
        policy = bare.fit(fold.log_with_dialogues(log), lab.config.seed, seed, lab.llm)
        assert isinstance(policy, ModelPolicy)
        if not isinstance(policy, ConversationalPolicy):
            reranker = CritiqueReranker(policy, spec.listen or 1)
            policy = ConversationalPolicy(spec.name, reranker, policy.log)
        critic, everyone = _critic(lab, fold), np.arange(len(turns))
        named = [tuple(log.item_ids[list(turn.person.mentioned)].tolist()) for turn in turns]
        talks = [
            Talk(None, turn.person.words, ids, exclude=frozenset(ids))
            for turn, ids in zip(turns, named, strict=True)
        ]
        first = policy.answer(talks, DEPTHS[-1]).items
        by_score = np.argsort(
            -np.nan_to_num(critic.score(everyone, first), nan=-1), axis=1, kind="stable"
        )
        popular = np.lexsort((-log.popularity, -fold.stats(log).suggested))[
            : 2 * DEPTHS[-1]
        ].tolist()
        lists = {
            "popularity": [
                [item for item in popular if item not in turn.person.mentioned] for turn in turns
            ],
            "one-shot": first.tolist(),
            "rerank": np.take_along_axis(first, by_score, axis=1).tolist(),
        }
        for name, ranked in final_rankings(search(policy, critic, talks, self.search)).items():
            found = ranked.groupby("who")["item"].agg(list)
            lists["search" if name == RANKINGS[0] else f"search, by {name}"] = [
                found.get(at, []) for at in everyone
            ]
        return pd.DataFrame({condition: _places(turns, rows) for condition, rows in lists.items()})


def _measures(ranks: pd.DataFrame, who: np.ndarray, people: int) -> dict[tuple[str, ...], Estimate]:
    return {
        (str(condition), str(k), measure): Estimate.of((rank <= k) * gain, who, people)
        for condition, rank in ranks.items()
        for k in DEPTHS
        for measure, gain in (("recall", 1), ("ndcg", 1 / np.log2(rank + 1)), ("mrr", 1 / rank))
    }


def _critic(lab: Lab, fold: Fold) -> Critic:
    if lab.config.llm.is_local and lab.is_costly:
        from recsandbox.experiments.studies.conversation.local_critic import LocalCritic

        return LocalCritic(lab, [turn.person for turn in fold.held_out])
    if not lab.uses_llm:
        return fold.critic(lab.split.train, lab.config.seed)
    quoted = [json.dumps(turn.person.transcript, ensure_ascii=False) for turn in fold.held_out]
    return LLMCritic(
        PromptBuilder(lab.mind),
        [f"Your conversation so far: {transcript}" for transcript in quoted],
    )


def _places(turns: Sequence[TargetTurn], lists: Sequence[list[int]]) -> list[float]:
    pairs = zip(turns, lists, strict=True)
    return [
        items.index(target) + 1 if target in items else np.inf
        for turn, items in pairs
        for target in turn.targets
    ]
