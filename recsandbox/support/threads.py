"""How many threads the numerical libraries use."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  # so that its BLAS is found beside NumPy's
from threadpoolctl import ThreadpoolController

# Finding the libraries takes far longer than limiting them.
_libraries = cache(ThreadpoolController)


def one_blas_thread() -> AbstractContextManager[Any]:
    """Hold NumPy's and SciPy's linear algebra to one thread."""
    return _libraries().limit(limits=1, user_api="blas")
