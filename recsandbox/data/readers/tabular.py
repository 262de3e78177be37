"""From a file, as people really save it, to a table with our column names."""

import ast
import csv
import io
import json
import re
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import charset_normalizer
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv
from pyarrow import parquet

from recsandbox.data.readers.columns import Layout
from recsandbox.data.text_columns import TEXT, typed
from recsandbox.support.errors import DataError, RecsandboxError, one_line

SEPARATORS = ("::", "\t", ",", ";", "|", " ")
HEADER_LINES = 30
"""How far down a file its header may be."""

LARGEST_FILE, SMALL_FILE = 6 * 10**9, 10**8
MOST_EXPANSION = 100
"""Real logs shrink 3 to 20 times. What unpacks to a small file may have shrunk more."""
MOST_ROWS = 500_000_000

File = Path | zipfile.Path
_TEXT = dict.fromkeys([pa.string(), pa.large_string()], TEXT)
_NULLABLE = _TEXT | {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}


def read_table(
    source: File | pd.DataFrame, layout: Layout, header: Sequence[str] | None = None
) -> pd.DataFrame:
    """Read CSV, TSV, Parquet or JSON Lines. `header` names the columns of a format with none.

    The layout's columns get our names. `attrs` holds the file's `name`, the column that each was
    `read_from`, and the names of the `unused` ones.
    """
    name = "the DataFrame" if isinstance(source, pd.DataFrame) else source.name
    try:
        table = source if isinstance(source, pd.DataFrame) else _parse(source, layout, header)
    except RecsandboxError:
        raise
    except (
        OSError,
        ValueError,
        EOFError,
        RecursionError,
        SyntaxError,
        csv.Error,
        zipfile.BadZipFile,
    ) as error:
        raise DataError(
            f"Cannot read {name} ({one_line(error)}). Mend the file or save it again as CSV."
        ) from None
    columns = list(table.columns)
    if missing := layout.missing(columns):
        wanted = " or ".join(f"'{layout.mapped.get(column, column)}'" for column in missing)
        fixes = " ".join(f"--set data.columns.{column}=NAME" for column in missing)
        fix = (
            f"Name yours in the config or with {fixes}"
            if layout.is_log or layout.lenient
            else "Add a header with that name."
        )
        raise DataError(
            f"{name} has no {wanted} column; its header reads {str(columns)[:200]}. {fix}"
        )
    found = layout.match(columns)
    ours = pd.DataFrame({column: table.iloc[:, at] for column, at in found.items()}, copy=False)
    rest = [at for at, column in enumerate(columns) if at not in found.values() and column != ""]
    taken = {*layout.required, *layout.optional}
    kept = [at for at in rest if columns[at] not in taken and columns.count(columns[at]) == 1]
    ours = pd.concat([ours, table.iloc[:, kept]], axis=1).reset_index(drop=True)
    ours = pd.DataFrame({name: typed(ours[name]) for name in ours}, copy=False)
    read_from = {key: columns[at] for key, at in found.items()}
    ours.attrs = {"name": name, "read_from": read_from, "unused": [columns[at] for at in rest]}
    ours.attrs["decimal_comma"] = table.attrs.get("decimal_comma", False)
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
        fields = [name for name in stored.schema_arrow.names if not name.startswith("__index_")]
        return pd.DataFrame({name: _compact(stored.read([name])[0]) for name in fields}, copy=False)
    if kinds & {".xlsx", ".xls", ".ods", ".xz", ".pkl"}:
        raise DataError(f"{file.name} is in a format that is not read. Save it as CSV or Parquet.")
    text = read_text(file).strip("\ufeff\x1a\r\n").removesuffix("\n```")
    if not text or text.isspace():
        raise DataError(f"{file.name} is empty. Point at a file that has rows.")
    if kinds & {".json", ".jsonl", ".ndjson"}:
        # Amazon's files of 2014 hold Python literals.
        parse = ast.literal_eval if text.startswith("{'") else json.loads
        listed = text.lstrip().startswith("[")
        rows = (
            parse(text)
            if listed
            else [parse(row) for row in re.split("[\r\n]", text) if row.strip()]
        )
        # Types are inferred only now, and as nullable ones, or a null would round 64-bit ids.
        return pd.DataFrame(rows, dtype=object).apply(_inferred)
    separator, names, start = _find_header(text, layout, header)
    body = (text[start:] + "\n").encode()
    del text  # a large file is not to be held twice
    # MovieLens's and RecBole's own formats have no quoting, and titles that start with a quote.
    quoted = header is None and ":token" not in str(names[0])
    table = _parse_delimited(body, file.name, separator, names, quoted, len(layout.required))
    del body
    columns, cells = table.columns[::-1], {}
    del table
    for at in range(len(names)):  # one at a time, so that each column's text can be let go
        column = columns.pop()
        cells[at] = _compact(_as_integers(column) if layout.is_log else column)
    frame = pd.DataFrame(cells, copy=False).set_axis(names, axis=1)
    frame.attrs["decimal_comma"] = separator != ","
    return frame


