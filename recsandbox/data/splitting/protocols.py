"""The ways from events to train, valid and test: cutting a log, ready-made parts, and the paper's."""

from dataclasses import replace

import numpy as np

from recsandbox.data.dates import day_length
from recsandbox.data.events import Events
from recsandbox.data.history import daily_watches
from recsandbox.data.log import Log
from recsandbox.data.scale import Scale
from recsandbox.data.settings import DataSettings
from recsandbox.data.split import Shares, cut, follows_in_time
from recsandbox.data.splitting.cutting import IN_TIME, Method, cut_events
from recsandbox.data.splitting.pairs import positive_pairs
from recsandbox.support import draws
from recsandbox.support.errors import DataError

DEFAULT_SHARES: Shares = (0.6, 0.2, 0.2)
LAST_SHARES: Shares = (0.8, 0, 0.2)
PAPER_SHARES: Shares = (0.4, 0.3, 0.3)
PAPER_USERS, PAPER_LIKES = 1000, 20
MANY_REPEATS, FEWEST_REPEATS = 0.2, 30


def event_parts(
    logs: dict[str, Events], settings: DataSettings, seed: int, notes: list[str]
) -> tuple[list[Events], str]:
    """The events of train, valid and test, and the method that cut them.

    The paper's protocol cuts pairs and not events, so its events come back as one part.
    """
    first = next(iter(logs.values()))
    if settings.split in IN_TIME and not first.has_times:
        raise DataError(
            f"data.split is '{settings.split}', but the log has no times. Use 'random'."
        )
    if "all" not in logs:
        return _ready_made(logs, settings, seed, notes), "given"
    if settings.split == "paper":
        return [first], "paper"
    methods = [settings.split] if settings.split else _default_methods(first)
    # A model of the next event must know the one before, so `last` has a valid only if asked to.
    usual = LAST_SHARES if settings.split == "last" else DEFAULT_SHARES
    return cut_events(first, methods, settings.shares or usual, seed, notes)


def part_logs(
    history: list[Events],
    parts: list[Events],
    method: str,
    settings: DataSettings,
    seed: int,
    notes: list[str],
) -> tuple[list[Log], bool, Shares]:
    """The logs of train, valid and test, whether they follow each other in time, and their shares."""
    logs = [positive_pairs(*history, parts[0]), *map(positive_pairs, parts[1:])]
    day = day_length(parts[0].numbers("timestamp"), settings.time_unit)
    logs = [replace(log, day_length=day) for log in logs]
    if method == "paper":
        shares = settings.shares or PAPER_SHARES
        return _paper(logs[0], settings.liked_above, shares, seed, notes), False, shares
    train, valid, test = logs = _with_repeats(logs, settings, notes)
    if not train.repeats:
        valid = drop(
            valid, train.find(valid.user, valid.item) >= 0, "of valid that train has", notes
        )
        known = (train.find(test.user, test.item) >= 0) | (valid.find(test.user, test.item) >= 0)
        test = drop(test, known, "of test that train or valid has", notes)
    if (history or method in ("given", "global")) and not (train.activity + valid.activity)[
        test.user
    ].any():
        fix = "Check the files." if history or method == "given" else "Add --set data.split=time"
        raise DataError(
            f"Test has no new row for any user of train{' or of data.history' * bool(history)}. {fix}"
        )
    if history and method in IN_TIME:
        _require_older(history[0], parts[1:], method)
    # What is only inferred from a ready-made valid file must not reach the recommenders.
    by_time = train.precedes_held_out = method in IN_TIME or settings.split in IN_TIME
    if method == "given":
        by_time |= settings.split != "random" and follows_in_time(train, valid)
        shares = settings.shares or _whole_percentages(logs)
    elif method in ("time", "random") and _rows_were_pairs(parts, [train, valid, test]):
        shares = settings.shares or DEFAULT_SHARES
    else:
        shares = _shares_of([train, valid, test])
    return [train, valid, test], by_time, shares


def _with_repeats(logs: list[Log], settings: DataSettings, notes: list[str]) -> list[Log]:
    """The logs, marked as having repeats if train has many."""
    train = logs[0]
    share = 1 - len(train) / max(len(daily_watches(train)), 1) if train.sources else 0
    is_usual = (
        share > MANY_REPEATS and share * len(train) >= FEWEST_REPEATS and settings.split != "random"
    )
    if not (is_usual if settings.repeats is None else settings.repeats):
        return logs
    notes.append(
        f"{share:.0%} of train's watches repeat an earlier one, so pages may show what was consumed. "
        "To leave it out, set data.repeats to false."
    )
    return [replace(log, repeats=True) for log in logs]


