import json
import subprocess
import time
from pathlib import Path

AGENTS = 100_000


def timed(work):
    started = time.perf_counter()
    value = work()
    return time.perf_counter() - started, value


def peer(options, *arguments, folder=None):
    script = Path(__file__).resolve().with_name("peers.py")
    command = [options.peers, "-W", "ignore", script, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])
