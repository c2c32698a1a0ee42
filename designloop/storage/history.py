"""A campaign's history as arrays: every row that has not been undone, in the current units."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from designloop.chemistry.elements import ATOMIC_MASSES
from designloop.outcomes.groups import Indices, Mask
from designloop.outcomes.resistance import add_resistance_property
from designloop.outcomes.tests import create_blank_column, normalize_choices
from designloop.records import Columns, Recipes, take_rows
from designloop.spec import Condition, Parameter, Spec
from designloop.storage.database import Connection, quote_literal

type Texts = NDArray[np.object_]

# Spreadsheets convert neither prefix, followed by digits, to a date or a number.
SAMPLE_PREFIX, HEAT_PREFIX = "DL-", "H-"
_REPETITIVE_COLUMNS = ("property", "sheet", "choice", "notes")
"""Equal texts in these columns share one Python string."""
_SYMBOLS = tuple(ATOMIC_MASSES)
# An index into `_SYMBOLS` takes one byte per row, where a Python string takes 50.
_ELEMENT_CODE = (
    f"coalesce(enum_code(element::ENUM({', '.join(map(quote_literal, _SYMBOLS))})), 0)::UTINYINT AS element"
)


@dataclass(frozen=True)
class History:
    """The `history` tables of one campaign, each in insertion order.

    The columns `event`, `sample`, `test` and `reading` hold row indices into those tables; `id` holds the
    database key. `heats` and `requests` are empty without `[costs]`.
    """

    spec: Spec
    events: Columns
    samples: Columns
    aliases: Columns
    states: Columns
    notes: Columns
    recipe_versions: Columns
    amounts: Columns
    settings: Columns
    tests: Columns
    test_conditions: Columns
    readings: Columns
    citations: Columns
    heats: Columns
    requests: Columns

    def __len__(self) -> int:
        return len(self.samples["name"])

    def get_latest(self, table: Columns, values: NDArray[Any]) -> Texts:
        """Return each sample's last entry of `values`, which is row-aligned with `table`; else None."""
        latest = np.full(len(self), None, dtype=object)
        latest[table["sample"]] = values
        return latest

    def get_sources(self, table: Columns) -> Texts:
        """Return the source of each row of `table`."""
        return self.events["origin"][table["event"]]

    def compute_source_mask(self, source: str | None) -> Mask:
        """Return which readings `source` contained when it was last ingested."""
        is_source_event = self.events["origin"] == source
        mask = np.asarray(is_source_event[self.readings["event"]], dtype=bool)
        citations = take_rows(self.citations, is_source_event[self.citations["event"]])
        mask[citations["reading"]] = citations["gives"]
        return mask

    @cached_property
    def is_active(self) -> Mask:
        """The readings that count: neither retired nor a copy of an unretired reading."""
        is_retired = pd.notna(self.readings["fate"])
        original_ids = self.readings["copy_of"]
        is_original = np.isnan(original_ids) | np.isin(original_ids, self.readings["id"][is_retired])
        return np.asarray(~is_retired & is_original)

    @cached_property
    def reading_samples(self) -> Indices:
        """The sample index of each reading."""
        return self.tests["sample"][self.readings["test"]]

    @cached_property
    def has_readings(self) -> Mask:
        return np.bincount(self.reading_samples[self.is_active], minlength=len(self)) > 0

    @cached_property
    def is_proposed(self) -> Mask:
        return np.asarray(self.samples["round"] > 0)

    @cached_property
    def is_anonymous(self) -> Mask:
        """The samples that were ingested without a name, and so have a generated one."""
        is_generated = [
            name.startswith(SAMPLE_PREFIX) and name.removeprefix(SAMPLE_PREFIX).isdigit()
            for name in self.samples["name"]
        ]
        return np.array(is_generated, dtype=bool) & ~self.is_proposed

    @cached_property
    def sample_states(self) -> Texts:
        """Must agree with the `samples` view."""
        explicit = self.get_latest(self.states, self.states["state"])
        states = np.full(len(self), "unmeasured", dtype=object)
        states[self.is_proposed | (explicit == "pending")] = "pending"
        states[self.has_readings] = "measured"
        return np.where((explicit == "failed") | (explicit == "cancelled"), explicit, states)

    @cached_property
    def sample_notes(self) -> Texts:
        """Each sample's notes, as a JSON object or None."""
        return self.get_latest(self.notes, self.notes["notes"])

    @cached_property
    def sample_heats(self) -> Texts:
        return self.get_latest(self.heats, self.heats["heat"])

    @cached_property
    def has_stated_heat(self) -> Mask:
        """The samples whose heat was named by a table or a proposal, not inferred from the composition."""
        return self.get_latest(self.heats, ~self.heats["inferred"]).astype(bool)

    @cached_property
    def recipes(self) -> Recipes:
        return self._build_recipes(np.ones(len(self.events["kind"]), dtype=bool))

    @cached_property
    def proposed_recipes(self) -> Recipes:
        """The recipes as proposed; blank for the other samples."""
        return self._build_recipes(self.events["kind"] == "round")

    @cached_property
    def analyses(self) -> Recipes:
        """The measured compositions; all 0 for a sample without one."""
        return Recipes(*self._build_amounts(self.amounts["analysed"]), {})

    @cached_property
    def conditions(self) -> Columns:
        """One column per condition, one row per test."""
        return _pivot_fields(self.test_conditions, "test", len(self.tests["id"]), self.spec.conditions)

    def _build_recipes(self, event_mask: Mask) -> Recipes:
        settings = take_rows(self.settings, event_mask[self.settings["event"]])
        process = _pivot_fields(settings, "sample", len(self), self.spec.process)
        row_mask = ~self.amounts["analysed"] & event_mask[self.amounts["event"]]
        return Recipes(*self._build_amounts(row_mask), process)

    def _build_amounts(self, row_mask: Mask) -> tuple[tuple[str, ...], NDArray[np.float64]]:
        """Return the elements, declared ones first, and the latest amounts (sample_count, element_count)."""
        samples, events, values = (self.amounts[key] for key in ("sample", "event", "amount"))
        latest_events = np.zeros(len(self), dtype=np.int32)
        latest_events[samples[row_mask]] = events[row_mask]
        row_mask = row_mask & (events == latest_events[samples]) & (values > 0)
        codes = self.amounts["element"][row_mask]
        symbols = {_SYMBOLS[code] for code in pd.unique(codes)}
        elements = (*self.spec.elements, *sorted(symbols - set(self.spec.elements)))
        columns = (
            pd.Index(elements, dtype=object).get_indexer(pd.Index(_SYMBOLS, dtype=object)).astype(np.int16)
        )
        amounts = np.zeros((len(self), len(elements)))
        amounts[samples[row_mask], columns[codes]] = values[row_mask]
        return elements, amounts


