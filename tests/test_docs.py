"""Every command and example in the docs is run, on small data and against the stand-in server."""

import re
import runpy
import shlex
import shutil
import tomllib
import zipfile

import pytest
from typer.testing import CliRunner

from recsandbox.cli import app
from tests.worlds import ROOT, world

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
QUICKER = {
    "reproduce --data": "--set training_seeds=1 --set filter-bubble.rounds=2 --set recommenders=[als]",
    "audit": "--set audit.panel=false",
    "demo": "--set recommenders=[popular,als]",
}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_runs_and_its_links_lead_somewhere(
    page, data, dialogues, server, tiny_model, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(data, tmp_path, dirs_exist_ok=True)
    shutil.copytree(dialogues.parent, "redial")
    ratings, items = world(rows_each=70)
    with zipfile.ZipFile("ml-1m.zip", "w") as archive:
        archive.writestr("ratings.csv", ratings.to_csv(index=False))
        archive.writestr("items.csv", items.to_csv(index=False))
    text = page.read_text().replace("http://127.0.0.1:8000/v1", server.url)
    text = text.replace(
        "{model: HuggingFaceTB/SmolLM2-135M-Instruct",
        f"{{steps: 1, questions: 30, model: {tiny_model}",
    )
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), f"{target}#{anchor}"
    names = {"__name__": "__main__"}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if file := re.match(r"# (\S+\.(py|yaml))\n", code):
            (tmp_path / file[1]).write_text(code)
        elif language == "python":
            exec(code, names)
        else:
            assert language == "bash"
            for line in code.splitlines():
                run_line(line)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def run_line(line):
    program, *words = shlex.split(line, comments=True)
    if program == "make":
        assert f"\n{words[0]}:" in (ROOT / "Makefile").read_text()
        return
    if program in ("pip", "uv"):
        project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
        extras = re.findall(r"\w+", "".join(re.findall(r"\[(.*)]", line)))
        assert "install" in words
        assert set(extras) <= set(project["optional-dependencies"])
        return
    assert program == "recsandbox"
    extra = next((more for start, more in QUICKER.items() if " ".join(words).startswith(start)), "")
    if "conversation" in words:
        extra = "--set data.path=ml-1m.zip --set conversation.most_turns=20"
    ran = CliRunner().invoke(app, words + extra.split(), catch_exceptions=False)
    assert ran.exit_code == 3 * ("# exits with 3" in line)


@pytest.mark.parametrize("name", ["config", "api"])
def test_a_reference_is_up_to_date(name):
    script = runpy.run_path(str(ROOT / "scripts" / f"{name}_reference.py"))
    assert script["PAGE"].read_text() == script["render"]()
