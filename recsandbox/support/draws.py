"""Random numbers that depend on their keys alone, never on the order of the calls.

That is what makes a run the same at any batch size and after a resume, and what lets two
recommenders meet the same luck.
"""

import hashlib
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from recsandbox.support.jit import kernel, ufunc


@cache
def stream(seed: int, purpose: str) -> int:
    """A 63-bit key, so that draws for different purposes are unrelated."""
    digest = hashlib.blake2b(f"{seed}/{purpose}".encode(), digest_size=8).digest()
    return int.from_bytes(digest) >> 1


@ufunc("int64(int64, int64)")
def mix(key: Any, part: Any) -> Any:
    """A new key from a key and a number, by SplitMix64's finaliser. Arrays broadcast."""
    bits = np.uint64(key) + np.uint64(part) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (bits ^ (bits >> np.uint64(31))) >> np.uint64(1)


@kernel
def uniform(key: Any, part: Any) -> Any:
    """A number in [0, 1) for a key and a number. Arrays broadcast."""
    return (mix(key, part) >> 10) * 2.0**-53


def generator(seed: int, purpose: str) -> np.random.Generator:
    """A NumPy generator, for work that always happens in one piece, such as training."""
    return np.random.default_rng(stream(seed, purpose))


def id_keys(ids: pd.Index) -> np.ndarray:
    """Keys for users' own ids, which do not change when other ids come or go."""
    spelled = ids.astype(str).to_numpy(dtype=object)
    return pd.util.hash_array(spelled, categorize=False).view(np.int64)