def _as_integers(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """A column as integers if every cell prints back unchanged, and otherwise as it is."""
    with suppress(pa.ArrowInvalid):
        text[:100].cast(pa.int64())  # a long column of words is slow to fail
        numbers = text.cast(pa.int64())
        if not text.null_count and numbers.cast(pa.string()).equals(text):
            return numbers
    return text


def _compact(column: pa.ChunkedArray) -> pd.Series:
    """A column for pandas, with integers in 32 bits where they fit."""
    if column.null_count:
        # Plain integers have no empty value, so one null would send 64-bit ids through floats.
        return column.to_pandas(types_mapper=_NULLABLE.get)
    with suppress(pa.ArrowInvalid):
        column = column.cast(pa.int32()) if column.type == pa.int64() else column
    return column.to_pandas(types_mapper=_TEXT.get)


def _inferred(cells: pd.Series) -> pd.Series:
    if pd.api.types.infer_dtype(cells) != "integer":
        return cells.infer_objects()
    with suppress(OverflowError):
        return cells.astype("Int64")
    return cells


def _parse_delimited(
    body: bytes, name: str, separator: str, names: Sequence[str | int], quoted: bool, fewest: int
) -> pa.Table:
    if separator == "::":
        body, separator = body.replace(b"::", b"\x1f"), "\x1f"
    if body.isspace():
        raise DataError(f"{name} has a header but no rows. Point at a file that has rows.")
    uneven: list[list[str | None]] = []

    def keep_uneven(row: arrow_csv.InvalidRow) -> str:
        cells = _cells(row.text, separator)
        if any(cells[len(names) :]) or (any(cells) and len(cells) < fewest):
            return "error"
        uneven.append([*cells, *[None] * len(names)][: len(names)])
        return "skip"

    slots = [str(at) for at in range(len(names))]
    table = arrow_csv.read_csv(
        pa.py_buffer(body),
        arrow_csv.ReadOptions(column_names=slots),
        arrow_csv.ParseOptions(
            delimiter=separator,
            quote_char='"' if quoted else False,
            newlines_in_values=quoted and b'"' in body,
            invalid_row_handler=keep_uneven,
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(slots, pa.string())),
    )
    return pa.concat_tables(
        [
            table,
            pa.Table.from_pylist(
                [dict(zip(slots, row, strict=True)) for row in uneven], table.schema
            ),
        ]
    )


def _find_header(
    text: str, layout: Layout, header: Sequence[str] | None
) -> tuple[str, Sequence[str | int], int]:
    """The separator, the column names, and where the rows start."""
    lines = text[:1_000_000].splitlines(keepends=True)[:HEADER_LINES]
    likeliest = max(SEPARATORS[:-1], key=lambda mark: lines[0].count(mark) * len(mark))
    if header is not None:
        return likeliest, list(header), 0
    candidates = []
    by_position = any(isinstance(name, int) for name in layout.mapped.values())
    for number, line in enumerate([] if by_position else lines):
        for mark in SEPARATORS:
            names = _cells(line, mark)
            if not layout.missing(names):
                # A title may mention users and items too, but names fewer columns than the header.
                strength = (mark != " ", len(layout.match(names)), len(names), -number)
                candidates.append((strength, mark, names, sum(map(len, lines[: number + 1]))))
    if candidates:
        return max(candidates, key=lambda candidate: candidate[0])[1:]
    # The table starts at the first line that has as many cells as the later ones.
    filled = [line for line in lines if any(map(str.isalnum, line))] or lines
    mark = next((mark for mark in SEPARATORS if len(_cells(filled[-1], mark)) > 1), likeliest)
    width = len(_cells(filled[-1], mark))
    number = lines.index(next(line for line in filled if len(_cells(line, mark)) >= width))
    names, start = _cells(lines[number], mark), sum(map(len, lines[:number]))
    if not (layout.is_log and _are_values(names)):
        return mark, names, start + len(lines[number])
    numbered = names == [str(at) for at in range(len(names))]  # as pandas saves unnamed columns
    return mark, range(1, len(names) + 1), start + len(lines[number]) * numbered


def _are_values(cells: list[str]) -> bool:
    """Whether a line is a row of data: a header has no number, and not a digit in every name."""
    numbers = any(re.fullmatch(r"-?\d+([.,]\d+)?", cell) for cell in cells)
    return numbers or all(re.search(r"\d", cell) for cell in cells)


def _cells(line: str, separator: str) -> list[str]:
    line = line.rstrip("\r\n").replace(separator, "\x1f") if separator == "::" else line
    reader = csv.reader([line], delimiter=separator if len(separator) == 1 else "\x1f")
    return [cell.strip() for cell in next(reader, [])]
