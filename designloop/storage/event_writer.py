"""Appending events and their rows to the history, within the caller's transaction."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from designloop.chemistry.elements import convert_basis
from designloop.chemistry.formula import format_formulas
from designloop.errors import DataError
from designloop.outcomes.groups import compute_group_ids
from designloop.records import Action, Batch, Columns, Recipes, concatenate_rows, take_rows
from designloop.spec import Spec
from designloop.storage.changes import Changes
from designloop.storage.database import Connection
from designloop.storage.heats import infer_heats
from designloop.storage.history import HEAT_PREFIX, SAMPLE_PREFIX, History, read_history

_NAME_QUERIES = {
    SAMPLE_PREFIX: "SELECT sample AS name FROM history.samples UNION ALL SELECT sample FROM history.names",
    HEAT_PREFIX: "SELECT heat AS name FROM history.heats",
}


def encode_json(value: object) -> str:
    return json.dumps(
        value,
        ensure_ascii=False,
        default=lambda item: item.tolist() if hasattr(item, "tolist") else str(item),
    )


def compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def read_current_units(db: Connection, campaign: str) -> Mapping[str, str]:
    """Return each field's latest unit. Removing a unit from the campaign file does not clear it."""
    query = "SELECT name, unit FROM history.units JOIN history.events USING (event) WHERE campaign = ?"
    return dict(db.execute(f"{query} ORDER BY event", [campaign]).fetchall())


