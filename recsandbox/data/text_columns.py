"""Columns of text that behave alike under pandas 2 and 3."""

import numpy as np
import pandas as pd

TEXT = (
    pd.StringDtype("pyarrow_numpy")
    if pd.__version__.startswith("2.2.")
    else pd.StringDtype(na_value=np.nan)
)
"""What pandas 3 calls `str`. In pandas 2 that name would turn a missing cell into the word nan.

Pandas 2 matches it without lookarounds, and needs a pattern's alternatives in brackets.
"""


def typed(cells: pd.Series) -> pd.Series:
    """A column as `TEXT` if it holds only strings, which pandas 2 keeps as objects."""
    is_text = cells.dtype == object and pd.api.types.infer_dtype(cells) == "string"
    return cells.astype(TEXT) if is_text else cells
