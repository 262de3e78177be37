import gzip
import json

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from recsandbox.support.errors import ConfigError, DataError
from tests.worlds import SHARED, needs_real_data, split_of, world

CLEAN = (
    "user_id,item_id,rating,timestamp\n007,a,4.5,1706659200\n007,b,2,1706745600\n8,a,3,1706832000\n"
)
DATED = "user_id,item_id,rating,timestamp\n007,a,4.5,{}\n007,b,2,{}\n8,a,3,{}\n"
SPELLINGS = {
    "semicolons.csv": CLEAN.replace(",", ";").replace("4.5", "4,5"),
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "windows.csv": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "wide.csv": CLEAN.encode("utf-16"),
    "title.csv": "Export of user ratings\n\n" + CLEAN,
    "gaps.csv": CLEAN.replace("\n", "\n\n,,,\n"),
    "names.csv": CLEAN.replace("user_id,item_id,rating,timestamp", "User ID, MovieId ,STARS,Time"),
    "joined.csv": CLEAN + CLEAN,
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "iso.csv": DATED.format("2024-01-31", "2024-02-01T01:00+01:00", "2024-02-02"),
    "day-first.csv": DATED.format("31/01/2024", "01/02/2024", "02/02/2024"),
    "month-first.csv": DATED.format("1/31/24", "2/1/24", "2/2/24"),
    "words.csv": DATED.format("31 Jan 2024", "1 Feb 2024", "2 Feb 2024"),
}


def read(path, content, **settings):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    split = split_of(path, **settings)
    return (split.train + split.held_out).interactions


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_file_as_people_save_it_reads_as_a_clean_one(name, tmp_path):
    assert read(tmp_path / name, SPELLINGS[name]).to_numpy().tolist() == [
        ["007", "a", 4.5, 1706659200], ["007", "b", 2, 1706745600], ["8", "a", 3, 1706832000],
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (DATED.format("01/02/2024", "02/02/2024", "03/02/2024"), "day or the month"),
        (DATED.format("2024-01-31", "soon", ""), "cannot read the time 'soon'"),
        (CLEAN.replace("4.5", "good"), "'good' is not a number"),
        (CLEAN.replace("user_id", "who"), "no 'user_id' column.*data.columns"),
        (CLEAN + "9,a,3,1,extra\n", "Cannot read log.csv"),
        (CLEAN.partition("\n")[0], "no rows"),
        ("", "is empty"),
    ],
)
def test_what_cannot_be_read_without_guessing_is_refused(content, message, tmp_path):
    with pytest.raises(DataError, match=message):
        read(tmp_path / "log.csv", content)


def test_columns_can_be_mapped_or_ignored(tmp_path):
    rows = read(
        tmp_path / "log.csv",
        CLEAN.replace("user_id", "who"),
        columns={"user_id": "who", "rating": ""},
    )
    assert list(rows) == ["user_id", "item_id", "timestamp"]


@given(ids=st.lists(st.from_regex(r'\A[0-9a-zNA.,;"é=-]{1,20}\Z'), min_size=1, unique=True))
def test_ids_come_back_exactly_as_given(ids, tmp_path_factory):
    table = pd.DataFrame({"user_id": ids, "item_id": ids})
    rows = read(tmp_path_factory.mktemp("ids") / "log.csv", table.to_csv(index=False))
    assert sorted(rows.item_id.astype(str)) == sorted(ids)


def test_typed_formats_keep_their_types(tmp_path):
    table = pd.DataFrame({"user": ["1", "2"], "item": [2**60 + 1, 5]})
    for name, content in (
        ("a.parquet", table.to_parquet()),
        ("a.jsonl", table.to_json(orient="records", lines=True)),
    ):
        assert read(tmp_path / name, content).to_numpy().tolist() == table.to_numpy().tolist()


@pytest.mark.parametrize(
    "files",
    [
        {"u.data": "1\t1\t5\t9\n", "u.item": "1|Heat (1995)|date||url|0|1|0|0|0|0|1" + "|0" * 12},
        {
            "ratings.csv": "userId,movieId,rating\n1,1,5",
            "movies.csv": "movieId,title,genres\n1,Heat (1995),Action|Crime",
        },
        {
            "x.inter": "user_id:token\titem_id:token\n1\t1",
            "x.item": "item_id:token\ttitle:token_seq\tclass:token_seq\n1\tHeat (1995)\tAction Crime",
        },
        {
            "Films.json": '{"reviewerID": "A", "asin": "B"}',
            "meta_Films.json": '{"asin": "B", "title": "Heat (1995)", "category": ["Action", "Crime"]}',
        },
        {
            "train.txt": "0 0 1 2\n",
            "test.txt": "0 3\n",
            "items.csv": 'id,name,genre\n0,Heat (1995),"Action, Crime"',
        },
    ],
)
def test_each_known_format_is_recognised(files, tmp_path):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert split_of(tmp_path).train.items.iloc[0][["title", "genres"]].tolist() == [
        "Heat (1995)",
        "Action|Crime",
    ]


