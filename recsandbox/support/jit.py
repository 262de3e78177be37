"""The decorator for the few inner loops that Numba compiles.

A loop over rows gives each row the same bits at any batch size, which BLAS does not promise, and
costs no more for one agent than its share of a batch.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

from numba import njit, vectorize

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering sums lets them vectorise. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile a function with Numba. It releases the GIL, and is cached on disk."""
    return cast(Function, _cached(partial(njit, nogil=True, **_OPTIONS), function))


def ufunc(signature: str) -> Callable[[Function], Function]:
    """Compile a function of numbers with this `signature`, so that it broadcasts over arrays."""
    return partial(_cached, partial(vectorize, [signature]))


def _cached(compiler: Callable[..., Any], function: Any) -> Any:
    try:
        return compiler(cache=True)(function)
    except RuntimeError:  # Numba found nowhere to write, so each process compiles for itself
        return compiler()(function)


def inline(function: Function) -> Function:
    """Compile a kernel's helper into its callers. A real call would count references to every array."""
    return cast(Function, njit(inline="always", **_OPTIONS)(function))
