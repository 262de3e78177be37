"""Pages a second: against other simulators, and under each wrapper against bare ALS."""

import tempfile
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import recsandbox
from benchmarks.days.common import lab_of
from benchmarks.speed import generate
from benchmarks.speed.common import AGENTS, peer, timed
from recsandbox.data.loading import load
from recsandbox.data.settings import DataSettings

BARE = {name: {"use": "als"} for name in "abc"}
RIVALS = {
    "listen": {"use": "als", "listen": 1},
    "diversify": {"use": "als", "diversify": 0.5},
    "explore": {"use": "als", "explore": 0.1},
    "adaptive": {"use": "adaptive"},
    "sequential": {"use": "sequential"},
}


def populations(options):
    real = {"path": options.data}
    log, items = generate.like(load(DataSettings(**real)), AGENTS)
    return {"clones": real, "distinct users": {"path": log, "items": items}}


def browsed(data, recommenders, scratch, threads=None):
    """One run's seconds for each page: to browse each recommender, and to write the tables."""
    config = {
        "data": data,
        "agents": {"count": AGENTS},
        "recommenders": [{"name": name} | entry for name, entry in recommenders.items()],
        "execution": {"threads": threads},
    }
    with tempfile.TemporaryDirectory(dir=scratch) as folder, threadpool_limits(threads):
        result = recsandbox.run(config, folder)
        pages, took = result.sessions.groupby("recommender").pages.sum(), result.manifest["seconds"]
    browsing = {name: took[f"Browsing {name}"] / pages[name] for name in recommenders}
    return browsing, took["Writing the tables"] / pages.sum()


def against_peers(options, scratch):
    rates = [peer(options) for _ in range(3)]
    peers = {name: np.median([each[name] for each in rates]) for name in rates[0]}
    print("Pages a second:", *(f"{name} {pages:,.0f};" for name, pages in peers.items()))
    for name, data in populations(options).items():
        assert lab_of({"data": data}, scratch).mind.taste.moves
        for threads in (None, 1):
            browsing, writing = browsed(data, BARE, scratch, threads)
            rate = 1 / (np.median(list(browsing.values())) + writing)
            print(
                f"  {AGENTS:,} {name}{', one thread' * bool(threads)}: {rate:,.0f}, "
                f"{rate / peers['RecSim']:.1f}× RecSim"
            )
    config = {"data": {"path": options.data}, "session": {"early_exit": False}}
    single, vector = recsandbox.make_env(config), recsandbox.make_vector_env(1024, config)
    pages = np.arange(20).reshape(5, 4)
    for name, env, actions, sessions in (
        ("single", single, pages, 3000),
        ("vector", vector, np.tile(pages[:, None], (1, 1024, 1)), 50),
    ):
        play(env, actions, sessions=1)
        seconds, _ = timed(partial(play, env, actions, sessions))
        rate = sessions * actions.size / 4 / seconds
        print(f"  Gymnasium, {name}: {rate:,.0f}, {rate / peers['SARDINE']:.1f}× SARDINE")


def play(env, actions, sessions):
    for number in range(sessions):
        env.reset(seed=number)
        for action in actions:
            env.step(action)


def against_als(options, scratch):
    print("The time to browse a page, as a multiple of bare ALS's:")
    for name, data in populations(options).items():
        browsing, _ = browsed(data, BARE | RIVALS, scratch)
        bare = np.median([browsing[key] for key in BARE])
        ratios = (f"{key} {browsing[key] / bare:.1f};" for key in RIVALS)
        print(f"  {AGENTS:,} {name} ({bare * 1e6:.1f} µs):", *ratios)
