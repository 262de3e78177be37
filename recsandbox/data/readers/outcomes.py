"""From outcome columns and types of event to whether each event was watched and liked."""

import re
from collections.abc import Mapping
from typing import Literal

import numpy as np
import pandas as pd

from recsandbox.data.readers import parsing
from recsandbox.data.readers.columns import plain
from recsandbox.support.errors import DataError

Meaning = Literal["shown", "watched", "liked", "ignored"]
USUAL_MEANINGS = {
    word: meaning
    for meaning, words in {
        "shown": "impression impress shown show exposure served skip skipped",
        "watched": "view viewed pageview pv click clicked watch watched play played listen read open",
        "liked": "like liked purchase purchased buy order transaction cart addtocart fav favorite "
        "favourite bookmark follow share comment commentcreated",
    }.items()
    for word in words.split()
}


def meanings(table: pd.DataFrame, stated: Mapping[str, str]) -> dict[str, str]:
    """What each type of event in a table means: as `stated` in `data.events`, or as usual."""
    if "event" not in table:
        return {}
    known = USUAL_MEANINGS | {plain(kind): meaning for kind, meaning in stated.items()}
    kinds = sorted(set(parsing.as_text(pd.Series(table["event"].unique()))))
    if unknown := [kind for kind in kinds if plain(kind) not in known]:
        listed = ", ".join(f"'{kind[:40]}'" for kind in unknown[:8])
        example = ", ".join(f'"{plain(kind)[:40]}": watched' for kind in unknown[:8])
        raise DataError(
            f"{table.attrs['name']}: what does {listed} in '{table.attrs['read_from']['event']}' "
            f"mean: shown, watched, liked or ignored? Say so as in --set 'data.events={{{example}}}'. "
            "If the column is no type of event, add --set data.columns.event="
        )
    return {kind: known[plain(kind)] for kind in kinds}


def outcomes(table: pd.DataFrame, meant: Mapping[str, str]) -> tuple[np.ndarray, np.ndarray | None]:
    """Whether each event was watched, with NaN for one to leave out, and if known whether it was liked."""
    name, watched, liked = table.attrs["name"], np.ones(len(table)), None
    if "event" in table:
        codes, kinds = pd.factorize(table["event"], use_na_sentinel=False)
        meaning = parsing.as_text(pd.Series(kinds)).map(meant).to_numpy()
        watched = np.where(meaning == "ignored", np.nan, meaning != "shown")[codes]
        liked = (meaning == "liked")[codes] if "liked" in meant.values() else None
    if "watched" in table:
        flags = parsing.as_flags(table["watched"], f"{name}, outcome column")
        flags = flags if (flags == 0).any() else np.nan_to_num(flags)  # only the yeses are filled
        says_skipped = re.match("(is|was)?skip", plain(table.attrs["read_from"].get("watched")))
        flags = 1 - flags if says_skipped else flags
        watched = np.where(np.isnan(watched), np.nan, flags)
    if "liked" in table:
        liked = parsing.as_flags(table["liked"], f"{name}, liked column") == 1
    return watched, liked
