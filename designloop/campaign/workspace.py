"""A workspace: a directory with campaign files and one store."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import pandas as pd

from designloop.errors import CampaignFileError, DesignLoopError, StoreError, suggest_name
from designloop.files import write_atomically
from designloop.readers.decoding import decode_text
from designloop.spec import Spec, parse_spec
from designloop.spec.load import MAX_LENGTH
from designloop.storage.database import Connection
from designloop.storage.event_writer import EventWriter
from designloop.storage.overview import SHARED_VIEWS
from designloop.storage.queries import COLUMNS_QUERY, VIEWS_QUERY, Parameters, load_builtin_queries, run_query
from designloop.storage.revisions import read_revision_texts
from designloop.storage.store import Store
from designloop.storage.transaction import open_event_writer

type CampaignErrors = dict[str, DesignLoopError]
CAMPAIGN_NAME_PATTERN = re.compile(r"\w[\w .+-]{0,99}(?<![ .])")


def read_text(path: Path | None) -> str:
    """Decode a campaign file or a query; a `path` of None reads stdin."""
    if path is None:
        content = sys.stdin.buffer.read()
    else:
        try:
            with path.open("rb") as stream:
                content = stream.read(4 * MAX_LENGTH + 4)
        except OSError as error:
            raise DesignLoopError(f"{path} cannot be read: {error.strerror}.") from None
    return (decode_text(content) or "").replace("\r\n", "\n")


class Workspace:
    """The workspace in `directory`, which defaults to `$DESIGNLOOP_WORKSPACE`, then the working directory."""

    def __init__(self, directory: str | os.PathLike[str] | None = None) -> None:
        directory = directory or os.environ.get("DESIGNLOOP_WORKSPACE") or "."
        self.directory = Path(directory).expanduser().absolute()
        self.store = Store(self.directory / "store" / "designloop.duckdb")
        self.cache_directory = self.directory / "store" / "cache"

    def list_campaigns(self) -> list[str]:
        paths = (self.directory / "campaigns").glob("*.toml")
        return sorted(path.stem for path in paths if CAMPAIGN_NAME_PATTERN.fullmatch(path.stem))

    def get_campaign_path(self, name: str) -> Path:
        if not CAMPAIGN_NAME_PATTERN.fullmatch(name):
            raise CampaignFileError(
                f'"{name}" cannot name a campaign. Use letters, digits, _ and -, as in ti_heater.'
            )
        if name.casefold() in SHARED_VIEWS:
            raise CampaignFileError(
                f'"{name}" cannot name a campaign: an SQL view has that name. Choose another name.'
            )
        return self.directory / "campaigns" / f"{name}.toml"

    def create_campaign(self, name: str, text: str) -> None:
        """Validate `text` and write it as a new campaign file."""
        path = self.get_campaign_path(name)
        parse_spec(text, name)
        for existing_name in self.list_campaigns():
            if existing_name.casefold() == name.casefold():
                raise CampaignFileError(
                    f"campaigns/{existing_name}.toml exists. Edit it, or choose another name."
                )
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise CampaignFileError(f"{path} cannot be written: {error.strerror}.") from None
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(text, encoding="utf-8")

    def read_spec(self, name: str) -> Spec:
        path, names = self.get_campaign_path(name), self.list_campaigns()
        if name not in names:
            create_hint = f"Create it with: designloop new {name} --example ti_heater"
            remedy = suggest_name(name, names) if names else create_hint
            raise CampaignFileError(f"There is no campaigns/{name}.toml in {self.directory}. {remedy}")
        return parse_spec(read_text(path), name)

    def sql(self, query: str, parameters: Parameters = None, *, campaign: str | None = None) -> pd.DataFrame:
        """Run read-only SQL, or a saved query by name. `campaign` is the value of `$campaign`.

        A campaign with an invalid file is queried at its last valid revision, and reported in the result's
        `attrs["remarks"]`.
        """
        if re.fullmatch(r"[\w-]+", query_name := query.strip(" ;\n")):
            saved_queries = self.load_saved_queries()
            if query_name not in saved_queries:
                raise StoreError(
                    f'"{query_name}" is neither SQL nor a saved query. '
                    + suggest_name(query_name, saved_queries)
                )
            query = saved_queries[query_name]
        with self._connect_to_all_campaigns(sandboxed=True) as (connection, errors):
            table = run_query(connection, query, parameters, {"campaign": campaign})
        if campaign in errors:
            raise errors[campaign]
        table.attrs["remarks"] = [
            f"{error}\n{name} is shown at its last valid revision." for name, error in errors.items()
        ]
        return table

    def list_views(self) -> pd.DataFrame:
        """Return each view's name, description and columns."""
        return self.sql(VIEWS_QUERY)

    def list_columns(self, view: str) -> pd.DataFrame:
        """Return the name, type and description of each column of `view`."""
        columns = self.sql(COLUMNS_QUERY, {"view": view})
        if columns.empty:
            raise StoreError(f'There is no view "{view}". {suggest_name(view, self.list_views()["name"])}')
        return columns

    def load_saved_queries(self) -> dict[str, str]:
        """Return the built-in queries and those in `store/queries/`, by name."""
        paths = (self.directory / "store" / "queries").glob("*.sql")
        user_queries = {path.stem: read_text(path) for path in paths}
        return dict(sorted((load_builtin_queries() | user_queries).items()))

    def backup(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a consistent copy of the store, including the current revision of every campaign file."""
        if Path(path).exists() and not overwrite:
            raise StoreError(f"{path} exists. Choose another path, or pass overwrite=True.")
        with self._connect_to_all_campaigns():
            pass
        self.store.write_backup(Path(path).absolute())

    def lock_rounds(self, name: str) -> AbstractContextManager[None]:
        """Serialize changes to a campaign's rounds, so that concurrent proposals share no recipe."""
        return self.store.acquire_lock(name)

    @contextmanager
    def connect_read_only(
        self, specs: Sequence[Spec], *, sandboxed: bool = False, errors: CampaignErrors | None = None
    ) -> Iterator[Connection]:
        """Record any new revision among `specs`, then yield a read-only connection.

        A `sandboxed` connection cannot access other files. A revision that the store rejects is added to
        `errors` if that is given, and raised otherwise.
        """
        with self.store.open_reader(sandboxed=sandboxed) as connection:
            stored_texts = read_revision_texts(connection)
            revised_specs = [spec for spec in specs if stored_texts.get(spec.name) != spec.text]
            if not revised_specs:
                yield connection
                return
        for spec in revised_specs:
            try:
                with self.open_transaction(spec):
                    pass
            except CampaignFileError as error:
                if errors is None:
                    raise
                errors[spec.name] = error
        with self.store.open_reader(sandboxed=sandboxed) as connection:
            yield connection

    def open_transaction(self, spec: Spec, *, commit: bool = True) -> AbstractContextManager[EventWriter]:
        """Record the revision `spec` and the block's events atomically."""
        return open_event_writer(self.store, spec, commit=commit)

    @contextmanager
    def _connect_to_all_campaigns(
        self, *, sandboxed: bool = False
    ) -> Iterator[tuple[Connection, CampaignErrors]]:
        """Collect errors instead of raising them: one invalid file must not block access to all data."""
        names = self.list_campaigns()
        if not names and not self.store.path.exists():
            raise StoreError(
                f"{self.directory} has no campaigns. Create one with designloop new, or pass --workspace."
            )
        specs = []
        errors: CampaignErrors = {}
        for name in names:
            try:
                specs.append(self.read_spec(name))
            except DesignLoopError as error:
                errors[name] = error
        with self.connect_read_only(specs, sandboxed=sandboxed, errors=errors) as connection:
            yield connection, errors
