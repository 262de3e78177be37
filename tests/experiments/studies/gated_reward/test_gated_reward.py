import json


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
