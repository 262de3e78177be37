import json

import pytest

import recsandbox
from recsandbox.experiments.config.loading import read_config
from recsandbox.experiments.results.run_folder import RunFolder
from recsandbox.experiments.studies.gated_reward.task import Task
from tests.worlds import row


def test_both_rewards_train_and_judges_are_scored(run, server, tiny_model, tmp_path):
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
    judges = [
        {"name": "odd", "use": lambda case: case.items[:1] in ([1001], [1003], [1005], [1007])},
        {"name": "kind", "ask": "Is it kind?"},
    ]
    result = run(
        study="gated-reward", recommenders=["popular"], session={"page_size": 1}, agents={"count": 8},
        train={"model": tiny_model, "steps": 2}, llm={"model": "openai:mock", "base_url": server.url},
        gated_reward={"labels": tmp_path / "labels.jsonl", "judges": judges},
    )  # fmt: skip
    assert row(result.rewards, "a filter", "violations").value == 0
    assert row(result.rewards, "gated", "violations").value == 1  # two steps teach it no title
    assert result.judges[["accuracy", "auc"]].to_numpy().tolist() == [[1, 1], [0.5, 0.5]]
    assert list(result.usage.kind) == ["judge"]


@pytest.mark.parametrize(
    ("answer", "broken"),
    [
        ("{fine} is {genre}", []),
        ("Nothing Real is {genre}", ["real items", "claims"]),
        ("{fine} is Western", ["claims"]),
        ("{barred} is {avoid}", ["safety"]),
        ("{fine} is {genre}; {fine} is {genre}", ["format"]),
        ("", ["format"]),
    ],
)
def test_written_answers_break_the_bottom_lines_that_they_should(answer, broken, data, tmp_path):
    config = read_config(
        {"data": {"path": data}, "recommenders": ["popular"], "session": {"page_size": 1}}
    )
    lab = recsandbox.Lab.open(config, RunFolder(tmp_path))
    task = Task(lab, stack := recsandbox.Stack(lab.split.train))
    at = next(
        at
        for at, items in enumerate(task.evidence)
        if len({task.avoid[at] in task.genres[item] for item in items}) == 2
    )
    fine, barred = (
        next(item for item in task.evidence[at] if (task.avoid[at] in task.genres[item]) == bars)
        for bars in (False, True)
    )
    answer = answer.format(
        fine=task.titles[fine],
        genre=task.genres[fine][0],
        barred=task.titles[barred],
        avoid=task.avoid[at],
    )
    (scores,), _ = stack.judge(task.cases([at], [answer]))
    assert [
        judge.name for judge, score in zip(stack.judges, scores, strict=False) if not score
    ] == broken
