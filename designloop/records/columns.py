"""Column-oriented tables as dictionaries of arrays."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

type Array = NDArray[np.float64]
type Columns = dict[str, NDArray[Any]]
"""Named columns of equal length: floats with NaN for a missing value, or strings with None."""


def take_rows(columns: Columns, rows: Any) -> Columns:
    return {name: column[rows] for name, column in columns.items()}


def concatenate_rows(parts: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def compute_group_ids(first_key: NDArray[Any], other_keys: Iterable[NDArray[Any]] = ()) -> NDArray[np.intp]:
    """Number the distinct key combinations from 0, in order of appearance. Missing values are equal."""
    group_ids = pd.factorize(first_key, use_na_sentinel=False)[0]
    for key in other_keys:
        codes, distinct_values = pd.factorize(key, use_na_sentinel=False)
        group_ids = pd.factorize(group_ids * len(distinct_values) + codes)[0]
    return np.asarray(group_ids, dtype=np.intp)
