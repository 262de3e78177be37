import numpy as np
import pytest

from recsandbox.support.storage import cache_folder, cached_arrays, replacing


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    def write_half():
        with replacing(tmp_path / "file") as scratch:
            scratch.write_text("half")
            raise KeyboardInterrupt

    (tmp_path / "file").write_text("whole")
    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["whole"]


def test_the_cache_serves_what_it_has_and_replaces_what_is_damaged():
    assert cached_arrays("key", lambda: {"a": np.array([1])})["a"] == 1
    assert cached_arrays("key", lambda: {"a": np.array([2])})["a"] == 1
    (cache_folder() / "models" / "key.npz").write_bytes(b"PK\3\4 cut off")
    assert cached_arrays("key", lambda: {"a": np.array([3])})["a"] == 3