def test_a_bare_click_log_runs_and_the_report_says_what_is_left_out(run):
    clicks = pd.concat(
        [world()[0][["user_id", "item_id"]], pd.DataFrame({"user_id": [999], "item_id": [1001]})]
    )
    result = run(data={"path": clicks.map("{:06}".format)})
    assert result.verdict.startswith("als wins: it beats popular on watches per session (n_view).")
    assert "000999" in set(result.sessions.user_id)
    assert not {"n_like", "mean_rating"} & set(result.metrics.metric)
    for reason in ("n_like, p_like, mean_rating are left out", "the items have no genres"):
        assert reason in result.report.read_text()


def test_a_thin_log_gets_no_verdict(run):
    assert run(data={"path": world(users=20)[0]}).verdict.startswith(
        "No verdict. The log is too small"
    )
    with pytest.raises(DataError, match="too small"):
        run(data={"path": world(users=2, rows_each=6)[0]})


@needs_real_data
@pytest.mark.parametrize("name", ["agent4rec-cf-data", "amazon-2018", "recbole-ml-100k"])
def test_compare_runs_on_real_files(run, name):
    result = run(data={"path": SHARED / name}, recommenders=["random", "als"])
    assert result.verdict.startswith("als wins")


def test_a_date_format_settles_ambiguous_dates(tmp_path):
    rows = read(
        tmp_path / "log.csv",
        DATED.format("01/02/2024", "02/02/2024", "03/02/2024"),
        date_format="%d/%m/%Y",
    )
    assert rows.timestamp.diff().iloc[1] == 24 * 3600


def test_ids_saved_as_floats_and_genres_in_any_case_read_as_clean_ones(tmp_path):
    (tmp_path / "items.csv").write_text("id,genres\n1,Drama\n2,drama\n3,Drama|War\n")
    (tmp_path / "ratings.csv").write_text("user,item\n1.0,1.0\n1.0,2.0\n")
    log = split_of(tmp_path).train
    assert (log.item_ids.tolist(), log.catalogue.genre_names) == ([1, 2, 3], ["Drama", "War"])


@pytest.mark.parametrize("placeholder", [-1, 99])
def test_a_placeholder_among_the_ratings_is_refused(placeholder):
    ratings, _ = world()
    ratings.loc[::500, "rating"] = placeholder
    with pytest.raises(DataError, match=f"ratings are {placeholder}, which stands out"):
        split_of(ratings)
    assert split_of(ratings, liked_above=3).scale.liked_above == 3


@pytest.mark.parametrize(
    "config", [{"study": "instructions"}, {"recommenders": [{"use": "als", "diversify": 0.5}]}]
)
def test_what_needs_genres_is_refused_without_them(run, config):
    with pytest.raises(ConfigError, match="Name an item table"):
        run(data={"path": world()[0]}, **config)


@pytest.mark.parametrize("first", [2**62, -(2**62), 2**63 + 5])
@pytest.mark.parametrize("name", ["log.parquet", "log.jsonl"])
def test_a_null_among_64_bit_ids_merges_no_users(tmp_path, name, first):
    users = [first + number // 5 for number in range(1000)]
    rows = [{"user_id": user, "item_id": at % 50} for at, user in enumerate([*users, None])]
    if name.endswith("jsonl"):
        (tmp_path / name).write_text("\n".join(map(json.dumps, rows)))
    else:
        kinds = pa.schema(
            {"user_id": pa.uint64() if first > 2**63 else pa.int64(), "item_id": pa.int64()}
        )
        parquet.write_table(pa.Table.from_pylist(rows, kinds), tmp_path / name)
    assert list(map(int, split_of(tmp_path / name).train.user_ids)) == sorted(set(users))


def test_ids_that_were_already_rounded_are_refused(tmp_path):
    rows = pd.DataFrame({"user_id": [2.0**62, None, 2.0**61], "item_id": [1, 2, 3]})
    rows.to_csv(tmp_path / "log.csv", index=False)
    for source in (rows, tmp_path / "log.csv"):
        with pytest.raises(DataError, match="user_id holds ids .* lost their last digits"):
            split_of(source)
