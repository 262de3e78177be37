"""From a file, as people really save it, to a table with our column names."""

import csv
import io
import json
import re
import zipfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import charset_normalizer
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv
from pyarrow import parquet

from recsandbox.support.errors import DataError, RecsandboxError, one_line

USUAL_NAMES = {
    "user_id": "userid user uid reviewerid customerid customer visitorid memberid useridx",
    "item_id": "itemid movieid parentasin asin productid item iid movie product bookid isbn songid "
    "trackid articleid businessid gameid animeid videoid contentid sku itemidx",
    "rating": "rating overall stars ratings score bookrating userrating",
    "timestamp": "timestamp unixreviewtime time datetime date ts createdat ratedat eventtime "
    "clickedat viewedat watchedat eventdate",
    "title": "title movietitle name moviename itemname productname booktitle",
    "genres": "genres genre class categories category tags",
    "description": "description summary overview plot",
    "year": "year releaseyear",
    "rank": "rank position",
}
SEPARATORS = ("::", "\t", ",", ";", "|", " ")
HEADER_LINES = 30
"""How far down a file its header may be."""

LARGEST_FILE, SMALL_FILE = 6 * 10**9, 10**8
MOST_EXPANSION = 100
"""Real logs shrink 3 to 20 times. What unpacks to a small file may have shrunk more."""
MOST_ROWS = 500_000_000

File = Path | zipfile.Path
_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}


@dataclass(frozen=True)
class Layout:
    """The columns to look for."""

    required: Sequence[str]
    optional: Sequence[str] = ()
    mapped: Mapping[str, str] = field(default_factory=dict)
    """The user's own name for any of them."""

    def match(self, header: Sequence[object]) -> dict[str, int]:
        """The position in `header` of each column that it has."""
        plain = [_plain(name) for name in header]
        found = {}
        for column in (*self.required, *self.optional):
            usual = USUAL_NAMES.get(column, _plain(column)).split()
            names = usual + ["id"] * (self.required == ("item_id",) and column == "item_id")
            if column in self.mapped:
                names = [_plain(self.mapped[column]), *names * (len(self.required) == 1)]
            if name := next((name for name in names if name and name in plain), None):
                found[column] = plain.index(name)
        return found

    def missing(self, header: Sequence[object]) -> list[str]:
        """The required or mapped columns that `header` lacks."""
        named = [column for column in self.optional if self.mapped.get(column)]
        return [column for column in (*self.required, *named) if column not in self.match(header)]


def read_table(
    source: File | pd.DataFrame, layout: Layout, header: Sequence[str] | None = None
) -> pd.DataFrame:
    """Read CSV, TSV, Parquet or JSON Lines. `header` names the columns of a format with none."""
    name = "the DataFrame" if isinstance(source, pd.DataFrame) else source.name
    try:
        table = source if isinstance(source, pd.DataFrame) else _parse(source, layout, header)
    except RecsandboxError:
        raise
    except (OSError, ValueError, EOFError, RecursionError, csv.Error, zipfile.BadZipFile) as error:
        raise DataError(
            f"Cannot read {name} ({one_line(error)}). Mend the file or save it again as CSV."
        ) from None
    columns = list(table.columns)
    if missing := layout.missing(columns):
        wanted = " or ".join(f"'{layout.mapped.get(column, column)}'" for column in missing)
        fixes = " ".join(f"--set data.columns.{column}=NAME" for column in missing)
        raise DataError(
            f"{name} has no {wanted} column; its header reads {str(columns)[:200]}. Add a header "
            f"line, or name your columns in the config or with {fixes}"
        )
    found = layout.match(columns)
    ours = pd.DataFrame({column: table.iloc[:, at] for column, at in found.items()})
    rest = [
        at
        for at, column in enumerate(columns)
        if at not in found.values() and column not in USUAL_NAMES and columns.count(column) == 1
    ]
    ours = pd.concat([ours, table.iloc[:, rest]], axis=1).reset_index(drop=True)
    ours.attrs = {"name": name, "read_from": {key: columns[at] for key, at in found.items()}}
    return ours


def read_text(file: File) -> str:
    """A file's text, unpacked and decoded."""
    text = charset_normalizer.from_bytes(
        _read_bytes(file), cp_isolation=["ascii", "utf_8", "utf_16", "cp1252"], threshold=1
    ).best()
    if text is None:
        raise DataError(f"{file.name} is not a text table. Save it as CSV in UTF-8.")
    return str(text)


def _read_bytes(file: File) -> bytes:
    codec = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}.get(Path(file.name).suffix.lower())
    stored = (
        file.stat().st_size if isinstance(file, Path) else file.root.getinfo(file.at).compress_size
    )
    most = min(max(MOST_EXPANSION * stored, SMALL_FILE), LARGEST_FILE)
    with file.open("rb") as raw:
        stream = pa.input_stream(raw, compression=codec) if codec else raw
        whole = io.BytesIO()
        while stored <= most and whole.tell() <= most and (block := stream.read(1 << 24)):
            whole.write(block)
    if max(stored, whole.tell()) > most:
        raise DataError(
            f"{file.name} holds more than {most / 1e6:,.0f} MB. A file may hold {LARGEST_FILE / 1e9:g} GB, "
            f"and expand {MOST_EXPANSION} times. Unpack it yourself if you trust it, or bring a sample."
        )
    return whole.getvalue()


