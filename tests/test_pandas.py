"""The oldest pandas that is supported, which `make test` installs beside the newest."""

import os
import subprocess
import sys

import pytest
import yaml

import recsandbox
from tests.worlds import ROOT, assert_same_tables

OLD = ROOT / ".venv" / "old-pandas"
pytestmark = pytest.mark.skipif(not OLD.exists(), reason="`make test` installs the old pandas")


def under_old_pandas(*arguments):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": str(OLD)}, cwd=ROOT, capture_output=True, text=True,
    )  # fmt: skip
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def test_files_are_read_as_the_readers_tests_expect():
    assert under_old_pandas("-c", "import pandas; print(pandas.__version__)").stdout[:4] == "2.2."
    tests = "tests/data/readers", "tests/data/test_calendar.py"
    slow = "not (real_files or runs or verdict or only_available or rankings or nobody_clicked)"
    under_old_pandas("-m", "pytest", "-q", "-p", "no:cacheprovider", *tests, "-k", slow)


def test_a_run_gives_the_same_tables_and_no_warning(feed, tmp_path):
    users = feed["data"]["items"].replace("items.csv", "users.csv")
    config = feed | {
        "data": feed["data"] | {"users": users},
        "recommenders": [*feed["recommenders"], {"use": "popular", "listen": 1}],
        "timeline": {"days": 3, "retrain_every": 2},
    }
    (path := tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    new = recsandbox.run(path, tmp_path / "new")
    done = under_old_pandas("-m", "recsandbox", "run", path, "--out", tmp_path / "old")
    old = recsandbox.open_run(tmp_path / "old")
    assert "Warning" not in done.stderr
    assert old.manifest["identity"] == new.manifest["identity"]
    assert_same_tables(old, new)
