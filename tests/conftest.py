import gc
import itertools
import json
import os
import shutil
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import settings

import recsandbox
from recsandbox.experiments.report import charts, explorer
from tests.chat_server import ChatServer
from tests.worlds import GENRES, forget_replies, split_of, world

gc.set_threshold(200_000)  # as the command does
os.environ["HF_HUB_OFFLINE"] = "1"  # which is read when the hub's client is imported
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["RECSANDBOX_CACHE"] = str(cache := tmp_path_factory.mktemp("cache"))
    if "PYTEST_XDIST_WORKER" in os.environ:  # the workers share fitted models, but not replies
        (models := tmp_path_factory.getbasetemp().parent / "models").mkdir(exist_ok=True)
        (cache / "models").symlink_to(models)
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith(
            ("OPENAI_", "AZURE_", "GOOGLE_", "GEMINI_", "ANTHROPIC_", "OLLAMA_", "LANGSMITH_")
        ):
            del os.environ[name]


@pytest.fixture(scope="session", autouse=True)
def whole_reports():
    """Charts and the explorer are most of a small run's time, so they are made only in this context."""
    render, users = charts.render, explorer.MOST_USERS

    @contextmanager
    def whole():
        with patch.object(charts, "render", render), patch.object(explorer, "MOST_USERS", users):
            yield

    with (
        patch.object(charts, "render", lambda *_: ("", b"")),
        patch.object(explorer, "MOST_USERS", 2),
    ):
        yield whole


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """A folder with ratings.csv and items.csv."""
    folder = tmp_path_factory.mktemp("world")
    ratings, items = world()
    ratings.to_csv(folder / "ratings.csv", index=False)
    items.to_csv(folder / "items.csv", index=False)
    return folder


@pytest.fixture(scope="session")
def split(data):
    return split_of(data)


@pytest.fixture(scope="session")
def planted():
    return recsandbox.World(users=600, items=120, sessions=6)


@pytest.fixture(scope="session")
def feed(planted, tmp_path_factory):
    """A config for that generated world's impression log, with its two rankers."""
    folder = tmp_path_factory.mktemp("feed")
    planted.save(folder)
    return {
        "data": {"path": str(folder / "impressions.csv"), "items": str(folder / "items.csv")},
        "recommenders": [
            {"name": name, "use": "rankings", "path": str(folder / f"{name}.csv")}
            for name in ("production", "candidate")
        ],
    }


@pytest.fixture(scope="session")
def feed_result(feed, tmp_path_factory):
    return recsandbox.run(feed, tmp_path_factory.mktemp("feed run"))


@pytest.fixture
def run(data, tmp_path):
    """Run a config on that data, each time in a new folder. Keywords replace whole sections."""
    numbers = itertools.count()

    def run(out=None, **sections):
        config = {"data": {"path": str(data)}, "recommenders": ["popular", "als"]} | sections
        return recsandbox.run(config, out or tmp_path / f"run{next(numbers)}")

    return run


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium") or shutil.which("google-chrome")
    if not path:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=path, args=offline)


@pytest.fixture
def open_report(browser, whole_reports):
    """Open a report. The test fails on a console error, a request or a sideways scroll."""
    problems, pages = [], []

    def open_report(path, width=1200, link="", **options):
        page = browser.new_page(viewport={"width": width, "height": 900}, **options)
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("dialog", problems.append)
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or problems.append(r.url))
        page.goto(path.resolve().as_uri() + link)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        pages.append(page)
        return page

    with whole_reports():
        yield open_report
    for page in pages:
        page.close()
    assert problems == []


@pytest.fixture
def server():
    """A chat server, with no reply of it in the cache yet."""
    forget_replies()
    server = ChatServer()
    yield server
    server.stop()


@pytest.fixture
def run_llm(run, server):
    """As `run`, with a few LLM agents. `llm` and `agents` add to those sections."""

    def run_llm(llm=None, agents=None, **sections):
        llm = {"model": "openai:mock", "base_url": server.url} | (llm or {})
        agents = {"brain": "llm", "count": 12} | (agents or {})
        return run(**{"llm": llm, "agents": agents, "recommenders": ["popular"]} | sections)

    return run_llm


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """The folder of an untrained two-layer Llama, whose tokenizer knows the test data's words."""
    import torch
    from tokenizers import ByteLevelBPETokenizer
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    folder, words = tmp_path_factory.mktemp("tiny"), ByteLevelBPETokenizer()
    text = " ".join(
        [
            *GENRES,
            "yes no Film User likes rates Chose New Chosen popularity rated is Turn (leaves) I want",
        ]
    )
    words.train_from_iterator(
        [f" {text} {text}"], 500, special_tokens=["<end>"], show_progress=False
    )
    PreTrainedTokenizerFast(tokenizer_object=words._tokenizer, eos_token="<end>").save_pretrained(
        folder
    )
    shape = {
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
    }
    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=words.get_vocab_size(),
        eos_token_id=0,
        bos_token_id=None,
        **shape,
    )
    network = LlamaForCausalLM(config)
    network.lm_head.weight.data *= 10  # an adapter cannot change it, and must be able to sway it
    network.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def dialogues(tmp_path_factory):
    """In ReDial's form. Each seeker names a genre, and is offered one of its three newest films."""
    rng, rows = np.random.default_rng(0), []
    for number in range(200):
        genre = rng.integers(4)
        liked, offered = (str(4 * rng.integers(*span) + genre) for span in ((1, 20), (37, 40)))
        texts = [f"I want {GENRES[genre].lower()}, like @{liked}", f"Try @{offered}", "Thanks!"]
        rows.append({
            "conversationId": number, "initiatorWorkerId": number % 40, "respondentWorkerId": 99,
            "movieMentions": {key: f"Film {key}  ({1960 + int(key) % 50})" for key in (liked, offered)},
            "messages": [{"text": t, "senderWorkerId": 99 if "Try" in t else number % 40} for t in texts],
        })  # fmt: skip
    path = tmp_path_factory.mktemp("dialogues") / "test_data.jsonl"
    path.write_text("\n".join(map(json.dumps, rows)))
    return path
