"""Times RecSim, SARDINE and RecBole. It runs in their own environment, and prints its figures last."""

import json
import sys
import time
from unittest.mock import MagicMock

import numpy as np

SESSIONS = 3000
PAGES = np.arange(20).reshape(5, 4)


def rate(session):
    started = time.perf_counter()
    for number in range(SESSIONS):
        session(number)
    return SESSIONS * len(PAGES) / (time.perf_counter() - started)


def simulators():
    """Pages a second. Both get ready-made pages, and keep no memory or log."""
    import gin
    import gymnasium
    import sardine  # noqa: F401

    # RecSim wants TensorFlow 1 at import, though only its trainer uses it.
    gin.tf = MagicMock()
    sys.modules.update({"gin.tf": gin.tf, "recsim.simulator.runner_lib": MagicMock()})
    from recsim.environments.interest_evolution import create_environment

    bored = gymnasium.make("sardine/SlateTopK-Bored-v0", slate_size=4).unwrapped
    evolving = create_environment(
        {"num_candidates": 10, "slate_size": 4, "resample_documents": False, "seed": 0}
    )
    return {
        "SARDINE": rate(
            lambda n: (bored.reset(seed=n), [bored.step(page.copy()) for page in PAGES])
        ),
        "RecSim": rate(lambda _: (evolving.reset(), [evolving.step([0, 1, 2, 3]) for _ in PAGES])),
    }


def recbole(name, learning_rate, epochs, every):
    """The best test recall@20, and the seconds of training up to it. The split is in ./log/."""
    from recbole import config, data, utils

    options = {
        "data_path": ".", "benchmark_filename": ["train", "valid", "test"], "use_gpu": False,
        "load_col": {"inter": ["user_id", "item_id"]}, "learning_rate": float(learning_rate),
        "metrics": ["Recall"], "topk": [20], "valid_metric": "Recall@20", "eval_batch_size": 2**22,
    }  # fmt: skip
    if name == "MultiVAE":
        options.update(train_neg_sample_args=None, train_batch_size=256)
    del sys.argv[1:]  # RecBole would read them as its own
    settings = config.Config(name, "log", config_dict=options)
    utils.init_seed(0, reproducibility=True)
    train, _, test = data.data_preparation(settings, data.create_dataset(settings))
    trainer = utils.get_trainer(settings["MODEL_TYPE"], name)(
        settings, utils.get_model(name)(settings, train._dataset)
    )
    curve, spent = [], 0
    for epoch in range(1, int(epochs) + 1):
        spent -= time.perf_counter()
        trainer._train_epoch(train, epoch)
        spent += time.perf_counter()
        if epoch % int(every) == 0:
            curve.append(
                (float(trainer.evaluate(test, load_best_model=False)["recall@20"]), spent, epoch)
            )
    return dict(
        zip(("recall", "seconds", "epoch"), max(curve, key=lambda point: point[0]), strict=True)
    )


if __name__ == "__main__":
    print(json.dumps(recbole(*sys.argv[1:]) if sys.argv[1:] else simulators()))
