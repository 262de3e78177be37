"""The methods of cutting events into parts."""

from collections.abc import Sequence
from itertools import product
from typing import Literal

import numpy as np
import pandas as pd

from recsandbox.data.events import Events
from recsandbox.data.log import Log
from recsandbox.data.split import parts_of_rows
from recsandbox.data.splitting.pairs import largest_by
from recsandbox.support import draws

Method = Literal["time", "global", "last", "random", "paper"]
IN_TIME = ("time", "global", "last")
FEWEST_TESTED = 0.1
"""A way to cut is of use if this share of users has both a past and a held-out event."""


def cut_events(
    events: Events, methods: Sequence[Method], shares: Sequence[float], seed: int, notes: list[str]
) -> tuple[list[Events], Method]:
    """The parts under the first of `methods` that leaves users to test, and that method.

    Sessions stay whole, unless users have too few for that.
    """
    has_sessions = "session_id" in events.table
    tried = []
    for whole, method in product([True, False] if has_sessions else [False], methods):
        part = _parts(events, method, whole, shares, seed)
        held_out = part == len(shares) - 1
        past, tested = (
            np.bincount(events.user[rows], minlength=len(events.user_ids)) > 0
            for rows in (~held_out, held_out)
        )
        tried.append(
            (min((past & tested).sum() / (past | tested).sum(), FEWEST_TESTED), method, whole, part)
        )
        if tried[-1][0] == FEWEST_TESTED:
            break
    _, method, whole, part = max(tried, key=lambda way: way[0])
    if has_sessions:
        notes.append(
            "Sessions are kept whole."
            if whole
            else "Too few users have several sessions, so sessions are cut."
        )
    return [events.take(part == number) for number in range(len(shares))], method


def _parts(
    events: Events, method: Method, by_session: bool, shares: Sequence[float], seed: int
) -> np.ndarray:
    """The number of each event's part."""
    if method == "global" and not by_session:
        return _by_cut_offs(events.numbers("timestamp"), shares)
    units, unit = _units(events, by_session, by_time=method != "random")
    if method == "global":
        return _by_cut_offs(units.time[unit], shares)
    if method != "last":
        # Users may have few impressions each, and rounding all alike would hold out one of every three.
        luck = draws.uniform(draws.stream(seed, "rounding"), draws.id_keys(events.user_ids))
        rounding = 0.5 if events.watched.all() else luck[units.user]
        return parts_of_rows(units, shares, method == "time", seed, rounding)[unit]
    places, held_out = units.rank_within_user(True, seed), np.flatnonzero(shares)[::-1]
    from_end = units.activity[units.user] - 1 - places
    return np.where(places > 0, held_out.take(from_end, mode="clip"), 0).astype(np.int8)[unit]


def _by_cut_offs(time: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    cut_offs = np.quantile(time, np.minimum(np.cumsum(shares)[:-1], 1), method="lower")
    return cut_offs.searchsorted(time).astype(np.int8)


def _units(events: Events, by_session: bool, by_time: bool) -> tuple[Log, np.ndarray]:
    """What must land in one part, as the rows of a log, and each event's row in it.

    A unit is a session, or else a pair at one time. It is dated by its end, so that nothing in an
    earlier part is later than a cut-off.
    """
    time = events.numbers("timestamp")
    if by_session:
        session = events.table["session_id"].cat.codes.to_numpy().astype(np.int64)
        if (session < 0).any():
            session = np.where(session >= 0, session, session.max() + 1 + _pairs(events, by_time))
        unit = np.unique(events.user * (session.max() + 1) + session, return_inverse=True)[1]
    else:
        unit = _pairs(events, by_time)
    user, item, end = (largest_by(unit, values) for values in (events.user, events.item, time))
    return Log(events.user_ids, events.catalogue, user, item, np.full(len(user), np.nan), end), unit


def _pairs(events: Events, by_time: bool) -> np.ndarray:
    """A number for each event's pair or, if `by_time`, for its pair and time."""
    pairs, unit = np.unique(events.pairs, return_inverse=True)
    if not by_time or len(pairs) == len(events):
        return unit
    moment = pd.factorize(events.numbers("timestamp"), sort=True)[0]
    return np.unique(unit * len(events) + moment, return_inverse=True)[1]
