"""One command's transaction on a campaign."""

from collections.abc import Iterator
from contextlib import contextmanager

from designloop.spec import Spec
from designloop.storage.event_writer import EventWriter
from designloop.storage.overview import rebuild_overview
from designloop.storage.revisions import record_revision
from designloop.storage.snapshot import build_result_snapshot
from designloop.storage.store import Store


@contextmanager
def open_event_writer(store: Store, spec: Spec, *, commit: bool = True) -> Iterator[EventWriter]:
    """Record the revision of the campaign file and the block's events, then rebuild the derived tables."""
    with store.open_transaction(commit=commit) as db:
        is_revised = record_revision(db, spec)
        writer = EventWriter(db, spec)
        yield writer
        if commit and (is_revised or writer.event >= writer.command):
            rebuild_overview(db, build_result_snapshot(writer.get_history()), is_revised)
