import pandas as pd

from recsandbox.experiments.results.export import export
from tests.worlds import value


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
