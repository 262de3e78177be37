"""Finding which files of a folder or zip hold the log, its ready-made parts and the items."""

import re
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

from recsandbox.data.readers.tabular import File
from recsandbox.support.errors import DataError

PARTS = ("train", "valid", "test")
_TABLE = r"\.(csv|tsv|txt|dat|parquet|pq|jsonl?|ndjson|inter|item|data)(\.(gz|bz2|zst))?"
_PART = (
    rf"(?P<set>.*[._-])?(?P<part>train|valid|validation|val|dev|test|part[123]){_TABLE}"
    r"|(?P<fold>.*)\.(?P<side>base|test)"
)
_ANY_TABLE = rf"(?!readme).*{_TABLE}|{_PART}"
_SPELLINGS = {"base": "train", "validation": "valid", "val": "valid", "dev": "valid"}
_LOG_NAMES = (
    rf"(ratings?|interactions){_TABLE}", r"u\.data", r".*\.inter",
    rf"(impressions|events|behaviors|clicks|transactions|log){_TABLE}",
)  # fmt: skip
_SHARDS = rf"log_standard_.*{_TABLE}"
"""KuaiRand's production log comes in several files."""
_ITEM_NAMES = (
    rf"(items|movies|movie_detail|products|meta_.*){_TABLE}", r".*\.item",
    rf"(articles|news|video_features_basic.*){_TABLE}",
)  # fmt: skip
_ITEMS_BESIDE = {
    "ratings.dat": "movies.dat", "ratings.csv": "movies.csv", "u.data": "u.item",
    "behaviors.tsv": "news.tsv",
}  # fmt: skip
"""These formats name the item file after the log, so a neighbour is known to belong."""


@dataclass
class Files:
    """The files of each part, or of the whole log under `all`, and the item table if there is one."""

    logs: dict[str, list[File]]
    items: File | None
    others: list[str] = field(default_factory=list)
    """The names of the folder's other tables."""


def locate(path: Path) -> Files:
    """The files of the data set at a path. It raises DataError where there is more than one."""
    if path.is_file() and path.suffix.lower() != ".zip":
        return _beside(path)
    files = _list(path)
    items = next((found[0] for name in _ITEM_NAMES if (found := _named(files, name))), None)
    tables = [f for f in _named(files, _ANY_TABLE) if f is not items]
    tables = [file for file in tables if not _is_note(file)] or tables
    logs = _logs(path, tables)
    used = [file.name for part in logs.values() for file in part]
    return Files(logs, items, [file.name for file in tables if file.name not in used])


def _is_note(file: File) -> bool:
    """Whether it is a short text in words, such as a licence notice."""
    if not file.name.lower().endswith(".txt") or re.fullmatch(_PART, file.name.lower()):
        return False
    with file.open("rb") as text:
        start = text.read(2000)
    return len(start) < 2000 and bool(re.search(rb"[a-z]{2} [a-z]{2}", start))


def _beside(file: Path) -> Files:
    test = file.with_suffix(".test")
    is_fold = file.suffix == ".base" and test.is_file()
    items = file.with_name(
        "u.item" if is_fold else _ITEMS_BESIDE.get(file.name, f"{file.stem}.item")
    )
    logs: dict[str, list[File]] = {"train": [file], "test": [test]} if is_fold else {"all": [file]}
    return Files(logs, items if items.is_file() else None)


def _logs(path: Path, tables: list[File]) -> dict[str, list[File]]:
    sets = _sets_of_parts(tables)
    whole = [parts for parts in sets.values() if "train" in parts and "test" in parts]
    if len(whole) == 1:
        return {part: [whole[0][part]] for part in PARTS if part in whole[0]}
    if shards := _named(tables, _SHARDS):
        return {"all": shards}
    named = next((found for name in _LOG_NAMES if (found := _named(tables, name))), tables)
    if len(named) == 1 and (named is not tables or not sets):
        return {"all": named}
    if len(sets) == 1:
        absent = "test" if "train" in next(iter(sets.values())) else "train"
        raise DataError(f"{path} looks already split but has no {absent} file. Add that file.")
    names = ", ".join(file.name for file in named[:8]) or "no table"
    raise DataError(
        f"Cannot tell which file in {path} is the log ({names}). Point at it, or put one set of "
        "train and test files in a folder of their own."
    )


def _sets_of_parts(tables: list[File]) -> dict[str, dict[str, File]]:
    """Files named as parts, by what else their names share: `shop_train.csv`, `u1.base`."""
    sets: dict[str, dict[str, File]] = {}
    for file in tables:
        if found := re.fullmatch(_PART, file.name.lower()):
            part = found["part"] or found["side"]
            sets.setdefault(found["set"] or found["fold"] or "", {}).setdefault(
                _SPELLINGS.get(part, part), file
            )
    for parts in sets.values():  # RecBole numbers its parts
        numbered = sorted(part for part in parts if part.startswith("part"))
        if len(numbered) > 1 and all(parts[part].name.endswith(".inter") for part in numbered):
            names = PARTS if len(numbered) == 3 else PARTS[::2]
            parts.update(zip(names, [parts[part] for part in numbered], strict=True))
    return {name: parts for name, parts in sets.items() if set(parts) & set(PARTS)}


def _list(path: Path) -> list[File]:
    """The files of a folder or zip, or of the one folder in it if it has no table itself."""
    try:
        folder: File = path if path.is_dir() else zipfile.Path(path)
    except zipfile.BadZipFile:
        raise DataError(f"{path} is not a whole zip file. Download it again.") from None
    while True:
        entries: list[File] = [e for e in folder.iterdir() if not e.name.startswith((".", "__"))]
        files = sorted(
            (entry for entry in entries if entry.is_file()), key=lambda entry: entry.name
        )
        if len(entries) != len(files) + 1 or _named(files, _ANY_TABLE):
            return files
        folder = next(entry for entry in entries if not entry.is_file())


def _named(files: list[File], pattern: str) -> list[File]:
    return [file for file in files if re.fullmatch(pattern, file.name.lower())]