def _parse(file: File, layout: Layout, header: Sequence[str] | None) -> pd.DataFrame:
    kinds = {suffix.lower() for suffix in Path(file.name).suffixes}
    if kinds & {".parquet", ".pq"}:
        stored = parquet.ParquetFile(pa.BufferReader(_read_bytes(file)))
        if stored.metadata.num_rows > MOST_ROWS:
            raise DataError(f"{file.name} has more than {MOST_ROWS:,} rows. Bring a sample.")
        # Plain integers have no empty value, so one null would send 64-bit ids through floats.
        return stored.read().to_pandas(types_mapper=_NULLABLE.get)
    if kinds & {".xlsx", ".xls", ".ods", ".xz", ".pkl"}:
        raise DataError(f"{file.name} is in a format that is not read. Save it as CSV or Parquet.")
    text = read_text(file).strip("\ufeff\x1a\r\n").removesuffix("\n```")
    if not text.strip():
        raise DataError(f"{file.name} is empty. Point at a file that has rows.")
    if kinds & {".json", ".jsonl", ".ndjson"}:
        listed = text.lstrip().startswith("[")
        rows = (
            json.loads(text)
            if listed
            else [json.loads(row) for row in re.split("[\r\n]", text) if row.strip()]
        )
        # Types are inferred only now, and as nullable ones, for the same reason.
        return pd.DataFrame(rows, dtype=object).apply(_inferred)
    return _parse_delimited(text, file.name, layout, header)


def _inferred(cells: pd.Series) -> pd.Series:
    if pd.api.types.infer_dtype(cells) != "integer":
        return cells.infer_objects()
    with suppress(OverflowError):
        return cells.astype("Int64")
    return cells


def _parse_delimited(
    text: str, name: str, layout: Layout, header: Sequence[str] | None
) -> pd.DataFrame:
    separator, names, start = _find_header(text, layout, header)
    body = text[start:].encode()
    if separator == "::":
        body, separator = body.replace(b"::", b"\x1f"), "\x1f"
    if not body.strip():
        raise DataError(f"{name} has a header but no rows. Point at a file that has rows.")
    # MovieLens's and RecBole's own formats have no quoting, and titles that start with a quote.
    quoted = header is None and ":token" not in names[0]
    uneven: list[list[str | None]] = []

    def keep_uneven(row: arrow_csv.InvalidRow) -> str:
        cells = _cells(row.text, separator)
        if any(cells[len(names) :]) or (any(cells) and len(cells) < len(layout.required)):
            return "error"
        uneven.append([*cells, *[None] * len(names)][: len(names)])
        return "skip"

    slots = [str(at) for at in range(len(names))]
    table = arrow_csv.read_csv(
        pa.py_buffer(body + b"\n"),
        arrow_csv.ReadOptions(column_names=slots),
        arrow_csv.ParseOptions(
            delimiter=separator,
            quote_char='"' if quoted else False,
            newlines_in_values=quoted and b'"' in body,
            invalid_row_handler=keep_uneven,
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(slots, pa.string())),
    ).to_pandas()
    if uneven:
        table = pd.concat([table, pd.DataFrame(uneven, columns=slots, dtype="str")])
    return table.set_axis(names, axis=1)


def _find_header(
    text: str, layout: Layout, header: Sequence[str] | None
) -> tuple[str, list[str], int]:
    """The separator, the column names, and where the rows start."""
    lines = text[:1_000_000].splitlines(keepends=True)[:HEADER_LINES]
    likeliest = max(SEPARATORS[:-1], key=lambda mark: lines[0].count(mark) * len(mark))
    if header is not None:
        return likeliest, list(header), 0
    candidates = []
    for number, line in enumerate(lines):
        for mark in SEPARATORS:
            names = _cells(line, mark)
            if not layout.missing(names):
                # A title may mention users and items too, but names fewer columns than the header.
                strength = (mark != " ", len(layout.match(names)), -number)
                candidates.append((strength, mark, names, sum(map(len, lines[: number + 1]))))
    if not candidates:
        return likeliest, _cells(lines[0], likeliest), len(lines[0])
    return max(candidates, key=lambda candidate: candidate[0])[1:]


def _cells(line: str, separator: str) -> list[str]:
    line = line.rstrip("\r\n").replace(separator, "\x1f") if separator == "::" else line
    reader = csv.reader([line], delimiter=separator if len(separator) == 1 else "\x1f")
    return [cell.strip() for cell in next(reader, [])]


def _plain(name: object) -> str:
    """'User ID', 'userId' and RecBole's 'user_id:token' are all 'userid'."""
    return re.sub(r":(token|float)(_seq)?$|[\W_]", "", str(name).lower())
