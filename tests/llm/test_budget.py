"""The caps hold, whatever the server says that it used."""

import json
import sqlite3

import pytest
from langchain_openai import ChatOpenAI

from recsandbox.experiments.config.loading import read_config
from recsandbox.experiments.llm_cost import estimate
from recsandbox.llm.budget import Budget
from recsandbox.llm.settings import Prices
from recsandbox.support.errors import ConfigError, LLMError

CAP = {"max_tokens": 10_000}


@pytest.mark.parametrize(
    "usage",
    [
        lambda *_: (0, 0),
        lambda *_: None,
        lambda read, written: (read // 10, written // 10),
        lambda read, _: (read, 0),
    ],
    ids=["zero", "none", "a tenth", "no output"],
)
def test_usage_that_is_missing_or_too_low_is_not_believed(run_llm, server, usage):
    server.usage = usage
    with pytest.raises(LLMError, match="llm.max_tokens"):
        run_llm(CAP)
    assert 0 < server.tokens <= 10_000


@pytest.mark.parametrize("way", ["options", "an object", "an object with a limit", "an older name"])
def test_a_long_reply_is_limited_or_booked(run_llm, server, way):
    server.reasoning, server.delay = 3000, 0.05
    model = {"model": "mock", "base_url": server.url, "api_key": "none"}
    llm = {
        "options": {"options": {"max_tokens": 4000}},
        "an object": {"model": ChatOpenAI(**model)},
        "an object with a limit": {"model": ChatOpenAI(**model, max_tokens=4000)},
        "an older name": {},
    }[way]
    if way == "an older name":
        server.reads_limits = ("max_tokens",)
    with pytest.raises(LLMError, match="llm.max_tokens|llm.reply_tokens"):
        run_llm(CAP | llm)
    assert 0 < server.tokens <= 10_000


def test_a_server_that_ignores_every_limit_stops_the_run_at_its_first_overrun(
    run_llm, server, tmp_path
):
    server.reasoning, server.reads_limits = 3000, ()
    with pytest.raises(LLMError, match="wrote 3,0.. tokens under a limit of 600.*llm.reply_tokens"):
        run_llm(out=tmp_path / "out")
    assert len(server.requests) == 1
    usage = run_llm({"reply_tokens": 4000}, out=tmp_path / "out").usage
    assert len(set(server.prompts)) == len(server.prompts) == usage.calls.sum()


def test_a_model_object_makes_no_retries_of_its_own(run_llm, server):
    server.fault = lambda _: 500
    with pytest.raises(LLMError, match="keeps failing"):
        run_llm({"model": ChatOpenAI(model="mock", base_url=server.url, api_key="none")})
    assert len(server.requests) == 5


def two_models(server, **caps):
    return [
        {
            "model": f"openai:{name}",
            "base_url": server.url,
            "prices": {"input": price, "output": price},
        }
        | caps
        for name, price in (("cheap", 1), ("dear", 100))
    ]


def test_a_sweep_prices_each_model_at_its_own_rates(run_llm, server):
    def spent():
        return (
            sum(
                (len(prompt) + len(json.dumps(schema))) // 4 * price + len(text) // 4 * price
                for request, (prompt, schema, text) in zip(
                    server.requests, server.replies, strict=True
                )
                if (price := 100 if request["model"] == "dear" else 1)
            )
            / 1e6
        )

    with pytest.raises(LLMError, match="llm.max_cost"):
        run_llm(agents={"count": 3}, sweep={"llm": two_models(server, max_cost=0.5, concurrency=1)})
    assert 0.1 < spent() <= 0.5
    before = spent()
    result = run_llm(agents={"count": 3}, sweep={"llm": two_models(server, concurrency=1)})
    assert result.usage.cost.sum() == pytest.approx(spent() - before)


def test_a_cap_on_cost_in_one_cell_needs_prices_in_all(run_llm, server):
    capped, _ = two_models(server, max_cost=1)
    with pytest.raises(ConfigError, match="max_cost needs prices"):
        run_llm(sweep={"llm": [capped, {"model": "openai:other", "base_url": server.url}]})


@pytest.mark.parametrize("counts", [[150, 10], [10, 150]])
def test_an_estimate_scales_each_cell_by_its_own_agents(server, data, counts):
    config = {
        "data": {"path": data},
        "agents": {"brain": "llm", "count": counts},
        "recommenders": ["popular"],
        "llm": {"model": "openai:mock", "base_url": server.url},
    }
    assert estimate(read_config(config)).calls[1] == 150 + 160 * (5 + 1)


def test_a_ledger_of_format_1_keeps_its_calls(tmp_path):
    with sqlite3.connect(tmp_path / "ledger") as link:
        link.execute("CREATE TABLE calls (kind TEXT, input INT, output INT, confirmed INT)")
        link.execute("INSERT INTO calls VALUES ('page', 1000, 500, 1)")
    (row,) = Budget(tmp_path / "ledger", Prices(input=2, output=4)).usage()
    assert (row["input_tokens"], row["cost"]) == (1000, pytest.approx(0.004))


def test_a_cap_beside_swept_sections_holds_for_all_of_them(run_llm, server):
    with pytest.raises(LLMError, match=r"llm.max_tokens \(10,000\)"):
        run_llm(CAP, sweep={"llm": two_models(server)})
    assert server.tokens <= 10_000


def test_a_cap_in_swept_sections_can_be_raised_and_a_key_replaced_with_nothing_paid_twice(
    run_llm, server, tmp_path
):
    def attempt(cap, key):
        options = {"default_headers": {"Authorization": f"Bearer {key}"}}
        return run_llm(
            agents={"count": 3},
            sweep={"llm": two_models(server, max_cost=cap, options=options)},
            out=tmp_path / "out",
        )

    with pytest.raises(LLMError, match="llm.max_cost"):
        attempt(0.5, "first")
    attempt(5, "second")
    asked = [
        (request["model"], prompt)
        for request, prompt in zip(server.requests, server.prompts, strict=True)
    ]
    assert len(set(asked)) == len(asked)
