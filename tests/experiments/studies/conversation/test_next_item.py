import numpy as np
import pandas as pd
import pytest

from recsandbox.agents.brains.prompting import PromptBuilder
from recsandbox.data.readers.dialogues import read_dialogues
from recsandbox.experiments.config.loading import read_config
from recsandbox.experiments.simulation.resources import RunResources
from recsandbox.experiments.studies.conversation.beam_search import final_rankings
from recsandbox.experiments.studies.conversation.critics import LLMCritic
from recsandbox.experiments.studies.conversation.titles import TitleIndex
from recsandbox.experiments.studies.conversation.turns import Coverage, folds, target_turns
from tests.worlds import SHARED, needs_real_data, split_of, value

SMALL_SEARCH = {"roots": 2, "beams": 1, "children": 2, "depth": 2}


def test_titles_match_across_spellings_but_not_across_remakes():
    log = split_of("sample").train
    index = TitleIndex(log.catalogue, log.popularity)
    assert log.catalogue.titles[index.find("The Matrix  (1999)")] == "Matrix, The (1999)"
    assert log.catalogue.titles[index.find("Se7en")] == "Seven (a.k.a. Se7en) (1995)"
    assert index.find("Psycho (1960)") != index.find("Psycho (1998)") is not None
    assert index.find("Jumanji (2017)") is None


def test_the_three_final_rankings():
    tried = pd.DataFrame(
        {"who": 0, "item": [1, 2, 2, 3, 3, 3], "score": [0.9, 0.6, 0.6, 0.1, 0.1, 0.1]}
    )
    orders = {name: rows.item.tolist() for name, rows in final_rankings(tried).items()}
    assert orders == {"reward mean": [1, 2, 3], "reward sum": [2, 1, 3], "vote sum": [3, 2, 1]}


def test_changing_the_target_changes_no_score_or_critique(dialogues, split):
    def feedback(change):
        talks = read_dialogues(dialogues)
        turns = list(target_turns(talks, split.train, Coverage()))
        for turn in next(folds(turns, 0)).held_out if change else ():
            turn.dialogue.turns[1].titles, turn.dialogue.turns[1].text = (
                ["Film 100 (1960)"],
                "Try Film 100",
            )
        fold = next(folds(list(target_turns(talks, split.train, Coverage())), 0))
        assert not {t.dialogue.participant for t in fold.held_out} & {
            t.dialogue.participant for t in fold.training
        }
        critic, who = fold.critic(split.train, 0), np.arange(len(fold.held_out))
        items = np.tile(np.arange(160), (len(who), 1))
        said = critic.score(who, items).tolist(), critic.critique(who, items[:, :10])
        return [turn.targets for turn in fold.held_out], (
            said,
            [turn.person.transcript for turn in fold.held_out],
        )

    (targets, before), (others, after) = feedback(False), feedback(True)
    assert targets != others
    assert before == after


def test_search_finds_what_people_were_offered(run, dialogues, open_report):
    result = run(study="conversation", conversation={"dialogues": dialogues}, recommenders=["als"])
    recall = {c: value(result, "recall@5", "als", c) for c in ("search", "one-shot", "popularity")}
    assert recall["search"].low > max(recall["popularity"].high, recall["one-shot"].high)
    assert "(100%) are in the catalogue" in open_report(result.report, 375).inner_text("main")


def test_search_runs_with_an_llm_on_both_sides(run_llm, dialogues, server):
    section = {"dialogues": dialogues, "most_turns": 5, "search": SMALL_SEARCH}
    result = run_llm(study="conversation", conversation=section, recommenders=["llm"])
    assert set(result.usage.kind) == {"plan", "answer", "score", "critique"}
    assert not any("Try Film" in prompt for prompt in server.prompts)


@pytest.mark.parametrize("logprobs", [True, False])
def test_an_llms_score_is_its_probability_of_yes_where_the_server_gives_one(data, server, logprobs):
    llm = {"model": "openai:mock", "base_url": server.url, "logprobs": logprobs}
    config = read_config({"data": {"path": data}, "llm": llm})
    critic = LLMCritic(PromptBuilder(RunResources(config).context(config)), ["Anyone."])
    scores = critic.score(np.array([0]), np.arange(10)[None])
    assert set(scores.round(4).ravel()) == (
        {round(1 / (1 + np.exp(-1)), 4)} if logprobs else {0, 1}
    )


@needs_real_data
def test_inspired_is_read():
    talks = read_dialogues(SHARED / "inspired")
    assert len(talks) == 99
    assert sum(bool(turn.titles) for talk in talks for turn in talk.turns) > 300
