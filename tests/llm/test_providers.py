"""Each provider's real client, against a stand-in that is as strict as the provider."""

import time

import numpy as np
import pytest

from recsandbox.llm.client import Client
from recsandbox.llm.request import Question
from recsandbox.llm.schemas import chances_of, yes_or_no_reply
from recsandbox.llm.settings import LLMSettings
from recsandbox.support.errors import ConfigError, LLMError
from tests.worlds import world

AZURE = {"model": "azure_openai:gpt-4o", "options": {"api_version": "2024-10-21"}}
PROVIDERS = {
    "openai": {"model": "openai:gpt-4o-mini"},
    "azure": AZURE,
    "gemini": {"model": "google_genai:gemini-2.5-flash"},
    "anthropic": {"model": "anthropic:claude-sonnet-4-5"},
    "ollama": {"model": "ollama:llama3.1"},
}


@pytest.fixture
def llm_of(server, monkeypatch):
    for name in ("OPENAI", "AZURE_OPENAI", "GOOGLE", "ANTHROPIC"):
        monkeypatch.setenv(f"{name}_API_KEY", f"key-of-{name}")
    return lambda provider: (
        PROVIDERS[provider] | {"base_url": server.url if provider == "openai" else server.root}
    )


def ask(llm):
    client = Client(LLMSettings.parse(llm))
    return client, client.ask(
        [Question("score", "Say yes or no.", "Well?", yes_or_no_reply(2), logprobs=True)]
    )[0]


@pytest.mark.parametrize(
    ("provider", "method"),
    [
        (p, m)
        for p in PROVIDERS
        for m in ("json_schema", "function_calling")
        if (p, m) != ("ollama", "function_calling")
    ],
)
def test_a_run_on_half_stars_works_at_the_first_try(run_llm, server, llm_of, provider, method):
    ratings, items = world()
    halves = ratings.assign(rating=ratings.rating - 0.5 * (ratings.item_id % 2))
    result = run_llm(
        llm_of(provider) | {"method": method}, {"count": 2}, data={"path": halves, "items": items}
    )
    assert "failed" not in set(result.sessions.ended)
    assert set(result.impressions.would_rate) <= set(np.arange(1, 11) / 2)
    usage = result.usage.sum()
    assert (usage.calls, usage.unconfirmed_calls) == (len(server.requests), 0)
    assert usage.input_tokens + usage.output_tokens == server.tokens


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize(
    ("status", "advice"), [(401, "key was refused"), (404, "model was not found")]
)
def test_a_wrong_key_or_model_is_named_after_one_call_that_costs_nothing(
    server, llm_of, provider, status, advice
):
    server.fault = lambda _: status
    client = Client(LLMSettings.parse(llm_of(provider)))
    with pytest.raises(LLMError, match=advice):
        client.ask([Question("score", "Say yes or no.", "Well?", yes_or_no_reply(2))])
    assert (len(server.requests), client.budget.usage()) == (1, [])


def test_geminis_rate_limit_is_waited_out(server, llm_of):
    arrivals = []
    server.fault = lambda _: (
        arrivals.append(time.monotonic()) or (429 if len(arrivals) == 1 else None)
    )
    client, reply = ask(llm_of("gemini"))
    assert len(reply.answers) == 2
    assert arrivals[1] - arrivals[0] >= 1
    assert client.budget.usage()[0]["calls"] == 1


def test_a_model_name_without_its_provider_keeps_strict_mode_and_chances(server):
    _, reply = ask({"model": "gpt-4o-mini", "base_url": server.url})
    assert server.requests[0]["response_format"]["json_schema"]["strict"]
    assert chances_of(reply) == pytest.approx([1 / (1 + np.exp(-1))] * 2)


def test_what_a_reasoning_model_refuses_is_left_out_from_then_on(server, llm_of):
    server.refuses = ("logprobs", "max_tokens")
    client, reply = ask(llm_of("openai"))
    assert set(chances_of(reply)) <= {0, 1}
    client.ask([Question("score", "Again.", "Well?", yes_or_no_reply(2), logprobs=True)])
    assert (len(server.requests), client.budget.usage()[0]["calls"]) == (4, 2)


@pytest.mark.parametrize("provider", ["openai", "gemini", "anthropic", "ollama"])
def test_reasoning_that_uses_up_the_limit_is_named_at_once(server, llm_of, provider):
    server.reasoning = 2000
    with pytest.raises(LLMError, match="Raise llm.reply_tokens to 5000"):
        ask(llm_of(provider))
    assert len(server.requests) == 1
    assert len(ask(llm_of(provider) | {"reply_tokens": 5000})[1].answers) == 2


def test_a_stored_failure_is_not_replayed_under_a_higher_limit(run_llm, server, tmp_path):
    server.fault = lambda prompt: "cut" if "Page 2." in prompt and len(prompt) % 3 == 0 else None
    config = {"out": tmp_path / "out", "agents": {"count": 20}}
    assert "failed" in set(run_llm({"max_failure_share": 0.5}, **config).sessions.ended)
    server.fault = lambda _: None
    assert "failed" not in set(
        run_llm({"max_failure_share": 0.5, "reply_tokens": 900}, **config).sessions.ended
    )


def test_replies_that_are_always_cut_off_name_the_limit(run_llm):
    with pytest.raises(LLMError, match="cut off at 20 tokens. Raise llm.reply_tokens"):
        run_llm({"reply_tokens": 20})


def test_azure_gets_its_own_key_and_is_asked_for_a_version(server, llm_of, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    ask(AZURE | {"base_url": f"{server.root}/openai/deployments/mine"})
    assert server.headers[0]["api-key"] == "key-of-AZURE_OPENAI"
    with pytest.raises(ConfigError, match="needs an API version"):
        ask(llm_of("azure") | {"options": {}})
    monkeypatch.delenv("AZURE_OPENAI_API_KEY")
    with pytest.raises(ConfigError, match="AZURE_OPENAI_API_KEY"):
        ask(llm_of("azure"))


def test_an_option_that_the_model_lacks_is_named(server, llm_of):
    with (
        pytest.raises(LLMError, match="llm.options"),
        pytest.warns(UserWarning, match="temprature"),
    ):
        ask(llm_of("openai") | {"options": {"temprature": 1}})
    assert not server.requests
