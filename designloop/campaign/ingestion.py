"""Ingesting several tables in one transaction."""

import os
from collections.abc import Sequence

import pandas as pd

from designloop.campaign.rounds import check_fixed_conditions_are_stated, get_fixed_conditions
from designloop.campaign.types import Table
from designloop.campaign.workspace import Workspace
from designloop.errors import DataError
from designloop.ingest.pipeline import ingest_entries
from designloop.ingest.report import IngestReport
from designloop.ingest.table import IngestMode
from designloop.parsing.entries import ReadOptions, read_entries
from designloop.spec import Spec
from designloop.storage.snapshot import read_rounds, read_snapshot


def ingest_tables(
    workspace: Workspace,
    spec: Spec,
    tables: Table | Sequence[Table],
    options: ReadOptions,
    *,
    source: str | None,
    replace: bool,
    append: bool,
    skip_invalid: bool,
    dry_run: bool,
) -> IngestReport:
    if replace and append:
        raise DataError("replace (a correction) and append (new readings) are mutually exclusive.")
    table_list = tables if isinstance(tables, list | tuple) else [tables]
    if not table_list or not all(isinstance(table, str | os.PathLike | pd.DataFrame) for table in table_list):
        raise DataError("tables must be a file path, a pandas DataFrame, or a non-empty list of those.")
    parsed_tables = [read_entries(spec, table, options) for table in table_list]
    mode = IngestMode.REPLACE if replace else IngestMode.APPEND if append else IngestMode.REJECT
    with workspace.open_transaction(spec, commit=not dry_run) as writer:
        rounds = read_rounds(writer.db, spec.name) if spec.conditions else ()
        if any(get_fixed_conditions(spec, proposal.details) for proposal in rounds):
            snapshot = read_snapshot(writer.db, writer.get_history())
            for entries in parsed_tables:
                check_fixed_conditions_are_stated(snapshot, entries)
        return ingest_entries(
            writer,
            parsed_tables,
            mode,
            workspace.directory,
            source_name=source,
            skip_invalid=skip_invalid,
            is_single_sheet=options.sheet is not None,
        )