def _require_older(history: Events, held_out: list[Events], method: str) -> None:
    """History goes to train, so it must not reach past the start of what is held out."""
    starts = np.full(len(history.user_ids), np.inf)
    for part in held_out:
        np.minimum.at(starts, part.user, part.numbers("timestamp"))
    start = starts.min() if method == "global" else starts[history.user]
    if late := (history.numbers("timestamp") > start).sum():
        raise DataError(
            f"{late:,} rows of data.history are later than rows that are held out, so train would "
            "see the future. Move them into the log, or remove them."
        )


def _rows_were_pairs(parts: list[Events], logs: list[Log]) -> bool:
    """Whether the shares that were asked for are those of the pairs too."""
    return "session_id" not in parts[0].table and list(map(len, parts)) == list(map(len, logs))


def drop(log: Log, unwanted: np.ndarray, why: str, notes: list[str]) -> Log:
    """The log without its `unwanted` pairs. A line on how many and `why` is added to `notes`."""
    if not unwanted.any():
        return log
    notes.append(f"Left out {unwanted.sum():,} pairs {why}.")
    return replace(log.take(~unwanted), sources=log.sources)


def _default_methods(events: Events) -> list[Method]:
    """A platform's log runs on one clock. People rate in a sitting or two, long after they chose."""
    if not events.has_times:
        return ["random"]
    is_tracked = "rating" not in events.table and {"session_id", "event"} & set(events.table)
    is_platform_log = is_tracked or not events.watched.all()
    return ["global", "time"] if is_platform_log else ["time"]


def _ready_made(
    events: dict[str, Events], settings: DataSettings, seed: int, notes: list[str]
) -> list[Events]:
    if "valid" in events:
        return [events["train"], events["valid"], events["test"]]
    method = settings.split if settings.split in IN_TIME else "random"
    notes.append(f"There is no valid file, so it is cut from train, as by data.split: {method}.")
    return [*cut_events(events["train"], [method], (0.8, 0.2), seed, notes)[0], events["test"]]


def _whole_percentages(parts: list[Log]) -> Shares:
    """These describe how a split was cut, and say nothing of what test holds."""
    sizes = _sizes(parts)
    first, _, last = np.maximum(np.round(sizes / sizes.sum(), 2), 0.005).tolist()
    return first, round(max(1 - first - last, 0), 3), last


def _sizes(parts: list[Log]) -> np.ndarray:
    return np.array([len(daily_watches(part) if part.repeats else part) for part in parts])


def _shares_of(parts: list[Log]) -> Shares:
    sizes = _sizes(parts)
    valid, test = (float(f"{max(size, 0.5) / sum(sizes):.2g}") for size in sizes[1:])
    return round(max(1 - valid - test, 0.005), 6), valid, test


def _paper(
    log: Log, liked_above: float | None, shares: Shares, seed: int, notes: list[str]
) -> list[Log]:
    train, *held_out = cut(_paper_users(log, liked_above, seed), shares, False, seed)
    why = "that are held out and whose item has no train row, as the paper does"
    held_out = [drop(part, train.popularity[part.item] == 0, why, notes) for part in held_out]
    seen = train.popularity > 0
    catalogue = replace(log.catalogue, table=log.catalogue.table[seen].reset_index(drop=True))
    row = (seen.cumsum() - 1).astype(np.int32)
    return [replace(part, catalogue=catalogue, item=row[part.item]) for part in (train, *held_out)]


def _paper_users(log: Log, liked_above: float | None, seed: int) -> Log:
    scale = Scale.of(log.rating, liked_above)
    liked = log.user[log.rating > scale.liked_above] if scale else log.user
    eligible = np.flatnonzero(np.bincount(liked) >= PAPER_LIKES)
    if not len(eligible):
        raise DataError(
            f"data.split is 'paper', but no user likes {PAPER_LIKES} items. Use 'random'."
        )
    chosen = np.sort(draws.generator(seed, "paper").permutation(eligible)[:PAPER_USERS])
    log = log.take(np.isin(log.user, chosen))
    user = chosen.searchsorted(log.user).astype(np.int32)
    return replace(log, user_ids=log.user_ids[chosen], user=user)
