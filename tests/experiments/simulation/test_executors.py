import os

import pytest

import recsandbox
from recsandbox.experiments.simulation.processes import Processes
from recsandbox.recommenders.models import trainer
from tests.worlds import assert_same_tables


def test_a_model_that_trains_in_another_process_gives_the_same_tables(run, monkeypatch, tmp_path):
    config = {"recommenders": [{"use": "mf", "epochs": 3}]}
    here = run(**config, execution={"threads": 1})
    monkeypatch.setenv("RECSANDBOX_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr(trainer, "LARGE_LOG", 0)
    monkeypatch.setattr(trainer.TorchModel, "learn", None)  # so this process cannot train it
    assert_same_tables(run(**config, execution={"threads": 2}), here)


class DiesElsewhere:
    def __init__(self):
        self.home = os.getpid()

    def __reduce__(self):
        return os._exit, (1,)

    def __call__(self):
        return os.getpid() == self.home


def test_the_work_of_a_process_that_dies_is_done_here():
    processes = Processes(1)
    assert processes.start(DiesElsewhere())()
    processes.close()


def test_a_stopped_run_resumes_from_its_store_and_then_empties_it(run, tmp_path):
    (tmp_path / "m.py").write_text(
        "import os\n"
        "def recommend(user_id, k, exclude):\n"
        "    if user_id > 70 and 'STOP' in os.environ:\n"
        "        raise KeyboardInterrupt\n"
        "    return [item for item in range(1001, 1161) if item not in exclude][:k]\n"
    )
    store = tmp_path / "store"
    config = {
        "recommenders": ["popular", f"{tmp_path}/m.py:recommend"],
        "execution": {"store": str(store)},
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STOP", "")
        with pytest.raises(KeyboardInterrupt):
            run(tmp_path / "out", **config)
    assert list(store.glob("*/*/*.sessions.arrow"))
    assert "Browsing popular" not in run(tmp_path / "out", **config).manifest["seconds"]
    assert list(store.iterdir()) == []


@pytest.mark.parametrize("store", ["shards", "nothing://me:hunter2hunter2@host/folder"])
def test_a_store_that_cannot_be_written_is_refused_without_its_key(run, store):
    with pytest.raises(recsandbox.RecsandboxError, match="execution.store.*absolute path") as error:
        run(execution={"store": store})
    assert "hunter2" not in str(error.value)
