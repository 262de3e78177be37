import base64

import pytest
import yaml
from typer.testing import CliRunner

import recsandbox
from recsandbox.cli import app
from recsandbox.experiments.config.identity import described
from recsandbox.experiments.config.loading import read_config
from recsandbox.experiments.results.interview import interview
from recsandbox.support.secrets import Secret, Url
from recsandbox.support.storage import cache_folder

SECRET = "Planted7Secret"
PLUGIN = """
class Model:
    def __init__(self, fail=False, **given):
        assert "Planted7" + "Secret" in str(given) and "hidden" not in str(given)
        if fail:
            raise ValueError(f"cannot reach {given}")

    def score(self, user_ids):
        return [range(160)] * len(user_ids)
"""


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("http://127.0.0.1:8000/v1", "http://127.0.0.1:8000/v1"),
        ("https://me:pw@host/v1", "https://(hidden)@host/v1"),
        ("https://host/abc/v1", "https://host/(hidden)"),
        ("https://host?token=abc", "https://host/(hidden)"),
        ("https://me:p/w@host/v1", "(hidden)"),
        ("me:pw@host/v1", "(hidden)"),
    ],
)
def test_an_address_prints_without_what_may_be_secret(url, shown):
    assert f"{Url(url)} {[Url(url)]} {Secret(url)}" == f"{shown} [{shown}] (hidden)"


def test_a_short_password_is_hidden_by_its_name():
    entry = {"use": "als", "passphrase": "open sesame", "db_pass": "sesame"}
    assert "sesame" not in str(described(read_config({"recommenders": [entry]})))


def test_plain_arguments_are_still_described():
    plain = {"metric": "cosine", "device": "cuda:0", "weights": "models/best.pt", "depth": 3}
    config = read_config({"recommenders": [{"use": "als"} | plain]})
    assert described(config)["recommenders"][0].items() >= plain.items()


@pytest.fixture
def everywhere(server, data, tmp_path, monkeypatch):
    """A config with the secret in every place that takes one."""
    monkeypatch.setenv("OPENAI_API_KEY", f"sk-{SECRET}")
    (tmp_path.parent / "secretive.py").write_text(PLUGIN)
    login = server.root.replace("//", f"//me:{SECRET}@")
    options = {
        "default_headers": {"X-Team": SECRET},
        "default_query": {"code": SECRET},
        "extra_body": {"user": {"id": SECRET}},
    }
    arguments = {
        "api_key": SECRET,
        "endpoint": f"host/{SECRET}",
        "login": {"name": [SECRET]},
        "api_keys": {SECRET: "admin"},
        "aws_profile": SECRET,
        "dsn": f"db://me:{SECRET}@host",
    }
    return {
        "data": {"path": str(data)},
        "agents": {"brain": "llm", "count": 2},
        "session": {"max_pages": 1},
        "recommenders": [
            {"name": "mine", "use": f"{tmp_path.parent}/secretive.py:Model"} | arguments
        ],
        "llm": {
            "model": "openai:mock",
            "base_url": [f"{login}/v1", f"{server.root}/{SECRET}/v1"],
            "options": options,
        },
        "sweep": {
            "recommenders.mine.api_key": [SECRET, f"{SECRET}2"],
            "llm.options.api_key": [SECRET],
        },
    }


@pytest.fixture(autouse=True)
def _cache_of_this_module(tmp_path_factory, monkeypatch):
    """The other tests' cache is large, and would be searched too."""
    monkeypatch.setenv("RECSANDBOX_CACHE", str(tmp_path_factory.getbasetemp() / "secrets"))


def assert_no_leak(folder, *texts):
    files = [file for root in (folder, cache_folder()) for file in root.rglob("*")]
    everything = [
        *texts,
        *map(str, files),
        *(file.read_bytes().decode("latin-1") for file in files if file.is_file()),
    ]
    for spelling in (SECRET, base64.b64encode(f"me:{SECRET}".encode()).decode()):
        assert not [text[:300] for text in everything if spelling.lower() in text.lower()]


def test_a_secret_in_every_place_reaches_no_file_name_or_output(
    everywhere, server, tmp_path, capfd
):
    (config := tmp_path.parent / "secretive.yaml").write_text(yaml.safe_dump(everywhere))
    printed = [
        CliRunner().invoke(app, [*words, str(config)], catch_exceptions=False).output
        for words in (["run", "--out", str(tmp_path)], ["estimate"])
    ]
    result = recsandbox.open_run(tmp_path)
    assert result.sessions.condition.nunique() == 4
    assert server.headers[0]["x-team"] == SECRET
    assert_no_leak(
        tmp_path,
        *printed,
        *capfd.readouterr(),
        repr(read_config(config)),
        *result.sessions.condition,
    )
    with pytest.raises(recsandbox.RecsandboxError, match="--set llm.base_url"):
        interview(result, str(result.sessions.user_id[0]), "Why?", None, [])


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"recommenders.mine.fail": True, "agents.brain": "fitted"},
        {"llm.base_url": f"me:{SECRET}@localhost/v1"},
        {"llm.options": SECRET},
        {"llm": [{"options": {"api_key": SECRET}}]},
        {"recommenders": [{"use": "http", "url": f"localhost/{SECRET}"}], "sweep": {}},
        {
            "recommenders": [{"use": "http", "url": f"http://127.0.0.1:9/{SECRET}?key={SECRET}"}],
            "sweep": {},
        },
    ],
)
def test_no_error_quotes_a_secret(everywhere, server, tmp_path, capfd, change):
    server.fault = lambda _: 400  # which echoes the path and every header
    with pytest.raises(recsandbox.RecsandboxError) as raised:
        recsandbox.run(everywhere, tmp_path, change)
    assert_no_leak(tmp_path, str(raised.value), *capfd.readouterr())
