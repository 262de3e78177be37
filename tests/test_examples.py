import re
import runpy

import recsandbox
from tests.worlds import ROOT, value

EXAMPLES = ROOT / "examples"


def printed_by(name, capsys):
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")
    return capsys.readouterr().out


def test_the_plug_ins_pass_the_check_and_run(data, tmp_path):
    for target in ("plugin.py:MostRecent", "two_towers.py:TwoTowers"):
        recsandbox.check(f"{EXAMPLES}/{target}", data)
    result = recsandbox.run(EXAMPLES / "plugin.yaml", tmp_path)
    assert value(result, "p_view", "towers").low > value(result, "p_view", "recent").high


def test_the_bandit_beats_random(capsys):
    bandit, random = map(float, re.findall(r"\d\.\d+", printed_by("bandit.py", capsys)))
    assert bandit > 1.25 * random


def test_a_brain_and_a_study_of_ones_own(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "Agents stay longest with popular on pages of 4." in printed_by("own_brain.py", capsys)
