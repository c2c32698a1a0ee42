"""Mapping of an instrument export onto a campaign: its channel, temperature and magnetic field."""

from dataclasses import replace

import numpy as np
import pandas as pd

from designloop.errors import DataError
from designloop.outcomes.resistance import RESISTANCE
from designloop.parsing.fields import ReadOptions
from designloop.parsing.headers import split_header
from designloop.readers.grid import Grid, format_row_ranges
from designloop.readers.ppms import parse_channel_number
from designloop.spec import Spec
from designloop.units import is_convertible

MAX_REMANENT_FIELD_OE = 100
OERSTED_PER_TESLA = 10_000
_TEMPERATURE_HEADER = "Temperature (K)"
_FIELD_HEADERS = ("Magnetic Field (Oe)", "Field (Oe)")


def map_instrument_grid(spec: Spec, grid: Grid, options: ReadOptions) -> tuple[Grid, ReadOptions]:
    """Return the rows to read, and options that name their columns."""
    columns = _map_channel(spec, grid, dict(options.columns))
    temperatures = [
        name for name, condition in spec.conditions.items() if is_convertible(condition.unit, "K")
    ]
    if len(temperatures) == 1 and _TEMPERATURE_HEADER in grid.cells[0]:
        columns.setdefault(temperatures[0], _TEMPERATURE_HEADER)
    for index in np.flatnonzero(np.isin(grid.cells[0], _FIELD_HEADERS))[:1].tolist():
        grid = _map_magnetic_field(spec, grid, index, columns)
    return grid, replace(options, columns=columns)


def _map_channel(spec: Spec, grid: Grid, columns: dict[str, str]) -> dict[str, str]:
    requested = {name: header for name in spec.properties for header in spec.columns.get(name, ())} | columns
    selected = {
        name: grid.channels[channel]
        for name, header in requested.items()
        if (channel := parse_channel_number(header) or "") in grid.channels and name in spec.properties
    }
    if not selected and columns.keys().isdisjoint(spec.properties):
        header = next(iter(grid.channels.values()))
        if (name := _find_property(spec, header)) is None:
            raise DataError(f'The campaign has no measured property in the unit of "{header}".')
        if len(grid.channels) > 1:
            raise DataError(
                f"The export has {len(grid.channels)} bridges. Ingest each as a source of its own, with "
                f'--column "{name}={header}" --set sample=NAME --source NAME.'
            )
        selected[name] = header
    for name, header in selected.items():
        # The instrument heads a resistance "Resistivity" too, so users map it to their resistivity.
        is_resistance = name in spec.curves and _find_property(spec, header) == RESISTANCE
        columns.pop(name, None)
        columns[RESISTANCE if is_resistance else name] = header
    return columns


def _find_property(spec: Spec, header: str) -> str | None:
    unit = next((split.unit for split in split_header(header) if split.is_bracketed), "")
    return next(
        (n for n, p in spec.properties.items() if not p.formula and is_convertible(unit, p.unit)), None
    )


def _map_magnetic_field(spec: Spec, grid: Grid, index: int, columns: dict[str, str]) -> Grid:
    """Sweeps at different fields are different tests: keep them apart, or keep only those at zero field."""
    oersteds = pd.to_numeric(pd.Series(grid.cells[:, index]), errors="coerce").to_numpy(float)
    for name, condition in spec.conditions.items():
        if is_convertible(condition.unit, "Oe"):
            columns.setdefault(name, grid.cells[0, index])
            return grid
        if is_convertible(condition.unit, "T"):
            cells = grid.cells.copy()
            cells[:, index] = np.where(np.isnan(oersteds), cells[:, index], oersteds / OERSTED_PER_TESLA)
            columns[name] = cells[0, index] = "Magnetic Field (T)"
            return replace(grid, cells=cells)
    is_in_field = np.abs(oersteds) > MAX_REMANENT_FIELD_OE
    if not is_in_field.any():
        return grid
    remedy = 'Declare [conditions.field] with unit = "T" to store them.'
    if not (np.abs(oersteds) <= MAX_REMANENT_FIELD_OE).any():
        raise DataError(
            f"All readings were taken in a magnetic field, up to {np.nanmax(oersteds):g} Oe. {remedy}"
        )
    rows = format_row_ranges(grid.row_numbers[is_in_field])
    return replace(
        grid,
        cells=grid.cells[~is_in_field],
        row_numbers=grid.row_numbers[~is_in_field],
        field_counts=None if grid.field_counts is None else grid.field_counts[~is_in_field],
        ignored=(*grid.ignored, f"{rows}: measured in a magnetic field. {remedy}"),
    )
