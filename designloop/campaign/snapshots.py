"""Reading campaigns from a workspace's store."""

from collections.abc import Iterator
from contextlib import contextmanager

from designloop.campaign.workspace import Workspace
from designloop.errors import CampaignFileError, suggest_name
from designloop.outcomes.related import convert_snapshot
from designloop.records import Snapshot
from designloop.spec import Spec, parse_spec
from designloop.storage.database import Connection
from designloop.storage.history import History, read_history
from designloop.storage.revisions import read_revision_texts
from designloop.storage.snapshot import build_result_snapshot, read_snapshot


@contextmanager
def open_history(workspace: Workspace, name: str) -> Iterator[tuple[Connection, History]]:
    """Yield a read-only connection, and the campaign's history under its current file."""
    spec = workspace.read_spec(name)
    with workspace.connect_read_only([spec]) as connection:
        yield connection, read_history(connection, spec)


def load_snapshot(workspace: Workspace, name: str) -> Snapshot:
    with open_history(workspace, name) as (connection, history):
        return read_snapshot(connection, history)


def load_related_snapshots(workspace: Workspace, spec: Spec) -> tuple[Snapshot, ...]:
    """Return the `learn_from` campaigns, converted to the basis, units and names of `spec`."""
    return tuple(convert_snapshot(spec, _load_source(workspace, spec, name)) for name in spec.learn_from)


def _load_source(workspace: Workspace, spec: Spec, source_name: str) -> Snapshot:
    """If the source's campaign file was deleted, use its last stored revision."""
    if source_name in workspace.list_campaigns():
        return load_snapshot(workspace, source_name)
    with workspace.store.open_reader() as connection:
        texts = read_revision_texts(connection)
        if source_name in texts:
            source_spec = parse_spec(texts[source_name], source_name, stored=True)
            return build_result_snapshot(read_history(connection, source_spec))
    other_names = sorted({*texts, *workspace.list_campaigns()} - {spec.name})
    raise CampaignFileError(
        f'campaigns/{spec.name}.toml, learn_from: there is no campaign "{source_name}". '
        + suggest_name(source_name, other_names)
    )