class EventWriter:
    """Writes the events of one command on one campaign. Rows belong to the event that was begun last."""

    def __init__(self, db: Connection, spec: Spec) -> None:
        self.db, self.spec = db, spec
        self.command = self._read_next_id("events", "event")
        self.event = self.command - 1
        self._history: History | None = None
        self._units: Mapping[str, str] | None = None

    def get_history(self) -> History:
        """Return the history including this transaction's rows; cached until the next write."""
        if self._history is None:
            self._history = read_history(self.db, self.spec)
        return self._history

    def get_heat_names(self, sample_names: Iterable[str]) -> list[str]:
        """Return the heat of each named sample, in a campaign with `[costs]`."""
        history = self.get_history()
        heats = dict(zip(history.samples["name"], history.sample_heats, strict=True))
        return [heats[name] for name in sample_names]

    def begin_event(self, kind: str, summary: str, **columns: str | None) -> None:
        self.event, self._history = self.event + 1, None
        time = datetime.now(UTC).replace(tzinfo=None, microsecond=0)
        row = {"event": self.event, "command": self.command, "campaign": self.spec.name, "time": time}
        row |= {"kind": kind, "summary": summary, **columns}
        placeholders = ", ".join("?" * len(row))
        self.db.execute(
            f"INSERT INTO history.events ({', '.join(row)}) VALUES ({placeholders})", [*row.values()]
        )

    def append_rows(self, table: str, **columns: Any) -> None:
        """Append rows, given as arrays or lists of equal length. NaN and None are stored as NULL."""
        if not len(next(iter(columns.values()))):
            return
        # An explicit object dtype stops pandas from scanning every string to infer a type.
        series = {
            name: pd.Series(column, dtype=getattr(column, "dtype", object), copy=False)
            for name, column in columns.items()
        }
        self.db.register("new_rows", pd.DataFrame(series, copy=False))
        self.db.execute(f"INSERT INTO history.{table} BY NAME SELECT {self.event} AS event, * FROM new_rows")
        self.db.unregister("new_rows")
        self._history = None

    def write_file(self, content: bytes) -> str:
        """Store an ingested file's bytes once, and return their digest."""
        digest = compute_digest(content)
        # ON CONFLICT would hold several copies of the content.
        if not self.db.execute("SELECT 1 FROM history.files WHERE digest = ?", [digest]).fetchall():
            self.db.execute("INSERT INTO history.files VALUES (?, ?)", [digest, content])
        return digest

    def write_tuning(self, settings: Mapping[str, Mapping[str, Mapping[str, Any]]]) -> None:
        """Record tuned hyperparameters, keyed by property and then by model."""
        models = sorted({model for by_model in settings.values() for model in by_model})
        self.begin_event("tuning", f"settings tuned for {', '.join(models)}", details=encode_json(settings))

    def write_changes(self, history: History, changes: Changes) -> None:
        """Write `changes`, whose indices refer to `history`."""
        test_ids, reading_ids = history.tests["id"], history.readings["id"]
        new_names = {name: sample for sample, name in changes.renames.items()}
        for names, is_alias in ((new_names, False), (changes.aliases, True)):
            ids = history.samples["id"][[*names.values()]]
            self.append_rows("names", sample_id=ids, sample=[*names], is_alias=[is_alias] * len(ids))
        sample_ids = np.concatenate([history.samples["id"], self._write_samples(changes.names, 0)[0]])
        if changes.recipes:
            samples, recipes = changes.recipes
            self._write_recipes(sample_ids[samples], recipes, changes.bases, samples < len(history))
        if changes.analyses:
            self._write_amounts(sample_ids[changes.analyses[0]], changes.analyses[1], analysed=True)
        self.append_rows("states", sample_id=sample_ids[[*changes.states]], state=[*changes.states.values()])
        self.append_rows("notes", sample_id=sample_ids[[*changes.notes]], notes=[*changes.notes.values()])
        self._write_heats(sample_ids[[*changes.heats]], [*changes.heats.values()], inferred=False)
        cancelled_requests = [(sample_ids[sample], name) for sample, name in changes.cancelled_requests]
        self._write_requests(cancelled_requests, requested=False)
        if changes.tests:
            samples = changes.tests["sample"]
            ids = self._read_next_id("tests", "test_id") + np.arange(len(samples))
            self.append_rows(
                "tests", test_id=ids, sample_id=sample_ids[samples], piece=changes.tests["piece"]
            )
            test_ids = np.concatenate([test_ids, ids])
        self.append_rows(
            "reassignments",
            test_id=test_ids[[*changes.reassignments]],
            sample_id=sample_ids[[*changes.reassignments.values()]],
        )
        if changes.conditions:
            tests, conditions = changes.conditions
            self._write_fields("conditions", "test_id", test_ids[tests], conditions, False)
        if readings := changes.readings:
            self._append_rows_with_units(
                "readings",
                reading_id=self._read_next_id("readings", "reading_id") + np.arange(len(readings["test"])),
                test_id=test_ids[readings["test"]],
                copy_of=np.concatenate([reading_ids, [np.nan]])[readings["copy_of"]],
                **{key: readings[key] for key in ("name", "value", "sd", "bound", "sheet", "source_row")},
            )
        for table, column, values in (
            ("retirements", "fate", changes.retirements),
            ("citations", "gives", changes.citations),
        ):
            self.append_rows(table, reading_id=reading_ids[[*values]], **{column: [*values.values()]})
        self.write_inferred_heats()

    def write_inferred_heats(self) -> None:
        """Restore the invariant that, with `[costs]`, every sample has a heat of its own composition."""
        if not self.spec.costs:
            return
        history = self.get_history()
        samples, composition_ids, heats = infer_heats(history)
        is_new = pd.isna(heats)
        group_ids = compute_group_ids(composition_ids[is_new])
        new_names = self._generate_names(HEAT_PREFIX, int(group_ids.max(initial=-1)) + 1)
        heats[is_new] = [new_names[group_id] for group_id in group_ids]
        self._write_heats(history.samples["id"][samples], heats, inferred=True)

    def write_round(self, batch: Batch) -> tuple[int, list[str]]:
        """Record a batch, and return its round number and the sample name of each row.

        A row creates a pending sample, unless its action names an existing sample to measure.
        """
        row_count = len(batch.recipes)
        names = np.array([action.sample for action in batch.actions] or [None] * row_count, dtype=object)
        is_new = pd.isna(names)
        sample_ids = np.zeros(row_count, dtype=int)
        sample_ids[~is_new] = self._find_sample_ids(names[~is_new].tolist())
        round_number = self.db.execute(
            "SELECT coalesce(max(round), 0) + 1 FROM history.rounds JOIN live.events USING (event) "
            "WHERE campaign = ?",
            [self.spec.name],
        ).fetchall()[0][0]
        summary = f"round {round_number}: {row_count} proposed"
        self.begin_event("round", summary, details=encode_json(dict(batch.details)))
        self.append_rows("rounds", round=[round_number], seed=[str(batch.seed)])
        new_ids, names[is_new] = self._write_samples([None] * int(is_new.sum()), round_number)
        sample_ids[is_new] = new_ids
        bases = [self.spec.basis if self.spec.composition else None] * len(new_ids)
        self._write_recipes(new_ids, batch.recipes.take(is_new), bases, False)
        self._write_predictions(new_ids, batch.forecasts.iloc[is_new], batch.advice.iloc[is_new])
        if batch.actions:
            self._write_actions(sample_ids, batch.actions)
        self.write_inferred_heats()
        return round_number, names.tolist()

    def _find_sample_ids(self, names: list[str]) -> list[int]:
        if not names:
            return []
        samples = self.get_history().samples
        ids = dict(zip(samples["name"], samples["id"].tolist(), strict=True))
        if missing_names := [name for name in names if name not in ids]:
            raise DataError(f'Sample "{missing_names[0]}" was removed during the proposal. Propose again.')
        return [ids[name] for name in names]

    def _write_actions(self, sample_ids: NDArray[Any], actions: Sequence[Action]) -> None:
        numbers = sorted({action.heat for action in actions if not isinstance(action.heat, str)})
        new_heats: dict[str | int, str] = dict(
            zip(numbers, self._generate_names(HEAT_PREFIX, len(numbers)), strict=True)
        )
        coupons = [row for row, action in enumerate(actions) if action.sample is None]
        heats = [new_heats.get(actions[row].heat, actions[row].heat) for row in coupons]
        self._write_heats(sample_ids[coupons], heats, inferred=False)
        requests = [(sample_ids[row], name) for row, action in enumerate(actions) for name in action.measure]
        self._write_requests(requests, requested=True)

    def _write_heats(self, sample_ids: NDArray[Any], heats: Any, *, inferred: bool) -> None:
        self.append_rows("heats", sample_id=sample_ids, heat=heats, inferred=np.full(len(heats), inferred))

    def _write_requests(self, requests: Sequence[tuple[int, str]], *, requested: bool) -> None:
        self.append_rows(
            "requests",
            sample_id=np.array([sample_id for sample_id, _ in requests]),
            name=[name for _, name in requests],
            requested=np.full(len(requests), requested),
        )

    def _write_predictions(self, ids: NDArray[Any], forecasts: pd.DataFrame, advice: pd.DataFrame) -> None:
        forecasts = forecasts.reindex(
            columns=[f"{name}_{part}" for name in self.spec.properties for part in ("pred", "lo", "hi")]
        )
        rows = concatenate_rows(
            [
                {"sample_id": ids, "name": np.full(len(ids), name, dtype=object)}
                | {part: forecasts[f"{name}_{part}"].to_numpy(float) for part in ("pred", "lo", "hi")}
                for name in self.spec.properties
            ]
        )
        self._append_rows_with_units("forecasts", **take_rows(rows, np.isfinite(rows["pred"])))
        records = advice.astype(object).where(advice.notna(), None).rename(columns=str).to_dict("records")
        self.append_rows("advice", sample_id=ids, advice=[encode_json(record) for record in records])

    def _read_next_id(self, table: str, key: str) -> int:
        return int(
            self.db.execute(f"SELECT coalesce(max({key}), 0) + 1 FROM history.{table}").fetchall()[0][0]
        )

    def _generate_names(self, prefix: str, count: int, reserved: Iterable[str] = ()) -> list[str]:
        """Number names across all campaigns and undone events, so that an old run sheet never matches."""
        if not count:
            return []
        highest = self.db.execute(
            "SELECT coalesce(max(try_cast(regexp_extract(name, ?, 1) AS BIGINT)), 0) "
            f"FROM ({_NAME_QUERIES[prefix]} UNION ALL SELECT unnest(?::VARCHAR[]))",
            [f"(?i)^{prefix}([0-9]{{1,9}})$", [name for name in reserved if name.upper().startswith(prefix)]],
        ).fetchall()[0][0]
        return [f"{prefix}{number:04d}" for number in range(highest + 1, highest + 1 + count)]

    def _write_samples(self, names: list[str | None], round_number: int) -> tuple[NDArray[Any], list[str]]:
        if not names:
            return np.empty(0, dtype=int), []
        ids = self._read_next_id("samples", "sample_id") + np.arange(len(names))
        generated_names = iter(self._generate_names(SAMPLE_PREFIX, names.count(None), filter(None, names)))
        final_names = [name or next(generated_names) for name in names]
        self.append_rows("samples", sample_id=ids, sample=final_names, round=np.full(len(ids), round_number))
        return ids, final_names

    def _write_recipes(
        self, ids: NDArray[Any], recipes: Recipes, bases: Sequence[Any], is_revised: Any
    ) -> None:
        formulas = format_formulas(recipes.elements, recipes.amounts, self.spec.basis)
        self.append_rows("recipes", sample_id=ids, basis=bases, formula=[text or None for text in formulas])
        has_composition = recipes.amounts.any(axis=1)
        self._write_amounts(ids[has_composition], recipes.take(has_composition), analysed=False)
        self._write_fields("settings", "sample_id", ids, recipes.process, is_revised)

    def _write_amounts(self, ids: NDArray[Any], recipes: Recipes, *, analysed: bool) -> None:
        rows, columns = np.nonzero(recipes.amounts)
        self.append_rows(
            "amounts",
            sample_id=ids[rows],
            analysed=np.full(len(rows), analysed),
            element=pd.Categorical.from_codes(columns, list(recipes.elements)),
            wt_pct=convert_basis(recipes.amounts, recipes.elements, self.spec.basis, "wt%")[rows, columns],
            at_pct=convert_basis(recipes.amounts, recipes.elements, self.spec.basis, "at%")[rows, columns],
        )
        cleared_ids = ids[~recipes.amounts.any(axis=1)]
        self.append_rows("amounts", sample_id=cleared_ids, analysed=np.full(len(cleared_ids), analysed))

    def _write_fields(
        self, table: str, key: str, ids: NDArray[Any], fields: Columns, keep_blanks: Any
    ) -> None:
        """Write settings or conditions. `keep_blanks` marks the rows in which a blank clears a value."""
        if not fields:
            return
        is_written = np.column_stack([pd.notna(column) | keep_blanks for column in fields.values()])
        rows, field_indices = np.nonzero(is_written)
        values, choices = np.full(len(rows), np.nan), np.full(len(rows), None, dtype=object)
        for index, column in enumerate(fields.values()):
            is_field = field_indices == index
            (choices if column.dtype == object else values)[is_field] = column[rows[is_field]]
        names = pd.Categorical.from_codes(field_indices, list(fields))
        self._append_rows_with_units(table, name=names, value=values, choice=choices, **{key: ids[rows]})

    def _append_rows_with_units(self, table: str, name: Any, **columns: Any) -> None:
        if self._units is None:
            self._units = read_current_units(self.db, self.spec.name)
        names = pd.Categorical(name)
        field_units = np.array([self._units.get(field, "") for field in names.categories], dtype=object)
        codes, units = pd.factorize(field_units)
        self.append_rows(
            table, name=names, unit=pd.Categorical.from_codes(codes[names.codes], units), **columns
        )
