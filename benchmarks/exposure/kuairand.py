"""KuaiRand (Gao et al., CIKM 2022): a production feed, and clicks on videos that were inserted at random."""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.exposure import panels
from benchmarks.validity import lab_of
from recsandbox.experiments.audit import prediction

LENGTH = 50


def lifts(data, panel, scratch):
    items, history = data / "video_features_basic_pure.csv", data / "earlier_clicks.parquet"
    log = panels.whole_log(history, items)
    users = log.user_ids.get_indexer(panels.half_of(log.user_ids, panel))
    whole = panels.ranked(panel, log, np.arange(log.shape[0]), np.arange(log.shape[1]), LENGTH)
    lists = {name: items[users] for name, items in whole.items()}
    config = {
        "data": {
            "path": data / "impressions.parquet",
            "history": history,
            "items": items,
            "context": ["tab"],
        },
        "recommenders": panels.entries(lists, log, users, scratch),
        "session": {"page_size": 10, "early_exit": False},
    }
    lab, names = lab_of(config, [], scratch / "run"), {"video_id": "item_id", "is_click": "watched"}
    truth = pd.read_parquet(data / "random_clicks.parquet").rename(columns=names)
    feed = pd.read_parquet(data / "impressions.parquet").rename(columns=names)[
        ["user_id", "item_id", "watched"]
    ]
    feed["propensity"] = feed.groupby("item_id").watched.transform("size") / len(feed)
    rates = {}
    uncorrected = lab.vary("uncorrected", {"assumptions.hidden_selection": 0}).try_all()
    for entry, trial, plain in zip(config["recommenders"], lab.try_all(), uncorrected, strict=True):
        shown = panels.lists_of(entry)
        rates[trial.recommender] = {
            "truth": len(shown.merge(truth)),
            "all users' truth": len(_pairs(log, whole[trial.recommender]).merge(truth)),
            "agents": trial.metrics["p_view"].value,
            "agents, uncorrected": plain.metrics["p_view"].value,
            "SNIPS": panels.snips(shown, feed),
            "offline precision": len(shown.merge(feed.query("watched == 1"))),
            "no difference": 1,
        }
    table = pd.DataFrame(rates).T
    print("The agents' watch rates:", table.agents.round(3).to_dict())
    table = 100 * (table / table.loc["popular"] - 1).drop("popular")
    errors = table.sub(table.truth, axis=0).abs().mean()
    print(table.round(1), pd.DataFrame({"mean error": errors, "r": table.corr().truth}), sep="\n")
    print(
        "Against all users' truth:",
        table.sub(table["all users' truth"], axis=0).abs().mean().round(1).to_dict(),
    )
    _last_fifth(lab)


def _pairs(log, lists):
    return pd.DataFrame(
        {"user_id": log.user_ids.repeat(LENGTH), "item_id": log.item_ids[lists.ravel()]}
    )


def _last_fifth(lab):
    model, test = lab.responses, lab.split.shown[2]
    judges = {
        "response model": model.chances(test.user, test.item, model.logged_shift(test))[0],
        "the same, not told the tab": model.chances(test.user, test.item)[0],
        "item's watch rate": prediction.item_chances(lab)[test.item],
    }
    real = pd.DataFrame({"user": test.user, "chosen": test.watched})
    for name, chances in judges.items():
        error = prediction.calibration_error(lab, real, chances).value
        print(
            f"{name}: AUC {roc_auc_score(test.watched, chances):.4f}, calibration error {error:.4f}"
        )
