"""Observations from a table that a study analyses without storing it in the workspace."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from designloop.analysis.cleaning import SkippedRows
from designloop.chemistry.elements import Basis
from designloop.engine.observations import Observations, build_observations
from designloop.spec import Spec


def read_observations(
    spec: Spec, source: Path | str | pd.DataFrame, skip_invalid: bool = False, basis: Basis | None = None
) -> tuple[Observations, SkippedRows]:
    """Ingest `source` into a temporary store, and return its tests and the counts of its other rows."""
    from designloop.ingest.pipeline import ingest_entries
    from designloop.ingest.table import IngestMode
    from designloop.parsing.entries import ReadOptions, read_entries
    from designloop.storage.snapshot import build_result_snapshot
    from designloop.storage.store import Store
    from designloop.storage.transaction import open_event_writer

    entries = read_entries(spec, source, ReadOptions(basis=basis))
    with (
        TemporaryDirectory() as directory,
        open_event_writer(Store(Path(directory, "study.duckdb")), spec, commit=False) as writer,
    ):
        report = ingest_entries(
            writer, [entries], IngestMode.APPEND, Path(directory), skip_invalid=skip_invalid
        ).files[0]
        snapshot = build_result_snapshot(writer.get_history())
    invalid_count = len({problem.row for problem in report.problems})
    return build_observations(snapshot), SkippedRows(
        invalid_count, len(entries.rows) - entries.readings["entry"].nunique()
    )