def read_history(db: Connection, spec: Spec) -> History:
    events = _fetch_columns(
        db,
        "SELECT event AS id, kind, origin, digest, details FROM live.events "
        f"WHERE campaign = {quote_literal(spec.name)} ORDER BY event",
    )

    def read_table(table: str, columns: str) -> Columns:
        return read_event_rows(db, events, table, columns)

    states = read_table("history.states", "sample_id AS sample, state")
    samples = read_table("history.samples", "sample_id AS id, sample AS name, round")
    withdrawn_ids = states["sample"][states["state"] == "withdrawn"]
    samples = take_rows(samples, ~np.isin(samples["id"], withdrawn_ids))

    def read_sample_table(table: str, columns: str) -> Columns:
        return resolve_ids(read_table(table, f"sample_id AS sample, {columns}"), "sample", samples["id"])

    names = read_sample_table("history.names", "sample AS name, is_alias")
    renames = take_rows(names, ~names["is_alias"])
    samples["name"][renames["sample"]] = renames["name"]
    tests = read_sample_table("live.tests", "test_id AS id, piece")
    conditions = read_table(
        "live.conditions", f"test_id AS test, {_format_field_index(spec.conditions)}, value, choice"
    )
    readings = read_table(
        "live.readings",
        "reading_id AS id, test_id AS test, name AS property, value, sd, bound, sheet, source_row, copy_of",
    )
    readings["name"] = readings.pop("property")
    readings = resolve_ids(readings, "test", tests["id"])

    def read_reading_table(table: str, column: str) -> Columns:
        return resolve_ids(read_table(table, f"reading_id AS reading, {column}"), "reading", readings["id"])

    retirements = read_reading_table("history.retirements", "fate")
    readings["fate"] = np.full(len(readings["id"]), None, dtype=object)
    readings["fate"][retirements["reading"]] = retirements["fate"]
    if spec.costs:
        heats = read_sample_table("history.heats", "heat, inferred")
        requests = read_sample_table("history.requests", "name, requested")
    else:
        dtypes = {"sample": np.intp, "heat": object, "inferred": bool, "name": object, "requested": bool}
        heats = requests = {name: np.empty(0, dtype) for name, dtype in dtypes.items()}
    amount_column = "wt_pct" if spec.basis == "wt%" else "at_pct"
    return History(
        spec=add_resistance_property(spec),
        events=events,
        samples=samples,
        aliases=take_rows(names, names["is_alias"]),
        states=resolve_ids(states, "sample", samples["id"]),
        notes=read_sample_table("history.notes", "notes"),
        recipe_versions=read_sample_table("history.recipes", "formula"),
        amounts=read_sample_table("history.amounts", f"analysed, {_ELEMENT_CODE}, {amount_column} AS amount"),
        settings=read_sample_table("live.settings", f"{_format_field_index(spec.process)}, value, choice"),
        tests=tests,
        test_conditions=resolve_ids(conditions, "test", tests["id"]),
        readings=readings,
        citations=read_reading_table("history.citations", "gives"),
        heats=heats,
        requests=requests,
    )


