"""Atomic file writes."""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from designloop.errors import StoreError


@contextmanager
def write_atomically(target: Path) -> Iterator[Path]:
    """Yield a temporary path with the name of `target`, and rename it to `target` if the block succeeds.

    The temporary directory is created on entry, so an unwritable destination fails before the block runs.

    Raises:
        StoreError: for any `OSError`. An existing `target` is unchanged.
    """
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".draft-") as directory:
            temporary_path = Path(directory, target.name)
            yield temporary_path
            with temporary_path.open("rb+") as file:
                os.fsync(file.fileno())
            temporary_path.replace(target)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise create_disk_full_error(target) from error
        raise StoreError(
            f"{target} cannot be written: {(error.strerror or str(error)).lower()}. Nothing was changed.\n"
            "Check the directory and its permissions, and close any program that has the file open."
        ) from error


def create_disk_full_error(path: Path) -> StoreError:
    return StoreError(
        f"The disk is full: {path} cannot be written. Nothing was changed.\nFree some space and try again."
    )
