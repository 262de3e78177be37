import numpy as np
import pandas as pd
import pytest

import recsandbox
from recsandbox.data import ageing
from recsandbox.support.errors import DataError
from tests.worlds import DAY, MIDNIGHT, news, shop, split_of, world

NEWS = news()


def calendar_of(path, **settings):
    return split_of(path, **settings).knowledge("train+valid").calendar


def test_articles_age_and_expire_and_groceries_do_not():
    calendar = calendar_of(NEWS)
    assert ageing.last_day_mean(calendar.interest, np.array([2, 3])) == pytest.approx(
        [1 / 4, 1 / 16], rel=0.5
    )
    assert 3 <= calendar.lifetime <= 6
    assert (
        calendar.available(10**3).sum() > 20
    )  # the catalogue stands still once the log's arrivals end
    staples = calendar_of(shop())
    assert (staples.interest == 1).all()
    assert staples.available(100).all()


class Newest:
    days = []

    def fit(self, log):
        self.ids = log.item_ids

    def start_day(self, day):
        self.days.append(day)
        self.ages = day.ages

    def recommend(self, user_id, k, exclude):
        return [item for item in self.ages.sort_values(kind="stable").index if item not in exclude][
            :k
        ]

    may_run_out = True


def unaware(user_id, k, exclude):
    return [item for item in range(200) if item not in exclude][:k]


def test_only_available_items_are_shown_new_ones_are_watched_and_new_users_arrive(tmp_path):
    rivals = [Newest, unaware, "popular", {"use": "random", "explore": 0.5}]
    result = recsandbox.run(
        {"data": {"path": NEWS}, "recommenders": rivals, "timeline": {"days": 3}}, tmp_path
    )
    calendar, shown = calendar_of(NEWS), result.impressions
    for day, rows in shown.groupby("day"):
        assert calendar.available(day)[rows.item_id].all()
    ages = calendar.ages(shown.day.to_numpy(), shown.item_id.to_numpy()).astype(int)
    chances = (
        shown.p_watch[shown.recommender == "Newest"]
        .groupby(ages[shown.recommender == "Newest"])
        .mean()
    )
    assert chances[0] > chances[1] > 2.5 * chances[2] > 0
    assert result.verdict.startswith("Newest wins")
    assert {day.time - calendar.start for day in Newest.days} == {0, DAY, 2 * DAY}
    first = result.sessions.groupby("user_id").day.min().reindex(calendar.log.user_ids)
    is_new = calendar.user_arrivals > 0
    assert is_new.sum() > 5
    np.testing.assert_array_equal(
        first[is_new].fillna(4), np.minimum(calendar.user_arrivals[is_new], 4)
    )


@pytest.mark.parametrize("spell", ["%Y-%m-%d", "%Y%m%d", "%d %b %Y", "%Y-%m-%dT%H:%M:%SZ", 1, 1000])
def test_the_item_table_dates_items_however_it_spells_dates(spell):
    days = pd.Series([-3, 3, None, 20], [1001, 1002, 1003, 1004]) * DAY + MIDNIGHT

    def spelled(seconds):
        return (
            pd.to_datetime(seconds, unit="s").dt.strftime(spell)
            if isinstance(spell, str)
            else seconds * spell
        )

    items = pd.DataFrame(
        {"item_id": days.index, "Published At": spelled(days), "expires": spelled(days + 5 * DAY)}
    )
    rows = world(40)[0].assign(timestamp=lambda t: t.timestamp - t.timestamp.max() + MIDNIGHT - 1)
    calendar = calendar_of(rows, items=items, shares=[0.99, 0, 0.01])
    first = calendar.log.item_ids.get_loc(1001)
    assert [calendar.available(day)[first : first + 4].tolist() for day in (1, 5, 12)] == [
        [True, False, True, False], [False, True, True, False], [False, False, True, False],
    ]  # fmt: skip


def test_unreadable_dates_stop_only_a_timeline(run, data):
    items = pd.read_csv(data / "items.csv").assign(released="soon")
    config = {"data": {"path": data / "ratings.csv", "items": items}, "recommenders": ["popular"]}
    assert len(run(**config).sessions) == 160
    with pytest.raises(DataError, match=r"'released'.*data\.columns\.available_from="):
        run(**config, timeline={"days": 2})


def test_years_the_year_9999_and_day_numbers_serve_as_dates():
    rows, ids = world(40)[0], [1001, 1002]
    for columns, settings in (
        ({"release_date": [1999, 2030], "available_until": "9999-12-31"}, {}),
        ({"available_from": [3, 500]}, {"time_unit": "days"}),
    ):
        log = rows.assign(timestamp=(rows.timestamp - 10**9) // DAY) if settings else rows
        calendar = calendar_of(log, items=pd.DataFrame({"item_id": ids} | columns), **settings)
        assert calendar.available(1)[calendar.log.item_ids.get_indexer(ids)].tolist() == [
            True,
            False,
        ]