def read_event_rows(db: Connection, events: Columns, table: str, columns: str) -> Columns:
    """Return the rows that `events` added to `table`, in order, with `event` as an index into `events`."""
    event_ids = ", ".join(map(str, [0, *events["id"].tolist()]))
    rows = _fetch_columns(db, f"SELECT event, {columns} FROM {table} WHERE event IN ({event_ids})")
    rows["event"] = np.searchsorted(events["id"], rows["event"]).astype(np.int32)
    sort_key = rows.get("id", rows["event"])
    return (
        rows
        if (sort_key[1:] >= sort_key[:-1]).all()
        else take_rows(rows, np.argsort(sort_key, kind="stable"))
    )


def resolve_ids(rows: Columns, key: str, sorted_ids: NDArray[Any]) -> Columns:
    """Replace the ids in column `key` by indices into `sorted_ids`, dropping the rows whose id is absent."""
    indices = np.searchsorted(sorted_ids, rows[key])
    is_present = np.concatenate([sorted_ids, [-1]])[indices] == rows[key]
    resolved = rows | {key: indices}
    return resolved if is_present.all() else take_rows(resolved, is_present)


def _fetch_columns(db: Connection, query: str) -> Columns:
    """Return a query's columns, with NaN for a NULL number and None for NULL text."""
    columns: Columns = {}
    for name, column in db.execute(query).fetchnumpy().items():
        if isinstance(column, np.ma.MaskedArray):
            blank = create_blank_column(1, column.dtype == object)
            column = np.where(np.ma.getmaskarray(column), blank, column.data)
        if name in _REPETITIVE_COLUMNS and column.dtype == object:
            codes, distinct = pd.factorize(column)
            column = np.append(distinct, np.array([None]))[codes]
        columns[name] = np.asarray(column)
    return columns


def _pivot_fields(
    table: Columns, key: str, row_count: int, fields: Mapping[str, Parameter | Condition]
) -> Columns:
    """Return one column per field from a long table, in which the last row of each `key` applies."""
    columns = {}
    for field_index, (name, field) in enumerate(fields.items(), start=1):
        rows = np.flatnonzero(table["field"] == field_index)
        columns[name] = create_blank_column(row_count, bool(field.choices))
        columns[name][table[key][rows]] = (
            normalize_choices(field.choices, table["choice"][rows]) if field.choices else table["value"][rows]
        )
    return columns


def _format_field_index(fields: Iterable[str]) -> str:
    """Return SQL for the 1-based index of `name` in `fields`: integers are cheaper to fetch than text."""
    return f"coalesce(list_position([{', '.join(map(quote_literal, fields))}]::VARCHAR[], name), 0) AS field"
