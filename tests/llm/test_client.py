"""Through the real LangChain client, against a server that injects each fault."""

import asyncio
import random
import shutil
import signal
import subprocess
import threading
import time
from collections import Counter

import pytest
import yaml

import recsandbox
from recsandbox.llm.client import Client
from recsandbox.llm.request import FreeAnswer, Question
from recsandbox.llm.settings import LLMSettings
from recsandbox.support.errors import ConfigError, LLMError
from recsandbox.support.storage import cache_folder
from tests.worlds import COMMAND, ROOT, assert_same_tables, forget_replies, value, world

KEY = "sk-not-a-real-key-0123456789"


def test_concurrency_is_bounded_parallel_and_changes_nothing(run_llm, server):
    serial = run_llm({"concurrency": 1})
    assert server.most_in_flight == 1
    forget_replies()
    server.delay = 0.1
    assert_same_tables(serial, run_llm({"concurrency": 8}))
    assert server.most_in_flight == 8


def test_it_works_inside_a_running_event_loop(run_llm):
    async def notebook_cell():
        return run_llm({"method": "function_calling"})

    assert len(asyncio.run(notebook_cell()).sessions) == 12


def test_transient_faults_change_nothing(run_llm, server):
    clean, rng = run_llm(), random.Random(0)
    forget_replies()
    server.fault = lambda _: (
        rng.choice([500, 503, 429, "drop", "hang"]) if rng.random() < 0.2 else None
    )
    assert_same_tables(clean, run_llm({"timeout": 1}))


def test_retry_after_is_obeyed(run_llm, server):
    arrivals = []
    server.fault = lambda _: (
        arrivals.append(time.monotonic()) or (429 if len(arrivals) == 1 else None)
    )
    run_llm(agents={"count": 1})
    assert arrivals[1] - arrivals[0] >= 1


@pytest.mark.parametrize(
    ("status", "advice"), [(401, "key was refused"), (404, "model was not found")]
)
def test_a_hopeless_fault_costs_one_call_and_leaks_no_key(
    run_llm, server, monkeypatch, tmp_path, capfd, status, advice
):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.fault = lambda _: status
    with pytest.raises(LLMError, match=advice) as raised:
        run_llm(out=tmp_path / "out")
    assert len(server.requests) == 1
    server.fault = lambda _: None
    run_llm(out=tmp_path / "out")
    files = [
        file
        for folder in (tmp_path, cache_folder())
        for file in folder.rglob("*")
        if file.is_file()
    ]
    assert not any(KEY.encode() in file.read_bytes() for file in files)
    assert KEY not in str(raised.value) + "".join(capfd.readouterr())


def test_a_finished_run_replays_with_no_server_but_a_new_one_stops(run_llm, server):
    server.fault = lambda prompt: (
        "garbage" if "Page 2." in prompt and len(prompt) % 5 == 0 else None
    )
    first = run_llm({"max_failure_share": 0.5}, {"count": 30})
    assert "failed" in set(first.sessions.ended)
    server.stop()
    assert_same_tables(first, run_llm({"max_failure_share": 0.5}, {"count": 30}))
    with pytest.raises(LLMError, match="model.s server"):
        run_llm(seed=1)


@pytest.mark.parametrize("fault", ["garbage", "invalid", "cut", "refuse"])
def test_a_bad_reply_is_retried_and_then_its_session_counts_for_nothing(run_llm, server, fault):
    victims = []

    def spoil_one_second_page(prompt):
        if "Page 2." in prompt and not victims:
            victims.append(prompt)
        return fault if prompt in victims else None

    server.fault = spoil_one_second_page
    result = run_llm(agents={"count": 21})
    assert server.prompts.count(victims[0]) == 3
    failed = result.sessions.query("ended == 'failed'")
    assert (len(failed), failed.pages.item(), failed.satisfaction.isna().item()) == (1, 1, True)
    others = result.sessions.query("ended != 'failed'")
    assert value(result, "n_exit", "popular").value == pytest.approx(others.pages.mean())


