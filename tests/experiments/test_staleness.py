"""A run never shows numbers that its inputs no longer give."""

import random
import sys
from functools import cache

import pytest

import recsandbox
from tests.worlds import assert_same_tables, rankings, world

small_log = cache(lambda seed: world(60, 60, seed=seed)[0])
MODEL = """
import os, pathlib

class Model:
    def __init__(self, sort_key, folder, files, url):
        self.given = sort_key, folder, files, url

    def fit(self, log):
        import lazy_shift

        sort_key, folder, files, url = self.given
        paths = [f"{folder}/deep/weights.txt", *files, os.environ["UNSEEN"]]
        shift = sum(int(pathlib.Path(path).read_text()) for path in paths)
        shift += lazy_shift.SHIFT + int(sort_key) + int(url[-1])
        items = list(log.items.item_id)
        self.order = items[shift:] + items[:shift]

    def recommend(self, user_id, k, exclude):
        return [item for item in self.order if item not in exclude][:k]
"""


class Project:
    """A user's files and config, in which each input can be set to a number."""

    INPUTS = (
        "sort_key",
        "query",
        "folder",
        "list",
        "lazy import",
        "unseen file",
        "second log",
        "rankings",
    )

    def __init__(self, folder, monkeypatch):
        self.folder, self.values = folder, dict.fromkeys(self.INPUTS, 0)
        (folder / "weights" / "deep").mkdir(parents=True)
        (folder / "model.py").write_text(MODEL)
        monkeypatch.setenv("UNSEEN", str(folder / "unseen.txt"))
        monkeypatch.chdir(folder)
        monkeypatch.syspath_prepend(folder)
        sys.modules.pop("lazy_shift", None)  # another test's

    def write(self, name, text):
        file = self.folder / name
        if not file.exists() or file.read_text() != text:
            file.write_text(text)

    def run(self, out=None, own=True, **execution):
        values = self.values
        self.write("weights/deep/weights.txt", str(values["folder"]))
        self.write("listed.txt", str(values["list"]))
        self.write("lazy_shift.py", f"SHIFT = {values['lazy import']}")
        self.write("unseen.txt", str(values["unseen file"]))
        for name, seed in (("first.csv", 0), ("second.csv", 1 + values["second log"] % 2)):
            self.write(name, small_log(seed).to_csv(index=False))
        listed = rankings(
            "listed",
            small_log(0)
            .sample(frac=1, random_state=values["rankings"])
            .assign(user_id=lambda t: t.user_id % 60 + 1),
            self.folder,
        )
        mine = {
            "use": "model.py:Model", "sort_key": str(values["sort_key"]), "folder": "weights",
            "files": ["listed.txt"], "url": f"http://localhost/rank?model={values['query']}",
        }  # fmt: skip
        config = {
            "data": {"path": ["first.csv", "second.csv"]},
            "recommenders": [listed, *[mine] * own],
            "session": {"max_pages": 1},
            "execution": execution,
        }
        return recsandbox.run(config, out)


@pytest.mark.parametrize("how", ["by default", "with reuse", "built-ins alone"])
def test_after_any_one_change_the_result_equals_a_fresh_folders(how, tmp_path, monkeypatch):
    project, rng = Project(tmp_path, monkeypatch), random.Random(how)
    options = {"own": how != "built-ins alone", "reuse": how == "with reuse"}
    inputs = {
        "by default": Project.INPUTS,
        "with reuse": Project.INPUTS[:5],
        "built-ins alone": Project.INPUTS[-2:],
    }[how]
    before = project.run(**options).impressions
    for name in rng.sample(inputs, len(inputs)):
        project.values[name] += rng.randrange(1, 9, 2)
        result = project.run(**options)
        assert_same_tables(result, project.run(tmp_path / f"fresh {name}", **options))
        assert not result.impressions.equals(before), name
        before = result.impressions


def test_a_finished_result_of_ones_own_code_is_reused_only_when_asked(tmp_path, monkeypatch, capfd):
    project = Project(tmp_path, monkeypatch)
    folder = project.run().folder
    project.run(reuse=True)
    assert "already holds this run" in capfd.readouterr().err
    assert not (folder / "earlier").exists()
    project.run()
    assert "--reuse takes" in capfd.readouterr().err
    assert_same_tables(recsandbox.open_run(folder / "earlier" / "1"), recsandbox.open_run(folder))


@pytest.mark.parametrize(("stop", "browsed"), [(KeyboardInterrupt, 0), (ZeroDivisionError, 1)])
def test_an_interrupted_run_resumes_but_an_incomplete_one_runs_ones_own_code_again(
    run, tmp_path, capfd, stop, browsed
):
    source = "class {}:\n    def score(self, user_ids):\n        {}\n"
    works = "return [range(160)] * len(user_ids)"
    (tmp_path / "first.py").write_text(source.format("First", works))
    (tmp_path / "second.py").write_text(source.format("Second", f"raise {stop.__name__}"))
    config = {
        "recommenders": [f"{tmp_path}/first.py:First", f"{tmp_path}/second.py:Second"],
        "out": tmp_path / "out",
    }
    with pytest.raises((KeyboardInterrupt, recsandbox.RecsandboxError)):
        run(**config)
    (tmp_path / "second.py").write_text(source.format("Second", works))
    capfd.readouterr()
    run(**config)
    assert capfd.readouterr().err.count("Browsing First") == browsed


@pytest.mark.parametrize("reuse", [False, True])
def test_an_edited_judge_is_run_again(run, tiny_model, tmp_path, reuse):
    def utility(score):
        (tmp_path / "judge.py").write_text(f"def fixed(case):\n    return {score}\n")
        judges = [{"name": "fixed", "use": f"{tmp_path}/judge.py:fixed", "weight": 1000}]
        section = {"judges": judges}
        result = run(
            study="gated-reward",
            gated_reward=section,
            session={"page_size": 1},
            train={"model": tiny_model, "steps": 1, "questions": 2},
            out=tmp_path / "out",
            execution={"reuse": reuse},
        )
        return result.rewards.query("measure == 'utility'").value.iloc[0]

    assert [utility(0.2), utility(0.9)] == pytest.approx([0.2, 0.9], abs=0.01)


def test_a_result_of_another_version_of_recsandbox_is_kept_and_run_again(run, monkeypatch):
    first = run()
    monkeypatch.setattr("recsandbox.experiments.runner.code_digest", lambda _: "newer")
    assert_same_tables(run(out=first.folder), recsandbox.open_run(first.folder / "earlier" / "1"))
