"""Data sets that a config can ask for by name."""

from pathlib import Path

from recsandbox.support import progress
from recsandbox.support.errors import DataError
from recsandbox.support.storage import cache_folder, writable_cache_folder

SAMPLE = Path(__file__).with_name("sample")
ML_1M_URL = "https://files.grouplens.org/datasets/movielens/ml-1m.zip"
ML_1M_HASH = "md5:c4d9eecfca2ab87c1945afe126590906"
NAMES = ("sample", "ml-1m")


def is_name(source: object, folder: Path) -> bool:
    """Whether `source` names a known data set, and not a copy of it that lies in `folder`."""
    return isinstance(source, str) and (
        source == "sample" or (source in NAMES and not (folder / source).exists())
    )


def fetch(name: str) -> Path:
    """Where the named data is, downloading it once if need be."""
    if name == "sample":
        return SAMPLE
    import pooch

    pooch.get_logger().setLevel("ERROR")
    folder = cache_folder() / "data"
    if not (folder / "ml-1m.zip").exists():
        writable_cache_folder()
    try:
        with progress.stage("Fetching ML-1M"):
            return Path(pooch.retrieve(ML_1M_URL, ML_1M_HASH, "ml-1m.zip", folder))
    except (OSError, ValueError) as error:
        cause = "its checksum was wrong" if "hash" in str(error) else "the server was not reached"
        raise DataError(
            f"Could not download ML-1M: {cause}. Get {ML_1M_URL} yourself, and point at the zip "
            "or its folder: data: {path: ./ml-1m.zip}."
        ) from None
