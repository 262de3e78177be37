import functools
import hashlib
import http.server
import threading
import zipfile

import pytest

from recsandbox.data import datasets
from recsandbox.support.errors import DataError
from tests.worlds import SHARED, needs_real_data, split_of


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A loopback server with a tiny archive in ML-1M's format."""
    with zipfile.ZipFile(tmp_path / "ml-1m.zip", "w") as archive:
        archive.writestr("ml-1m/ratings.dat", "1::1::5::10\n1::2::3::11\n2::1::4::12\n")
        movies = '1::Misérables, Les (1995)::Drama\n2::"Wars": Two (1980)::Action|War\n'
        archive.writestr("ml-1m/movies.dat", movies.encode("latin-1"))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    server = http.server.HTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    checksum = hashlib.md5((tmp_path / "ml-1m.zip").read_bytes()).hexdigest()
    monkeypatch.setattr(datasets, "ML_1M_URL", f"http://127.0.0.1:{server.server_port}/ml-1m.zip")
    monkeypatch.setattr(datasets, "ML_1M_HASH", f"md5:{checksum}")
    monkeypatch.setenv("RECSANDBOX_CACHE", str(tmp_path / "cache"))

    def stop():
        server.shutdown()
        server.server_close()

    yield stop
    stop()


def test_ml_1m_is_downloaded_once(mirror):
    titles = split_of("ml-1m").train.catalogue.titles
    assert titles == ["Misérables, Les (1995)", '"Wars": Two (1980)']
    mirror()
    assert split_of("ml-1m").train.catalogue.titles == titles


def test_a_wrong_checksum_is_refused(mirror, monkeypatch):
    monkeypatch.setattr(datasets, "ML_1M_HASH", "md5:" + "0" * 32)
    with pytest.raises(DataError, match="checksum"):
        split_of("ml-1m")


def test_offline_the_error_says_where_to_get_it(mirror):
    mirror()
    with pytest.raises(DataError, match=r"Get http.*ml-1m\.zip yourself.*data: \{path"):
        split_of("ml-1m")


def test_the_sample_is_whole():
    split = split_of("sample")
    assert (len(split.train) + len(split.held_out), split.train.shape) == (100_004, (671, 9066))


@needs_real_data
def test_the_real_ml_1m_is_whole():
    split = split_of(SHARED / "ml-1m")
    assert (len(split.train) + len(split.held_out), split.train.shape) == (1_000_209, (6040, 3883))
