"""recsandbox beside its peers, in one run. `make bench` sets the peers up and runs this."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import yaml

import recsandbox
from benchmarks import generate
from recsandbox.data.loading import load
from recsandbox.data.settings import DataSettings
from recsandbox.experiments.evaluation import metrics
from recsandbox.recommenders.policy import Request
from recsandbox.recommenders.spec import RecommenderSpec
from recsandbox.support import progress

AGENTS = 100_000
# RecBole's name, its best learning rate, and enough epochs to peak on the paper's split.
RECBOLE = {
    "lightgcn": ("LightGCN", 0.005, 80),
    "mf": ("BPR", 0.002, 60),
    "multvae": ("MultiVAE", 0.002, 100),
}
# On all users an epoch of its LightGCN takes about a minute, so that one is stopped far from its best.
WHOLE_EPOCHS = {"lightgcn": 2, "mf": 30, "multvae": 30}


def timed(work):
    started = time.perf_counter()
    value = work()
    return time.perf_counter() - started, value


def peer(options, *arguments, folder=None):
    command = [
        options.peers,
        "-W",
        "ignore",
        Path(__file__).resolve().with_name("peers.py"),
        *map(str, arguments),
    ]
    return json.loads(
        subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout.splitlines()[-1]
    )


def play(env, actions, sessions):
    for number in range(sessions):
        env.reset(seed=number)
        for action in actions:
            env.step(action)


def simulate(options, scratch):
    peers, real = peer(options), {"path": options.data}
    print("Pages a second:", *(f"{name} {pages:,.0f};" for name, pages in peers.items()))
    log, items = generate.like(load(DataSettings(**real)), AGENTS)
    for name, data in (("clones", real), ("distinct users", {"path": log, "items": items})):
        rates = []
        for attempt in range(3):
            config = {"data": data, "agents": {"count": AGENTS}, "recommenders": ["als"]}
            result = recsandbox.run(config, scratch / f"{name} {attempt}")
            seconds = result.manifest["seconds"]
            rates.append(
                result.sessions.pages.sum()
                / (seconds["Browsing als"] + seconds["Writing the tables"])
            )
        print(
            f"  {AGENTS:,} {name}: {np.median(rates):,.0f}, "
            f"{np.median(rates) / max(peers.values()):.1f}× the faster peer"
        )
    config, pages = {"data": real, "session": {"early_exit": False}}, np.arange(20).reshape(5, 4)
    single, vector = recsandbox.make_env(config), recsandbox.make_vector_env(1024, config)
    for name, env, actions, sessions in (
        ("single", single, pages, 3000),
        ("vector", vector, np.tile(pages[:, None], (1, 1024, 1)), 50),
    ):
        play(env, actions, sessions=1)
        seconds, _ = timed(partial(play, env, actions, sessions))
        rate = sessions * actions.size / 4 / seconds
        print(f"  Gymnasium, {name}: {rate:,.0f}, {rate / peers['SARDINE']:.1f}× SARDINE")


def train(options, scratch, whole=False):
    settings = (
        {"path": options.data, "split": "random"}
        if whole
        else {"path": options.split or options.data, "split": "paper"}
    )
    split = load(DataSettings(**settings))
    (scratch / "log").mkdir()
    for part in ("train", "valid", "test"):
        rows = getattr(split, part).interactions[["user_id", "item_id"]]
        rows.to_csv(
            scratch / f"log/log.{part}.inter",
            sep="\t",
            index=False,
            header=[f"{c}:token" for c in rows],
        )

    def fit(name, **arguments):
        os.environ["RECSANDBOX_CACHE"] = tempfile.mkdtemp(dir=scratch)
        spec, users = (
            RecommenderSpec.parse({"use": name} | arguments),
            np.arange(split.train.shape[0]),
        )
        seconds, policy = timed(lambda: spec.fit(split.train, 0))
        top = policy.serve(Request.outside_sessions(users, metrics.K, split.past)).items
        return seconds, np.nanmean(metrics.offline(users, top, split.test)["recall@20"])

    print("Time to RecBole's best test recall@20,", "all users:" if whole else "the paper's split:")
    for name, (theirs, rate, epochs) in RECBOLE.items():
        epochs = WHOLE_EPOCHS[name] if whole else epochs
        best = peer(options, theirs, rate, epochs, min(5, epochs), folder=scratch)
        fit(name, epochs=1)  # torch's first use is not training
        tries = (
            fit(name, epochs=count) for count in (2, 3, 4, 6, 8, 10, 12, 15, 20, 25, 30, 40, 60, 80)
        )
        ours = next((seconds for seconds, recall in tries if recall >= best["recall"]), np.nan)
        whole_fit, recall = fit(name)
        print(
            f"  {name}: {best['recall']:.4f} at epoch {best['epoch']} of {epochs}, in "
            f"{best['seconds']:.1f} s; ours in {ours:.2f} s, {best['seconds'] / ours:.1f}× "
            f"sooner. A whole default fit: {whole_fit:.1f} s, {recall:.4f}"
        )


def scale(options, scratch):
    def command(label, config):
        (scratch / "config.yaml").write_text(yaml.safe_dump(config))
        out, started = Path(tempfile.mkdtemp(dir=scratch)), time.perf_counter()
        words = [sys.executable, "-m", "recsandbox", "run", scratch / "config.yaml", "--out", out]
        cold = os.environ | {"RECSANDBOX_CACHE": tempfile.mkdtemp(dir=scratch)}
        process = subprocess.Popen(
            words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=cold
        )
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        stages = json.loads((out / "manifest.json").read_text())["seconds"]
        size = (out / "report.html").stat().st_size / 1e6
        print(
            f"  {label}: {time.perf_counter() - started:.1f} s, {usage.ru_maxrss / 1e6:.2f} GB, "
            f"report {size:.1f} MB",
            {k: v for k, v in stages.items() if v >= 0.3},
        )

    print("Whole commands, with an empty cache:")
    real = {"data": {"path": options.data}, "recommenders": ["als"]}
    for count in (AGENTS, 10 * AGENTS):
        command(f"{count:,} sessions", real | {"agents": {"count": count}})
    usual = real | {"recommenders": ["popular", "als", "multvae"]}
    command("three recommenders", usual)
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            command("the same, beside a busy process", usual)
        finally:
            busy.kill()
    # In a process of its own, or its memory would be counted as the next command's.
    subprocess.run([sys.executable, "-m", "benchmarks.generate", scratch], check=True)
    command("10 million rows", {"data": {"path": str(scratch)}, "recommenders": ["popular", "als"]})


PARTS = {
    "scale": scale,
    "simulate": simulate,
    "train": train,
    "train-all": lambda *given: train(*given, whole=True),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", default=["scale", "simulate", "train"], help=", ".join(PARTS)
    )
    parser.add_argument(
        "--data", default="ml-1m", type=lambda p: str(Path(p).resolve()) if Path(p).exists() else p
    )
    parser.add_argument(
        "--split", help="The paper's own split, if you have it; else one is drawn by its protocol."
    )
    parser.add_argument(
        "--peers", required=True, type=lambda p: Path(p).absolute(), help="The peers' Python."
    )
    options, progress.console.quiet = parser.parse_args(), True
    for part in options.parts:
        with tempfile.TemporaryDirectory() as folder:
            try:
                PARTS[part](options, Path(folder))
            except recsandbox.RecsandboxError as error:
                sys.exit(f"Error: {error}")
