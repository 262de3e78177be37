"""The time to reach RecBole's best recall."""

import os
import tempfile

import numpy as np

from benchmarks.speed.common import peer, timed
from recsandbox.data.loading import load
from recsandbox.data.settings import DataSettings
from recsandbox.experiments.evaluation import metrics
from recsandbox.recommenders.policy import Request
from recsandbox.recommenders.spec import RecommenderSpec

# RecBole's name, its best learning rate, and enough epochs to peak on the paper's split.
RECBOLE = {
    "lightgcn": ("LightGCN", 0.005, 80),
    "mf": ("BPR", 0.002, 60),
    "multvae": ("MultiVAE", 0.002, 100),
}
# On all users an epoch of its LightGCN takes about a minute, so that one is stopped far from its best.
WHOLE_EPOCHS = {"lightgcn": 2, "mf": 30, "multvae": 30}


def against_recbole(options, scratch, whole=False):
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
