import json

import numpy as np
import pandas as pd
import pytest

import recsandbox
from recsandbox.agents.brains.critic import LLMCritic
from recsandbox.agents.brains.prompting import PromptBuilder
from recsandbox.data.critique import Critique, contrast
from recsandbox.data.readers.dialogues import read_dialogues
from recsandbox.data.title_matching import TitleIndex
from recsandbox.environments.rewards import gated
from recsandbox.environments.rewards.gated import Case, Stack
from recsandbox.experiments.config.schema import read_config
from recsandbox.experiments.results.export import export
from recsandbox.experiments.simulation.context import Lab
from recsandbox.experiments.studies.conversation.beam_search import final_rankings
from recsandbox.experiments.studies.conversation.turns import Coverage, folds, target_turns
from recsandbox.recommenders.spec import RecommenderSpec
from tests.worlds import GENRES, SHARED, needs_real_data, split_of, value

SMALL_SEARCH = {"roots": 2, "beams": 1, "children": 2, "depth": 2}


def test_titles_match_across_spellings_but_not_across_remakes():
    log = split_of("sample").train
    index = TitleIndex(log.catalogue, log.popularity)
    assert log.catalogue.titles[index.find("The Matrix  (1999)")] == "Matrix, The (1999)"
    assert log.catalogue.titles[index.find("Se7en")] == "Seven (a.k.a. Se7en) (1995)"
    assert index.find("Psycho (1960)") != index.find("Psycho (1998)") is not None
    assert index.find("Jumanji (2017)") is None


def test_a_critique_points_from_the_list_to_the_wish_and_is_obeyed(split):
    old_comedies, new_dramas = np.array([[0, 4, 8]]), np.array([[41, 45]])
    (critique,) = contrast(split.train.catalogue, new_dramas, old_comedies)
    assert critique.sentence == "I would like more Drama, less Comedy, something newer."
    model = RecommenderSpec.parse({"use": "popular", "listen": 3}).fit(split.train, 0).model
    (answer,) = model.respond([recsandbox.Talk(1, critiques=(Critique(more="Horror"),))], 5)
    assert {item % 4 for item in answer.items} == {GENRES.index("Horror")}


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
    critic = LLMCritic(
        PromptBuilder(Lab(read_config({"data": {"path": data}, "llm": llm})).mind), ["Anyone."]
    )
    scores = critic.score(np.array([0]), np.arange(10)[None])
    assert set(scores.round(4).ravel()) == (
        {round(1 / (1 + np.exp(-1)), 4)} if logprobs else {0, 1}
    )


def test_following_instructions_keeps_agents_longer(run):
    config = {"study": "instructions", "recommenders": ["popular"], "agents": {"count": 1600}}
    result = run(**config)
    assert (result.instructions.query("metric == 'n_exit'").low > 0).all()
    assert not result.critiques.duplicated(["condition", "agent_id"]).any()
    assert "ignores" not in set(result.critiques.condition)
    pd.testing.assert_frame_equal(
        result.impressions, run(**config, execution={"batch_size": 333}).impressions
    )


def test_conversations_are_audited_and_exported_for_trl(run, dialogues, open_report):
    result = run(study="interactive", interactive={"people": dialogues})
    assert result.findings.cautions[0].startswith("The simulated dialogues fail")
    assert (
        value(result, "p_view", "popular", "conversing").low
        > value(result, "p_view", "popular", "not listening").high
    )
    assert "I would like" in open_report(result.report, 375).inner_text("main")
    folder = export(result, "trl", None, None)
    pairs, scores, critiques = (
        pd.read_json(folder / f"{name}.jsonl", lines=True)
        for name in ("preferences", "scoring", "critiques")
    )
    assert list(pairs) == ["prompt", "chosen", "rejected", "reason"]
    assert (pairs.chosen != pairs.rejected).all()
    assert pairs.reason[0] in pairs.prompt[0][0]["content"]
    watched = result.impressions.query("condition == 'conversing'").watched
    assert [reply[0]["content"] == "yes" for reply in scores.completion] == watched.tolist()
    assert len(critiques) == (result.critiques.page > 0).sum()