@pytest.mark.parametrize(("agents", "spoiled"), [(160, ""), (2, ""), (160, "Page 1.")])
def test_garbage_gives_no_verdict_and_a_mended_server_resumes(
    run_llm, server, tmp_path, agents, spoiled
):
    server.fault = lambda prompt: "garbage" if spoiled in prompt else None
    config = {"agents": {"count": agents}, "session": {"max_pages": 1}, "out": tmp_path / "out"}
    with pytest.raises(LLMError, match="no verdict"):
        run_llm(**config)
    assert sum(spoiled in prompt for prompt in server.prompts) < 200
    assert not (tmp_path / "out" / "metrics.csv").exists()
    server.fault = lambda _: None
    assert "failed" not in set(run_llm(**config).sessions.ended)


@pytest.mark.parametrize(
    "cap", [{"max_tokens": 15_000}, {"max_cost": 0.015, "prices": {"input": 1, "output": 1}}]
)
def test_caps_are_hard_across_resumes_and_nothing_is_paid_twice(run_llm, server, tmp_path, cap):
    server.delay = 0.02
    for _ in range(2):
        with pytest.raises(LLMError, match=f"llm.{next(iter(cap))}"):
            run_llm(cap, out=tmp_path / "out")
        assert 10_000 < server.tokens <= 15_000
    usage = run_llm(out=tmp_path / "out").usage
    assert len(set(server.prompts)) == len(server.prompts) == usage.calls.sum()
    assert usage.input_tokens.sum() + usage.output_tokens.sum() == server.tokens


def test_a_reply_that_trickles_in_meets_the_timeout(run_llm, server):
    arrivals = []
    server.fault = lambda _: (
        arrivals.append(time.monotonic()) or ("trickle" if len(arrivals) == 1 else None)
    )
    assert run_llm({"timeout": 0.5}, {"count": 1}).usage.unconfirmed_calls.sum() == 1
    assert arrivals[1] - arrivals[0] < 2


def test_ctrl_c_does_not_wait_for_calls_in_flight(server):
    client = Client(LLMSettings(model="openai:mock", base_url=server.url))
    questions = [Question("question", "Why?", str(number), FreeAnswer) for number in range(9)]
    client.ask(questions[:1])
    server.delay, started = 5, time.monotonic()
    threading.Timer(
        0.3, signal.pthread_kill, (threading.main_thread().ident, signal.SIGINT)
    ).start()
    with pytest.raises(KeyboardInterrupt):
        client.ask(questions)
    assert time.monotonic() - started < 2.5


def test_replies_that_the_first_release_stored_are_used(run_llm, server):
    shutil.copy(
        ROOT / "tests" / "fixtures" / "replies-v1.sqlite", cache_folder() / "replies.sqlite"
    )
    ratings, items = world()
    halves = ratings.assign(rating=ratings.rating - 0.5 * (ratings.item_id % 2))
    # Nothing listens there, so every reply must come from the file.
    llm = {
        "base_url": "http://127.0.0.1:9/v1",
        "options": {"seed": 1, "default_headers": {"X-Team": "search"}},
    }
    result = run_llm(
        llm,
        {"count": 2, "knows": "train"},
        data={"path": halves, "items": items},
        session={"early_exit": False},
    )
    assert (len(result.pages), len(result.usage)) == (10, 0)


def test_a_kill_repeats_only_the_calls_in_flight(run_llm, server, data, tmp_path):
    config = {
        "data": {"path": str(data)},
        "recommenders": ["popular"],
        "agents": {"brain": "llm", "count": 12},
        "llm": {"model": "openai:mock", "base_url": server.url, "concurrency": 4},
    }
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    server.delay = 0.02
    process = subprocess.Popen(
        [*COMMAND, "run", tmp_path / "config.yaml", "--out", tmp_path / "out"]
    )
    while len(server.requests) < 30:
        assert process.poll() is None
        time.sleep(0.005)
    process.kill()
    process.wait()
    resumed = recsandbox.run(tmp_path / "config.yaml", tmp_path / "out")
    assert sum(count - 1 for count in Counter(server.prompts).values()) <= 4
    forget_replies()
    assert_same_tables(resumed, run_llm())


@pytest.mark.parametrize(
    ("llm", "message"),
    [
        ({"model": None}, "llm.model is missing"),
        ({"model": "groq:any"}, "pip install langchain-groq"),
        ({"model": "nonsense"}, "Write provider:name"),
        ({"base_url": None}, "needs a key"),
    ],
)
def test_a_model_that_cannot_be_made_says_why(run_llm, llm, message):
    with pytest.raises(ConfigError, match=message):
        run_llm(llm)
