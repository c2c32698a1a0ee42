"""Types in the signatures of `Campaign`. The result classes are exported for annotations only."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from designloop.analysis.evaluation import Evaluation
    from designloop.ingest.report import IngestReport

__all__ = ["Evaluation", "IngestReport", "Progress", "Table", "ignore_progress"]

type Table = str | os.PathLike[str] | pd.DataFrame
type Progress = Callable[[str, float], None]
"""A callback that receives a label and the completed fraction, from 0 to 1."""


def ignore_progress(label: str, fraction: float) -> None:
    """The default progress callback."""
