import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import recsandbox
from tests.worlds import assert_same_tables

PLUGIN = """
import os
from pathlib import Path
from step import STEP

class Model:
    def __init__(self, traces):
        self.traces = traces

    def fit(self, log):
        self.order = list(log.interactions.item_id.value_counts().index)[::STEP]

    def start_day(self, day):
        self.day = day.number

    def recommend(self, user_id, k, exclude):
        if os.getenv("RAY_RAYLET_PID"):
            import ray
            Path(self.traces + ray.get_runtime_context().get_node_id()).touch()
            if self.day == 17 and not os.path.exists(self.traces + "killed"):
                Path(self.traces + "killed").touch()
                os.kill(os.getpid(), 9)
        return [item for item in self.order if item not in exclude][:k]
"""
# Left alone, Ray picks the machine's outside address, so it gets a network that has only loopback.
ISOLATED = [
    "unshare",
    "--net",
    "--map-root-user",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "sh",
]


def test_a_month_on_two_nodes_gives_the_same_tables_even_when_a_worker_is_killed(data, tmp_path):
    if (
        not shutil.which("unshare")
        or subprocess.run([*ISOLATED, "true"], capture_output=True).returncode
    ):
        pytest.skip("a network namespace cannot be made here")
    (tmp_path / "model.py").write_text(PLUGIN)
    (tmp_path / "step.py").write_text("STEP = -1")
    mine = {"use": "model.py:Model", "traces": f"{tmp_path}/trace-"}
    configs = {
        "month": {
            "timeline": {"days": 28, "retrain_every": 7},
            "recommenders": [mine],
            "execution": {"batch_size": 40, "store": (tmp_path / "store").as_uri()},
        },
        "with no store": {
            "timeline": {"days": 3, "retrain_every": 2, "daily": True},
            "recommenders": [{"use": "adaptive", "listen": 1}],
            "execution": {"batch_size": 64},
        },
    }
    paths = [tmp_path / f"{name}.yaml" for name in configs]
    for path, config in zip(paths, configs.values(), strict=True):
        path.write_text(yaml.safe_dump(config | {"data": {"path": str(data)}}))
    script = [sys.executable, Path(__file__).with_name("two_nodes.py"), *paths]
    quiet = os.environ | {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    subprocess.run([*ISOLATED, *script], check=True, timeout=240, env=quiet)
    assert (tmp_path / "trace-killed").exists()
    assert len(list(tmp_path.glob("trace-*"))) == 3
    for path in paths:
        here = recsandbox.run(path, f"{path}.here", {"execution.store": None})
        assert_same_tables(recsandbox.open_run(f"{path}.ray"), here)
    assert list((tmp_path / "store").iterdir()) == []
