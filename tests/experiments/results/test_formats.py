"""Run folders of every released format must open whole."""

import json
import shutil

import pytest

import recsandbox
from recsandbox.experiments.report import html
from recsandbox.experiments.results.export import export
from recsandbox.experiments.results.interview import interview
from recsandbox.experiments.results.run_folder import FORMAT_VERSION
from tests.worlds import ROOT, world

FIXTURES = ROOT / "tests" / "fixtures"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_released_format_opens(version, tmp_path):
    result = recsandbox.open_run(FIXTURES / f"run-v{version}")
    assert len(result.impressions) == result.sessions.shown.sum() > 0
    assert all(len(result[name]) for name in ("metrics", "pages", "items", "scorecard"))
    assert result.verdict in html.render(result.findings)
    assert "out of 10" in interview(result, str(result.sessions.user_id[0]), "Why?", None, [])
    assert (export(result, "csv", None, tmp_path) / "feedback.csv").exists()


def test_a_released_folder_still_belongs_to_its_config(tmp_path):
    shutil.copytree(FIXTURES / "run-v1", tmp_path, dirs_exist_ok=True)
    data = dict(zip(("path", "items"), world(), strict=True))
    recsandbox.run(
        {"data": data, "recommenders": ["popular", "als"], "agents": {"count": 4}}, tmp_path
    )
    assert len(recsandbox.open_run(tmp_path / "earlier" / "1").sessions) == 8


def test_a_newer_format_is_refused(tmp_path):
    shutil.copytree(FIXTURES / "run-v1", tmp_path, dirs_exist_ok=True)
    (tmp_path / "manifest.json").write_text(json.dumps({"format_version": FORMAT_VERSION + 1}))
    with pytest.raises(recsandbox.RecsandboxError, match="Upgrade"):
        recsandbox.open_run(tmp_path)
