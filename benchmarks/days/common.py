"""What the measures share."""

import numpy as np

from recsandbox.data.loading import load
from recsandbox.data.settings import DataSettings
from recsandbox.experiments.config.loading import read_config
from recsandbox.experiments.results.run_folder import RunFolder
from recsandbox.experiments.simulation.context import Lab

COLUMNS = ("user_id", "item_id", "rating", "timestamp", "session_id", "value")


def tables(path, develop, split):
    """A log's events and items, as `data` takes them."""
    whole = load(DataSettings(path=path, split=split))
    events = (whole.past if develop else whole.past + whole.test).events
    events = events[[column for column in COLUMNS if column in events]]
    items = whole.train.items[["item_id", "title", "genres"]]
    return {
        "path": events,
        "items": items[items["item_id"].isin(events["item_id"])] if develop else items,
    }


def last_days(data, days, end=None):
    """The `data` section that holds out the last `days` of a log, and as many before them as valid."""
    time = data["path"]["timestamp"]
    day = 86_400 * (1000 if time.max() > 1e11 else 1)
    end = time.max() if end is None else time.quantile(end)
    time = time[time <= end]
    known, train = ((time <= end - each * days * day).mean() for each in (1, 1.5))
    shares = [train, known - train, 1 - known]
    return data | {"path": data["path"].loc[time.index], "split": "global", "shares": shares}


def lab_of(config, folder):
    return Lab.open(read_config(config), RunFolder(folder))


def evidence(result, metric):
    rows = result.comparisons.query("metric == @metric")
    return rows[
        [
            "better",
            "worse",
            "value",
            "low",
            "high",
            "held_out",
            "held_out_low",
            "held_out_high",
            "evidence",
        ]
    ]


def by_thirds(chances, real):
    """Stated over real watches, in three groups that each hold a third of the stated ones."""
    order = np.argsort(chances)
    third = np.minimum(3 * chances[order].cumsum() // chances.sum(), 2).astype(int)
    return (np.bincount(third, chances[order]) / np.bincount(third, real[order])).round(2).tolist()