def test_llm_agents_converse_with_the_llm_recommender(run_llm):
    result = run_llm(study="interactive", recommenders=["llm"], agents={"count": 3})
    assert set(result.usage.kind) == {"persona", "critique", "plan", "answer", "page", "interview"}
    assert result.pages.answer.str.len().min() > 0


def test_the_gate_matches_hand_computed_values():
    bottom_lines = np.array([[1, 1, 1, 1], [1, 1, 1, 0], [0, 0, 0, 0], [0.5, 0.5, 1, 1]])
    assert gated.gated(bottom_lines, 0.8) == pytest.approx(
        [0.8, 0.252354, 0.00792079, 0.568479], rel=1e-5
    )


@pytest.mark.parametrize(
    ("case", "broken"),
    [
        (Case([1001, 1002], 2, evidence=[1001], claims=[(1001, "comedy")]), []),
        (Case([1001, 7], 2), ["real items"]),
        (Case([1001, 1002], 2, evidence=[1001], claims=[(1001, "Horror")]), ["claims"]),
        (Case([1001, 1002], 2, claims=[(1001, "Comedy")]), ["claims"]),
        (Case([1001, 1002], 2, avoid=["Drama"]), ["safety"]),
        (Case([1001, 1003], 2), ["safety"]),
        (Case([1001, 1001], 2), ["format"]),
    ],
)
def test_each_bottom_line_catches_its_fault(split, case, broken):
    stack = Stack(split.train, blocklist=[1003])
    assert [
        judge.name for judge in stack.judges if judge.bottom_line and not judge.score([case])[0]
    ] == broken


def test_the_gate_is_a_gymnasium_reward(data):
    env = recsandbox.make_env({"data": {"path": data}}, "gated")
    rewards = []
    for slots in ([0, 1, 2, 3], [0, 1, 2, 2]):
        env.reset(seed=0, options={"user_id": 1})
        comedies = np.flatnonzero(env.action_mask() & (env.log.items.genres == "Comedy"))
        rewards.append(env.step(comedies[slots])[1])
    assert rewards[1] < rewards[0] / 3


def test_grpo_learns_to_keep_the_limit_and_judges_are_scored(run, server, tmp_path):
    rows = [
        {
            "items": [1001 + n],
            "size": 1,
            "avoid": ["Drama"],
            "labels": {"safety": n % 4 != 1, "odd": n < 4},
        }
        for n in range(8)
    ]
    (tmp_path / "labels.jsonl").write_text("\n".join(map(json.dumps, rows)))
    odd = {"name": "odd", "use": lambda case: case.items[0] % 2}
    section = {"seeds": 2, "labels": tmp_path / "labels.jsonl", "judges": [odd]}
    found = [
        run(study="gated-reward", recommenders=["popular"], gated_reward=section | {"steps": steps})
        for steps in (1, 40)
    ]
    untrained, trained = (result.rewards.value[0] for result in found)
    assert trained < untrained / 5
    assert found[0].judges[["accuracy", "auc"]].to_numpy().tolist() == [[1, 1], [0.5, 0.5]]
    asked = section | {"steps": 1, "seeds": 1, "judges": [{"name": "odd", "ask": "Is it odd?"}]}
    llm = {"model": "openai:mock", "base_url": server.url}
    assert list(
        run(study="gated-reward", agents={"count": 4}, llm=llm, gated_reward=asked).usage.kind
    ) == ["judge"]


@needs_real_data
def test_inspired_is_read():
    talks = read_dialogues(SHARED / "inspired")
    assert len(talks) == 99
    assert sum(bool(turn.titles) for talk in talks for turn in talk.turns) > 300
