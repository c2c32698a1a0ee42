"""`TableSchema`: the field, unit, basis and fixed test conditions of every column, each with its origin."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from designloop.chemistry.elements import Basis
from designloop.errors import DataError
from designloop.parsing.table import Column, Mask, Table

type FixedConditions = tuple[tuple[str, float | str], ...]

HEADER = "header"
UNITS_ROW = "units row"


class Stated[Value](NamedTuple):
    """A value and where the file states it, such as `header` or `title in row 1`."""

    value: Value
    origin: str


@dataclass(frozen=True, eq=False)
class ColumnSchema:
    """The meaning of one column.

    Attributes:
        field: A campaign name, `NAME_sd`, an element, `EL_measured`, or a key of `DEFAULT_HEADERS`.
        unit: None if the file states none. For an element it is the scale: "%", "ppm", "ppb" or "fraction".
        conditions: Test conditions, in the campaign's units, that hold for the whole column.
        replicate: n for `YS n`; 0 otherwise.
        rows: In a long table, the rows of the value column that belong to this field.
        unit_column, bound_column: Columns that give each row's unit, and its `<` or `>`.
        is_confirmed: False for an undeclared symbol such as `Tc`, which may not be an element.
    """

    column: Column
    field: str
    unit: Stated[str] | None = None
    basis: Stated[Basis] | None = None
    conditions: FixedConditions = ()
    replicate: int = 0
    rows: Mask | None = None
    unit_column: Column | None = None
    bound_column: Column | None = None
    is_confirmed: bool = True

    @property
    def unit_text(self) -> str:
        return self.unit.value if self.unit else ""

    @property
    def symbol(self) -> str:
        return self.field.removesuffix("_measured")

    @property
    def is_measured(self) -> bool:
        return self.field.endswith("_measured")


@dataclass(frozen=True)
class TableSchema:
    """The meaning of a table. Columns that appear nowhere in it are stored as notes.

    Attributes:
        fields: The columns of each field other than elements, in order of precedence.
        basis: The basis of the compositions whose columns state none.
        basis_column: A column that gives each row's basis.
        output_columns: Columns that designloop wrote to a run sheet or an export.
        unmapped_rows: In a long table, the rows about properties that the campaign lacks.
    """

    table: Table
    fields: dict[str, list[ColumnSchema]]
    elements: tuple[ColumnSchema, ...]
    basis: Stated[Basis] | None
    basis_column: Column | None
    output_columns: tuple[Column, ...]
    unmapped_rows: Mask
    remarks: tuple[str, ...]
    ignored: tuple[str, ...]

    @property
    def is_long(self) -> bool:
        return "property" in self.fields and "value" in self.fields

    def get_columns(self, name: str) -> list[ColumnSchema]:
        return self.fields.get(name, [])

    def iterate_columns(self) -> Iterator[ColumnSchema]:
        for columns in self.fields.values():
            yield from columns
        yield from self.elements


def build_conflict_error(subject: str, first: Stated[Any], second: Stated[Any]) -> DataError:
    return DataError(
        f"{subject} is {first.value} according to the {first.origin}, but {second.value} according to the "
        f"{second.origin}. Correct one of them."
    )
