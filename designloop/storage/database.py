"""Short-lived DuckDB connections, and the translation of DuckDB errors."""

import os
import re
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from designloop.errors import StoreError
from designloop.files import create_disk_full_error

Connection = duckdb.DuckDBPyConnection
LOCK_TIMEOUT_SECONDS = 10
_CONFIG: dict[str, object] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    # DuckDB 1.x clients can open the file, and an empty store is under 1 MB.
    "storage_compatibility_version": "v1.4.0",
    "default_block_size": 16384,
}
# `read_only` alone would still let COPY TO write a file.
_SANDBOX_CONFIG = {"enable_external_access": False, "lock_configuration": True}
_LOCK_ERROR = re.compile(
    r"Could not set lock|already open|another process|different configuration|file handle conflict"
)
_DISK_FULL_ERROR = re.compile(r"No space left|File too large|quota exceeded|not enough space")
_CORRUPTION_ERROR = re.compile(r"not a valid DuckDB|[Cc]orrupt|Could not read enough|Serialization")
# DuckDB's file lock excludes other processes, but not other threads.
_thread_lock = threading.RLock()


@contextmanager
def open_connection(
    path: Path | None, *, read_only: bool = False, sandboxed: bool = False
) -> Iterator[Connection]:
    """Connect to the file `path`, or to memory if it is None. `sandboxed` denies access to other files."""
    config = _CONFIG | (_SANDBOX_CONFIG if sandboxed else {})
    with _thread_lock:
        try:
            with _connect_with_retry(path or ":memory:", read_only, config) as connection:
                yield connection
        except (duckdb.Error, OSError) as error:
            if path is None:
                raise
            raise translate_error(path, error) from error


def _connect_with_retry(*arguments: Any) -> Connection:
    try:
        return duckdb.connect(*arguments)
    except duckdb.Error:
        # Imported only after a failure, to keep start-up fast.
        from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_random

        retrying = Retrying(
            retry=retry_if_exception(lambda error: bool(_LOCK_ERROR.search(str(error)))),
            stop=stop_after_delay(LOCK_TIMEOUT_SECONDS),
            wait=wait_random(0.01, 0.1),
            reraise=True,
        )
        return retrying(duckdb.connect, *arguments)


def translate_error(path: Path, error: Exception) -> StoreError:
    """Return a `StoreError` that states the cause and the remedy of a DuckDB or file system error."""
    text = str(error)
    if _LOCK_ERROR.search(text):
        if match := re.search(r"in (.+?) \(PID (\d+)\)", text):
            lock_holder = f"{Path(match[1]).name} (process {match[2]})"
        elif "configuration" in text:
            lock_holder = f"a connection of this Python process ({os.getpid()})"
        else:
            lock_holder = "another program or connection"
        return StoreError(
            f"{path} is locked: {lock_holder} has it open. Nothing was changed.\n"
            "Close that DuckDB shell or notebook, or let that command finish, then try again."
        )
    is_corrupt = _CORRUPTION_ERROR.search(text)
    # A file created on a full disk is empty, which DuckDB reports as corruption.
    if _DISK_FULL_ERROR.search(text) or (is_corrupt and not shutil.disk_usage(path.parent).free):
        return create_disk_full_error(path)
    if re.search(r"Permission denied|Read-only file system|Access is denied", text):
        return StoreError(f"{path} cannot be opened for writing: permission denied. Nothing was changed.")
    if re.search(r"newer version|version number", text):
        return StoreError(
            f"{path} was written by a newer release. Upgrade designloop; the store is unchanged."
        )
    if is_corrupt:
        return StoreError(f"{path} is corrupt or not a store. Move it away and restore a backup.\n{text}")
    return StoreError(f"{path} could not be accessed. Nothing was changed.\n{text}")


def quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quote_literal(text: object) -> str:
    """Quote text for a statement that takes no parameters."""
    return "'" + str(text).replace("'", "''") + "'"
