"""Damaged, foreign and outsize files get a repair or one clear line, and nothing of the user's is lost."""

import gzip
import os
import shutil
import subprocess
import sys
import time
import zipfile
from xml.etree import ElementTree

import pytest

import recsandbox
from recsandbox import Findings, RecsandboxError, Section, Table
from recsandbox.experiments.report import terminal
from recsandbox.support.storage import cache_folder
from tests.worlds import ROOT, assert_same_tables, split_of


def truncate(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


@pytest.mark.parametrize(
    "pattern",
    [
        "*/*.impressions.arrow",
        "*/*.sessions.arrow",
        "*/top.arrow",
        "*/held-out/*.impressions.arrow",
    ],
)
def test_a_truncated_shard_is_made_again(run, tmp_path, monkeypatch, pattern):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("recsandbox.experiments.results.writer.publish_trials", interrupt)
        with pytest.raises(KeyboardInterrupt):
            run(out=tmp_path / "out")
    truncate(next((tmp_path / "out" / ".parts").glob(pattern)))
    resumed, fresh = run(out=tmp_path / "out"), run()
    assert_same_tables(resumed, fresh)
    assert resumed.comparisons.equals(fresh.comparisons)


@pytest.mark.parametrize("name", ["findings.json", "impressions.parquet"])
def test_a_truncated_result_is_named_and_the_same_command_rebuilds_it(run, name):
    folder = run().folder
    truncate(folder / name)
    with pytest.raises(
        RecsandboxError, match=f"{name} is missing or damaged. Run its config again"
    ):
        len(recsandbox.open_run(folder).impressions)
    assert_same_tables(run(out=folder), run())


def test_a_deleted_report_is_written_again_with_no_browsing(run, capfd):
    result = run()
    written = result.report.read_text()
    result.report.unlink()
    capfd.readouterr()
    assert run(out=result.folder).report.read_text() == written
    assert "Browsing" not in capfd.readouterr().err


def test_a_truncated_store_of_replies_is_named_and_left_alone(run_llm):
    run_llm()
    truncate(file := cache_folder() / "replies.sqlite")
    size = file.stat().st_size
    with pytest.raises(RecsandboxError, match="replies.sqlite is damaged.*paid for again"):
        run_llm()
    assert file.stat().st_size == size


@pytest.mark.parametrize(
    "text",
    ['{"format_version": 1}', '{"format_version": "2.0"}', "[1]", '{"name": "my app"}', '{"form'],
)
def test_a_foreign_manifest_is_named_and_kept(run, tmp_path, text):
    (tmp_path / "manifest.json").write_text(text)
    for attempt in (lambda: run(out=tmp_path), lambda: recsandbox.open_run(tmp_path)):
        with pytest.raises(RecsandboxError, match="not a run folder"):
            attempt()
    assert (tmp_path / "manifest.json").read_text() == text


@pytest.mark.parametrize("name", [".env", ".parts/mine.txt", ".thesis.partial.tex", ".lock"])
def test_a_folder_with_only_dotfiles_is_refused(run, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("precious")
    with pytest.raises(RecsandboxError, match="holds other files"):
        run(out=tmp_path)
    assert (tmp_path / name).read_text() == "precious"


def test_tables_whose_names_slug_alike_each_get_a_file(run):
    names = ["a+b", "a-b", "推荐", "結果"]

    class Alike(recsandbox.Study):
        def conduct(self, lab):
            tables = [Table(name=name, columns=["n"], rows=[[at]]) for at, name in enumerate(names)]
            return Findings(title="", verdict="", sections=[Section(title="", tables=tables)])

    files = (run(study=Alike).folder / "latex").glob("*.tex")
    assert sorted(file.stem for file in files) == ["a-b", "a-b-2", "table", "table-2"]


def test_control_characters_reach_no_chart_and_no_terminal(run, open_report, capfd):
    name = "a\x1b[2J\x07\x00b"
    result = run(recommenders=["popular", {"name": name, "use": "als"}])
    terminal.show(result.findings, result.report)
    assert not set("".join(capfd.readouterr())) & set("\x1b\x07\x00")
    assert all(ElementTree.parse(file) for file in result.folder.glob("figures/*.svg"))
    assert "a?[2J??b wins" in open_report(result.report).inner_text("#verdict")
    assert name in set(result.sessions.recommender)


ALIASES = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40)
)
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 900))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: " + "[" * 100_000, "nests more than 50 deep"),
        (CHAIN, "nests"),
        (ALIASES, "aliases"),
        ("a: &a [*a]", "aliases"),
    ],
    ids=["deep", "deep by aliases", "many aliases", "endless"],
)
def test_an_outsize_config_is_refused_quickly(tmp_path, text, message):
    (tmp_path / "config.yaml").write_text(text)
    started = time.monotonic()
    with pytest.raises(RecsandboxError, match=message):
        recsandbox.run(tmp_path / "config.yaml")
    assert time.monotonic() - started < 10


def test_a_small_file_that_expands_to_8_gb_is_refused(tmp_path):
    (tmp_path / "log.csv.gz").write_bytes(gzip.compress(bytes(10**7)) * 800)
    with pytest.raises(RecsandboxError, match="log.csv.gz holds more than .* expand 100 times"):
        split_of(tmp_path / "log.csv.gz")
    with zipfile.ZipFile(
        tmp_path / "log.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as archive:
        archive.writestr("ratings.csv", bytes(15 * 10**7))
    with pytest.raises(RecsandboxError, match="ratings.csv holds more than 100 MB"):
        split_of(tmp_path / "log.zip")


def test_it_works_with_nowhere_to_write_a_cache(tmp_path, data):
    # Root can write anywhere, so files stand where the folders would be made.
    shutil.copytree(
        ROOT / "recsandbox", tmp_path / "recsandbox", ignore=shutil.ignore_patterns("__pycache__")
    )
    for package in (tmp_path / "recsandbox").rglob("__init__.py"):
        package.with_name("__pycache__").touch()
    (tmp_path / "home").touch()
    kept = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    script = (
        f"import recsandbox; recsandbox.check('als', {str(data)!r}); print(recsandbox.__file__)"
    )
    ended = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=kept | {"HOME": str(tmp_path / "home")},
        capture_output=True,
        text=True,
        check=False,
    )
    assert (ended.stderr, ended.stdout) == ("", f"{tmp_path}/recsandbox/__init__.py\n")
