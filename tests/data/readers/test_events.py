import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest
import yaml
from typer.testing import CliRunner

from recsandbox.cli import app
from recsandbox.data.loading import load
from recsandbox.experiments.config.loading import read_config
from recsandbox.support.errors import DataError
from tests.worlds import SHARED, needs_real_data, split_of, world

ROWS = world(users=40)[0]
SHOWN = ROWS.drop(columns="rating").assign(clicked=(ROWS.rating > 2).astype(int))


def events_of(split):
    parts = (split.train, split.valid, split.test)
    return pd.concat([part.events for part in parts]).sort_values(
        ["timestamp", "item_id"], ignore_index=True
    )


def saved(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def cli(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).output


@pytest.mark.parametrize(
    "outcome",
    [
        {"is_click": SHOWN.clicked},
        {"Clicked": SHOWN.clicked.map({1: "TRUE", 0: "FALSE"})},
        {"label": 2 * SHOWN.clicked - 1},
        {"clicked": SHOWN.clicked.map({1: "yes", 0: ""})},
        {"click": 3 * SHOWN.clicked},
        {"clicked_at": SHOWN.clicked.map({1: "2024-01-31 18:30 UTC", 0: ""})},
        {"type": SHOWN.clicked.map({1: "Click", 0: "Impression"})},
    ],
    ids=lambda outcome: next(iter(outcome)),
)
def test_a_skip_is_never_a_choice(outcome, tmp_path):
    SHOWN.drop(columns="clicked").assign(**outcome).to_csv(tmp_path / "log.csv", index=False)
    split = split_of(tmp_path)
    assert (split.reading.kind, split.method) == ("impressions", "global")
    assert len(split.past + split.test) == SHOWN.clicked.sum() == events_of(split).watched.sum()
    assert len(events_of(split)) == len(SHOWN)


@pytest.mark.parametrize(
    ("columns", "question", "kinds"),
    [
        ({"engaged": SHOWN.clicked}, "responded", ["impressions", "choices"]),
        ({"label": SHOWN.clicked, "rating": ROWS.rating * SHOWN.clicked},
         "responded", ["impressions", "choices"]),
        ({"skipped": 1 - SHOWN.clicked}, "responded", ["impressions", "choices"]),
        ({"clicks": SHOWN.clicked * ROWS.rating}, "responded", ["impressions", "choices"]),
        ({"time": ROWS.rating, "date": 20240101 + ROWS.index % 9}, "hold the time", ["choices"] * 2),
        ({"behavior": SHOWN.clicked + 7}, "what does '7', '8' in 'behavior' mean", ["choices"] * 2),
        ({"action": SHOWN.clicked.map({1: "user's tap", 0: "view"})}, "what does", ["choices"] * 2),
        ({"start time": ROWS.timestamp, "end time": ROWS.timestamp + 9}, "hold the time", ["choices"] * 2),
    ],
)  # fmt: skip
def test_a_column_in_doubt_is_asked_about_and_each_answer_works(columns, question, kinds, tmp_path):
    ROWS[["user_id", "item_id"]].assign(**columns).to_csv(tmp_path / "log.csv", index=False)
    with pytest.raises(DataError, match=question) as asked:
        split_of(tmp_path)
    answers = re.findall(r"--set (?:'.*'|\S+=$)", str(asked.value))
    found = [json.loads(cli("inspect", tmp_path, "--json", *shlex.split(each))) for each in answers]
    assert [each["kind"] for each in found] == kinds
    assert len(found[1]["unused"]) == len(found[0]["unused"]) + 1


def test_what_describes_the_user_or_the_item_is_no_outcome_or_time():
    log = ROWS[["user_id", "item_id"]].assign(
        premium=ROWS.user_id % 2, released=pd.to_datetime(ROWS.item_id, unit="D").astype("str")
    )
    split = split_of(log)
    assert (split.reading.unused, split.method) == (["premium", "released"], "random")


def test_times_in_two_units_or_two_columns_keep_their_order():
    mixed = ROWS.assign(timestamp=ROWS.timestamp * np.where(ROWS.index % 2, 1000, 1))
    moments = pd.to_datetime(ROWS.timestamp, unit="s")
    apart = ROWS.drop(columns="timestamp").assign(
        date=moments.dt.strftime("%Y-%m-%d"), time=moments.dt.strftime("%H:%M:%S")
    )
    assert split_of(mixed).digest == split_of(apart).digest == split_of(ROWS).digest


def test_minds_slates_become_impressions_and_history(tmp_path):
    lines = [
        f"{day}{user}\tU{user}\t11/{day}/2019 9:05:58 AM\tN1 N2\tN{day}3-0 N{day}4-1 N{day}5-0"
        for day in range(1, 6) for user in (1, 2)
    ]  # fmt: skip
    files = {
        "behaviors.tsv": "\n".join(lines),
        "news.tsv": 'N1\tsports\tgolf\t"Fore"\tText\t\t[]\t[]',
    }
    split = split_of(saved(tmp_path, files))
    assert (split.reading.rows, split.reading.watched_share, split.reading.unused) == (
        30,
        1 / 3,
        [],
    )
    assert split.train.interactions.item_id.unique().tolist() == ["N1", "N2", "N14", "N24", "N34"]
    assert split.test.events.timestamp.unique().tolist() == [
        pd.Timestamp("2019-11-05 09:05:58").timestamp()
    ]
    assert split.train.items.iloc[0][["title", "genres"]].tolist() == ['"Fore"', "sports"]


@pytest.mark.parametrize("name", ["behaviors.parquet", "log.csv", "log.jsonl"])
def test_a_slate_with_lists_of_shown_and_clicked_ids(name, tmp_path):
    slates = pd.DataFrame(
        {"user_id": 1, "time": [1, 2, 3], "shown": [[7, 8], [9, 7], [5]], "clicked": [[8], [], [5]]}
    )
    if name.endswith("parquet"):
        ebnerd = {"shown": "article_ids_inview", "clicked": "article_ids_clicked"}
        content = slates.rename(columns=ebnerd).assign(article_id=None).to_parquet()
    else:
        content = (
            slates.to_csv(index=False)
            if "csv" in name
            else slates.to_json(orient="records", lines=True)
        )
    events = events_of(split_of(saved(tmp_path, {name: content}), split="time"))
    assert list(zip(events.item_id, events.watched, strict=True)) == [
        (7, 0),
        (8, 1),
        (7, 0),
        (9, 0),
        (5, 1),
    ]
    assert name.endswith("parquet") or events.position.tolist() == [1, 2, 2, 1, 1]


def test_files_with_no_header(tmp_path):
    def read(table, title="", **settings):
        text = title + table.to_csv(header=False, index=False, sep=";")
        return split_of(saved(tmp_path, {"x.csv": text}), **settings).digest

    turned = {"user_id": 4, "item_id": 3, "rating": 2}
    assert read(ROWS) == read(ROWS, "Export of 2024\n\n") == split_of(ROWS).digest
    assert read(ROWS.iloc[:, ::-1], columns=turned) == split_of(ROWS).digest
    amazon = ROWS.assign(
        item_id="B00000" + ROWS.item_id.astype("str"),
        user_id="AXXXXXXXXX" + ROWS.user_id.astype("str"),
    )
    assert read(amazon[["item_id", "user_id", "rating", "timestamp"]]) == read(amazon)


def test_a_fold_of_ml_100k_is_taken_as_it_is(tmp_path):
    def text(rows):
        return rows.to_csv(header=False, index=False, sep="\t")

    saved(tmp_path, {"u1.base": text(ROWS[ROWS.index % 5 > 0]), "u1.test": text(ROWS[::5])})
    assert len(split_of(tmp_path).test) == len(ROWS[::5])
    saved(tmp_path, {"u2.base": text(ROWS[1:]), "u2.test": text(ROWS[:1])})
    with pytest.raises(DataError, match=r"Cannot tell which file.*u1.base"):
        split_of(tmp_path)
    assert len(split_of(tmp_path / "u1.base").test) == len(ROWS[::5])
    assert split_of(saved(tmp_path, {"u.data": text(ROWS)})).method == "time"


def test_amazons_files_of_2014(tmp_path):
    files = {
        "reviews_Toys_5.json": '{"reviewerID": "A", "asin": "B", "overall": 5.0}',
        "meta_Toys.json": """{'asin': 'B', 'title': "Al's", 'categories': [['Toys', 'Cars'], ['Gifts']]}""",
    }
    items = split_of(saved(tmp_path, files)).train.items
    assert items.iloc[0][["title", "genres"]].tolist() == ["Al's", "Toys|Cars|Gifts"]


def test_kuairand_as_published(tmp_path):
    log = SHOWN.set_axis(["user_id", "video_id", "time_ms", "is_click"], axis=1).assign(
        date=20220425
    )
    files = {
        "LICENSE": "", "data/log_standard_4_08_to_4_21_pure.csv": log[:99].to_csv(index=False),
        "data/log_standard_4_22_to_5_08_pure.csv": log[99:].to_csv(index=False),
        "data/log_random_4_22_to_5_08_pure.csv": log.to_csv(index=False),
        "data/video_features_basic_pure.csv": 'video_id,tag\n1001,"39,68"',
    }  # fmt: skip
    split = split_of(saved(tmp_path, files))
    assert (split.reading.rows, split.reading.columns["timestamp"]) == (len(log), "time_ms")
    assert split.train.items.genres[0] == "39|68"
    assert "Not read from the folder: log_random_4_22_to_5_08_pure.csv." in split.notes


def test_a_plug_in_gets_the_events_of_train_and_history_but_no_user_table(run):
    class Curious:
        def fit(self, log):
            seen.append(log)

        def score(self, user_ids):
            return np.zeros((len(user_ids), seen[0].shape[1]))

    seen, (rows, items) = [], world()
    log = rows.drop(columns="rating").assign(
        clicked=rows.rating > 2, tab=rows.user_id % 3, price=2.5
    )
    data = {
        "path": log, "items": items.assign(brand="Acme"), "context": ["tab"],
        "history": pd.DataFrame({"user": [1], "item": [5000]}),
        "users": pd.DataFrame({"id": [2, 1], "plan": ["free", "paid"]}),
    }  # fmt: skip
    run(data=data, recommenders=[Curious])
    events, split = seen[0].events, split_of(**data)
    assert list(events) == ["user_id", "item_id", "watched", "timestamp", "value", "tab"]
    assert (events.item_id[0], len(events)) == (5000, pytest.approx(0.6 * len(log), abs=2))
    assert events.timestamp.max() < split.valid.time.min()
    assert seen[0].interactions.timestamp.is_monotonic_increasing
    assert (len(seen[0].interactions), seen[0].items.brand[0]) == (events.watched.sum(), "Acme")
    assert (split.users.plan[1], split.reading.unused) == ("paid", [])
    with pytest.raises(DataError, match="'tabs' is no spare column"):
        split_of(log, context=["tabs"])


def test_init_writes_its_guesses_and_they_change_nothing(tmp_path):
    log = ROWS.set_axis(["CustomerID", "StockCode", "kind", "InvoiceDate"], axis=1).assign(note="x")
    log["kind"] = np.where(log.kind > 3, "Purchase", "view")
    log.to_csv(tmp_path / "shop.csv", index=False)
    cli("init", tmp_path / "shop.csv", "--out", config := tmp_path / "config.yaml")
    assert yaml.safe_load(config.read_text())["data"] == {
        "path": "./shop.csv", "events": {"Purchase": "liked", "view": "watched"}, "split": "global",
        "columns": {"user_id": "CustomerID", "item_id": "StockCode", "timestamp": "InvoiceDate",
                    "event": "kind"},
    }  # fmt: skip
    assert "# Not used: 'note'" in config.read_text()
    assert load(read_config(config).data).digest == split_of(tmp_path / "shop.csv").digest


@needs_real_data
@pytest.mark.parametrize(
    ("file", "user", "item", "watched", "liked"),
    [
        ("kuairand/impressions.parquet", "user_id", "video_id", "is_click == 1", "is_like == 1"),
        ("kuairec/log.parquet", "user_id", "item_id", None, None),
        ("globo/clicks.parquet", "user_id", "click_article_id", None, None),
        ("complete-journey/transactions.parquet", "household_id", "product_id", None, None),
        (
            "deskdrop/users_interactions.csv.gz",
            "personId",
            "contentId",
            None,
            "eventType != 'VIEW'",
        ),
    ],
)
def test_inspect_agrees_with_pandas_on_real_logs(file, user, item, watched, liked):
    rows = (pd.read_csv if "csv" in file else pd.read_parquet)(SHARED / file)
    chosen = rows.query(watched) if watched else rows
    found = json.loads(cli("inspect", (SHARED / file).parent, "--json"))
    assert [found[key] for key in ("rows", "users", "items", "watched_share", "liked_share")] == [
        len(rows), rows[user].nunique(), rows[item].nunique(), len(chosen) / len(rows),
        liked and len(chosen.query(liked)) / len(chosen),
    ]  # fmt: skip
    assert {*found["columns"].values(), *found["unused"]} == set(rows)


def test_events_and_users_as_a_european_spreadsheet_saves_them(tmp_path):
    log, users = (
        SHOWN.assign(price=1234.5, weight=0.5),
        pd.DataFrame({"spend": [2.5], "user_id": 1}),
    )
    spelled = log.assign(price="1.234,5", clicked=log.clicked == 1)
    files = {
        f"{name}.csv": ("Export\r\n" + table.to_csv(index=False, sep=";", decimal=",")).encode(
            "utf-16"
        )
        for name, table in (("log", spelled), ("users", users))
    }
    split = split_of(saved(tmp_path, files), users=tmp_path / "users.csv")
    assert split.digest == split_of(log, users=users).digest


def test_names_with_spaces_are_no_slates_and_stay_whole_in_one(tmp_path):
    named = SHOWN.assign(
        item_id="Red Shoe " + SHOWN.item_id.astype("str"), clicked=2.0 * SHOWN.clicked
    )
    assert split_of(named).reading.rows == len(SHOWN)
    slates = """user,time,item_ids,clicked\n1,1,"['Red Shoe', 'Hat']","[0, 1]"\n1,2,"['Cap']",[1]"""
    events = events_of(split_of(saved(tmp_path, {"log.csv": slates}), split="time"))
    assert dict(zip(events.item_id, events.watched, strict=True)) == {
        "Red Shoe": 0,
        "Hat": 1,
        "Cap": 1,
    }


def test_a_log_that_rates_every_row_has_no_skips():
    log = ROWS.assign(action="rate", label=(ROWS.rating > 3).astype(int), watched=ROWS.index % 3)
    split = split_of(log)
    assert (split.reading.kind, split.method, len(split.reading.unused)) == ("choices", "time", 3)


def test_dates_are_not_taken_for_items_or_ratings_in_a_file_with_no_header(tmp_path):
    days = pd.to_datetime(ROWS.timestamp, unit="s")
    gowalla = pd.concat([ROWS.user_id, days, ROWS.item_id], axis=1).to_csv(
        header=False, index=False
    )
    with pytest.raises(DataError, match=r"column 2 holds dates.*item_id=3"):
        split_of(saved(tmp_path, {"log.csv": gowalla}))
    assert split_of(tmp_path, columns={"item_id": 3}).reading.columns["timestamp"] == 2
    numbered = (
        ROWS.iloc[:, :2].assign(day=days.dt.strftime("%Y%m%d")).to_csv(header=False, index=False)
    )
    assert split_of(saved(tmp_path, {"log.csv": numbered})).reading.columns["timestamp"] == 3


def test_a_history_from_the_future_is_refused():
    with pytest.raises(DataError, match=r"1 rows of data.history are later"):
        split_of(SHOWN, history=pd.DataFrame({"user": [1], "item": 7, "time": 2 * 10**9}))


def test_whole_numbers_with_leading_zeros_stay_text_in_any_column(tmp_path):
    log = ROWS.assign(item_id=ROWS.item_id.map("{:06}".format), shelf="007", big=2**40)
    events = split_of(saved(tmp_path, {"log.csv": log.to_csv(index=False)})).train.events
    assert (events.item_id[0][:2], events.shelf[0], events.big[0]) == ("00", "007", 2**40)


def test_rows_of_totals_and_of_units_take_no_column_from_its_role(tmp_path):
    log = SHOWN.assign(liked=SHOWN.clicked, price=2.5)
    others = pd.DataFrame({"user_id": ["", "Total"], "liked": ["", 50], "price": ["$", 99]})
    text = pd.concat([others[:1], log.astype(object), others[1:]])[log.columns].to_csv(index=False)
    files = saved(tmp_path, {"log.csv": text})
    assert split_of(files).digest == split_of(log).digest
