"""Parquet files, through DuckDB."""

import glob
from pathlib import Path

import duckdb
import pandas as pd

from designloop.errors import DataError
from designloop.storage.database import open_connection, quote_literal, translate_error


def read_parquet(path: Path, max_cells: int) -> pd.DataFrame:
    if not path.is_file():
        raise DataError("Parquet cannot be read from a pipe. Pass the file's path.")
    with open_connection(None) as db:
        try:
            # DuckDB treats a path as a glob pattern, and a directory such as lab=2 as a column.
            table = db.read_parquet(glob.escape(str(path.absolute())), hive_partitioning=False)
            if (cell_count := len(table) * len(table.columns)) > max_cells:
                raise DataError(
                    f"The Parquet file has {cell_count:,} cells; the limit is {max_cells:,}. Split it."
                )
            return table.df()
        except duckdb.Error:
            raise DataError("The Parquet file is damaged or truncated. Write it again.") from None


def write_parquet(table: pd.DataFrame, path: Path) -> None:
    with open_connection(None) as db:
        db.register("exported", table)
        try:
            db.execute(f"COPY exported TO {quote_literal(path)} (FORMAT parquet)")
        except duckdb.Error as error:
            raise translate_error(Path(path.name), error) from error
