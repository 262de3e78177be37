"""A run that was recorded elsewhere, scored beside our agents on the very same pages."""

from pathlib import Path

import numpy as np
import pandas as pd

from recsandbox.data.readers import parsing
from recsandbox.data.readers.columns import Layout
from recsandbox.data.readers.tabular import read_table
from recsandbox.experiments.audit import prediction
from recsandbox.experiments.audit.ratings import histograms
from recsandbox.experiments.evaluation.estimates import Estimate
from recsandbox.experiments.report import charts
from recsandbox.experiments.results.estimate_table import EstimateTable
from recsandbox.experiments.results.findings import Section
from recsandbox.experiments.simulation.context import Lab
from recsandbox.support.errors import DataError

LAYOUT = Layout(("user_id", "item_id", "watched"), ("rating", "p_watch", "page", "slot"))


def assess(lab: Lab, path: Path) -> Section:
    """A section that scores the run at `path`, and our agents on its pages."""
    # A simulator elsewhere knows train alone, so ours must too.
    lab = lab.vary("recorded pages", {"agents.knows": "train"})
    theirs = _read(lab, path)
    theirs = theirs[theirs["user"].isin(lab.population.users)].drop_duplicates(["user", "item"])
    places = theirs.groupby("user").cumcount()
    lists = np.full((len(lab.population.users), places.max() + 1), -1)
    lists[lab.population.users.searchsorted(theirs["user"]), places] = theirs["item"]
    ours = lab.present("recorded pages", lists, lab.config.session.page_size)
    runs = {"recorded": prediction.judged(lab, theirs), "ours": prediction.judged(lab, ours)}
    sheet, plots, scale = EstimateTable("agents", "measure"), [], lab.split.scale
    for name, shown in runs.items():
        sheet[name, "balanced accuracy"] = prediction.auc(lab, shown, shown["watched"])
        sheet[name, "AUC"] = prediction.auc(lab, shown, shown["p_watch"])
    if scale:
        pairs = runs["recorded"].dropna(subset=["real", "would_rate"])
        same = {"recorded": pairs, "ours": runs["ours"].merge(pairs[["user", "item"]])}
        for name, rated in same.items():
            sheet[name, "rating RMSE"] = prediction.rmse(lab, rated, rated["expected_rating"])
            guess, real = (
                (rated[c] - rated[c].mean()) / rated[c].std() for c in ("expected_rating", "real")
            )
            sheet[name, "rating correlation"] = Estimate.slope(
                guess, real, rated["user"].to_numpy(), lab.split.train.shape[0]
            )
        shares = {"people": histograms(pairs, scale)["people"]} | {
            name: histograms(rated, scale)["agents"] for name, rated in same.items()
        }
        plots.append(
            charts.bars(
                "Ratings",
                f"on the {len(pairs):,} pairs that the recorded agents rated",
                "rating",
                [f"{level:g}" for level in scale.levels],
                shares,
            )
        )
    lab.tables["recorded"] = sheet.frame()
    caption = (
        f"On {len(runs['recorded']):,} impressions. Balanced accuracy scores "
        "what was watched, which our agents draw at random by their chances."
    )
    return Section(
        title="A recorded run",
        tables=[sheet.table("A recorded run", caption, headline=True)],
        charts=plots,
    )


def _read(lab: Lab, path: Path) -> pd.DataFrame:
    file = next(iter(sorted(path.glob("impressions.*"))), path)
    if not file.is_file():
        raise DataError(
            f"audit.recorded: {path} has no impressions.csv. Point at a folder that has one."
        )
    table, log = read_table(file, LAYOUT), lab.split.train
    table = table[parsing.as_ids(table["user_id"]) != ""]
    watched = (
        parsing.as_text(table["watched"])
        .str.lower()
        .map({"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False})
    )
    if watched.isna().any():
        raise DataError(
            f"{file.name}: '{table['watched'][watched.isna()].iloc[0]}' is neither true nor "
            "false. Mend that cell."
        )
    numbers = {
        c: parsing.as_numbers(table[c], f"{file.name}, {c} column") if c in table else np.nan
        for c in LAYOUT.optional
    }
    shown = pd.DataFrame(numbers | {
        "user": parsing.find_ids(table["user_id"], log.user_ids),
        "item": parsing.find_ids(table["item_id"], log.item_ids),
        "watched": watched.to_numpy(dtype=bool),
    })  # fmt: skip
    if (shown[["user", "item"]] < 0).any(axis=None):
        raise DataError(
            f"{file.name} names users or items that the data lacks. Set data.path to the split "
            "that it was run on."
        )
    rating = shown["rating"].where(shown["watched"])
    return shown.assign(would_rate=rating, expected_rating=rating).sort_values(
        ["user", "page", "slot"], kind="stable"
    )
