"""Whole commands from file to report, each in a process of its own and with an empty cache."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import yaml

from benchmarks.speed.common import AGENTS

SIX = ["random", "popular", "als", "mf", "multvae", "lightgcn"]
MONTH = {"days": 28, "retrain_every": 7}


def command(label, config, scratch, checkout=None):
    """Print what a run takes, and return its seconds, gigabytes and metrics."""
    (scratch / "config.yaml").write_text(yaml.safe_dump(config))
    out, started = Path(tempfile.mkdtemp(dir=scratch)), time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "recsandbox", "run", scratch / "config.yaml", "--out", out],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"RECSANDBOX_CACHE": tempfile.mkdtemp(dir=scratch)},
        cwd=checkout,
    )
    _, status, usage = os.wait4(process.pid, 0)
    seconds, gigabytes = time.perf_counter() - started, usage.ru_maxrss / 1e6
    assert status == 0, label
    stages = json.loads((out / "manifest.json").read_text())["seconds"]
    slow = {stage: round(took, 1) for stage, took in stages.items() if took >= seconds / 40}
    print(f"  {label}: {seconds:.1f} s, {gigabytes:.2f} GB", slow, flush=True)
    metrics = pd.read_csv(out / "metrics.csv")
    shutil.rmtree(out)
    return seconds, gigabytes, metrics


def generated(scratch, kind, rows, users, items):
    """A `data` section. Another process makes it, whose memory no command is then charged with."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    sizes = map(str, (rows, users, items))
    subprocess.run(
        [sys.executable, "-m", "benchmarks.speed.generate", folder, kind, *sizes], check=True
    )
    return {"path": str(next(folder.glob(f"{kind}.*"))), "items": str(folder / "items.csv")}


def six_recommenders(options, scratch):
    print("All of ML-1M with six recommenders:")
    config, recalls = {"data": {"path": options.data}, "recommenders": SIX}, {}
    for name, checkout in {"this": None, "the other": options.against}.items():
        if name == "this" or checkout:
            warm_up = {"data": {"path": "sample"}, "recommenders": SIX[:3]}
            command(f"{name}, compiling", warm_up, scratch, checkout)
            metrics = command(name, config, scratch, checkout)[2]
            recalls[name] = metrics.query("metric == 'recall@20'").set_index("recommender")["value"]
    print(pd.DataFrame(recalls).T.round(4))


def large_jobs(options, scratch):
    print("Whole commands:")
    real = {"data": {"path": options.data}, "recommenders": ["als"]}
    command(f"{10 * AGENTS:,} sessions", real | {"agents": {"count": 10 * AGENTS}}, scratch)
    month = real | {"agents": {"count": AGENTS}, "timeline": MONTH}
    command(f"{AGENTS:,} agents over 28 days", month, scratch)
    for kind in ("impressions", "ratings"):
        data = generated(scratch, kind, 10**7, AGENTS, 50_000)
        command(f"10 million {kind}", {"data": data, "recommenders": ["popular", "als"]}, scratch)
    usual = real | {"recommenders": ["popular", "als", "multvae"]}
    command("three recommenders", usual, scratch)
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            command("the same, beside a busy process", usual, scratch)
        finally:
            busy.kill()


def growth(options, scratch):
    """Each job at its usual size, and then with ten times as much of one thing."""

    def job(rows=200_000, users=5000, items=3000, **sections):
        models = ["als", "mf", "multvae", "lightgcn", "itemknn", "sequential"]
        data = generated(scratch, "ratings", rows, users, items)
        return {"data": data, "recommenders": models} | sections

    def days(count):
        timeline = MONTH | {"days": count}
        return job(recommenders=["als"], agents={"count": 20_000}, timeline=timeline)

    def pages(count):
        session = {"page_size": 100, "max_pages": count, "early_exit": False}
        return job(items=30_000, recommenders=["als"], agents={"count": 200}, session=session)

    print("Growth:")
    usual = command("usual", job(), scratch)
    for name, small, large in (
        ("users and their rows", usual, job(rows=2_000_000, users=50_000)),
        ("items", usual, job(items=30_000)),
        ("rows", usual, job(rows=2_000_000)),
        ("days", command("28 days", days(28), scratch), days(280)),
        ("pages", command("20 pages", pages(20), scratch), pages(200)),
    ):
        seconds, gigabytes, _ = command(f"10× the {name}", large, scratch)
        print(f"    time {seconds / small[0]:.1f}×, memory {gigabytes / small[1]:.1f}×")
