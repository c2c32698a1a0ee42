"""The store file: created on first use, migrated by numbered scripts, changed in atomic transactions."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

import duckdb

from designloop.errors import StoreError
from designloop.files import write_atomically
from designloop.storage.database import (
    Connection,
    open_connection,
    quote_identifier,
    quote_literal,
    translate_error,
)


@cache
def load_migrations() -> tuple[str, ...]:
    """Return the migration scripts in order. A store's format version is the number that it has run."""
    scripts = sorted((files("designloop.sqlfiles") / "migrations").iterdir(), key=lambda script: script.name)
    return tuple(script.read_text(encoding="utf-8") for script in scripts if script.name.endswith(".sql"))


@dataclass(frozen=True)
class Store:
    path: Path

    @contextmanager
    def open_reader(self, *, sandboxed: bool = False) -> Iterator[Connection]:
        """Open a read-only connection, after creating or migrating the store if necessary."""
        self._create_if_missing()
        with open_connection(self.path, read_only=True, sandboxed=sandboxed) as db:
            if self._read_version(db) == len(load_migrations()):
                yield db
                return
        with self.open_transaction():
            pass
        with open_connection(self.path, read_only=True, sandboxed=sandboxed) as db:
            yield db

    @contextmanager
    def open_transaction(self, *, commit: bool = True) -> Iterator[Connection]:
        """Open a transaction, which is rolled back if the block raises or `commit` is false."""
        self._create_if_missing()
        with open_connection(self.path) as db:
            if (version := self._read_version(db)) < len(load_migrations()):
                _copy_database(db, self.path.with_name(f"{self.path.stem}.format-{version}.duckdb"))
                _run_migrations(db, version)
            db.begin()
            yield db
            db.execute("COMMIT" if commit else "ROLLBACK")

    def write_backup(self, target: Path) -> None:
        """Write a consistent copy. Copying the file itself would miss its write-ahead log."""
        if target.exists() and target.samefile(self.path):
            raise StoreError(f"{target} is the store itself. Name another file.")
        with self.open_reader() as db:
            _copy_database(db, target)

    @contextmanager
    def acquire_lock(self, name: str) -> Iterator[None]:
        """Hold a named inter-process lock. The operating system releases it if the process dies."""
        from filelock import FileLock

        lock = FileLock(self.path.parent / "locks" / f"{name}.lock")
        try:
            lock.acquire()
        except OSError as error:
            raise translate_error(self.path, error) from error
        try:
            yield
        finally:
            lock.release()

    def _create_if_missing(self) -> None:
        if self.path.exists():
            return
        with self.acquire_lock(".store"):
            if not self.path.exists():
                # The write-ahead log of a deleted store must not be replayed into the new one.
                _delete_write_ahead_log(self.path)
                with write_atomically(self.path) as temporary_path, open_connection(temporary_path) as db:
                    _run_migrations(db, 0)
                    db.execute("CHECKPOINT")

    def _read_version(self, db: Connection) -> int:
        try:
            version = int(db.execute("SELECT max(version) FROM history.migrations").fetchall()[0][0])
        except duckdb.CatalogException:
            raise StoreError(f"{self.path} is not a designloop store. Move it away and try again.") from None
        if version > len(load_migrations()):
            raise StoreError(
                f"{self.path} is from a newer release (format {version}; this release reads up to "
                f"{len(load_migrations())}). Upgrade designloop; the store is unchanged."
            )
        return version


def _delete_write_ahead_log(path: Path) -> None:
    path.with_name(f"{path.name}.wal").unlink(missing_ok=True)


def _run_migrations(db: Connection, current_version: int) -> None:
    db.begin()
    for version, script in enumerate(load_migrations()[current_version:], start=current_version + 1):
        db.execute(script)
        db.execute("INSERT INTO history.migrations VALUES (?, make_timestamp(epoch_us(now())))", [version])
    if current_version:
        _refresh_overview_states(db)
    db.commit()


def _refresh_overview_states(db: Connection) -> None:
    """Copy `samples.state` into each campaign's table, whose name a static script cannot know."""
    for (campaign,) in db.execute("SELECT DISTINCT campaign FROM live.samples").fetchall():
        db.execute(
            f"UPDATE derived.{quote_identifier(f'samples of {campaign}')} o SET state = s.state "
            "FROM main.samples s WHERE s.campaign = ? AND s.sample = o.sample AND s.state != o.state",
            [campaign],
        )


def _copy_database(db: Connection, target: Path) -> None:
    database_name = db.execute("SELECT current_database()").fetchall()[0][0]
    with write_atomically(target) as temporary_path:
        try:
            db.execute(f"ATTACH {quote_literal(temporary_path)} AS backup (READ_WRITE)")
            db.execute(f"COPY FROM DATABASE {quote_identifier(database_name)} TO backup; CHECKPOINT backup")
        except duckdb.Error as error:
            raise translate_error(target, error) from error
        finally:
            db.execute("DETACH DATABASE IF EXISTS backup")
        _delete_write_ahead_log(target)
