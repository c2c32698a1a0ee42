"""The rows that one event adds to a campaign's history."""

from dataclasses import dataclass, field

from designloop.outcomes.groups import Indices
from designloop.records import Columns, Recipes


@dataclass
class Changes:
    """Samples, tests and readings are indices into a `History`; new ones continue after its last.

    Attributes:
        names: The names of the new samples; None generates an id.
        recipes: Sample indices and their new recipes; `bases` holds the basis each was entered in.
        analyses: Sample indices and their new measured compositions.
        tests: The new tests, with columns `sample` and `piece`.
        conditions: Test indices and the conditions to add to them.
        readings: The new readings, with columns `test`, `name`, `value`, `sd`, `bound`, `sheet`,
            `source_row` and `copy_of` (-1 for none).
        retirements: Reading index to "excluded", "superseded" or "withdrawn".
        citations: Reading index to whether the event's source contains that reading.
        aliases: An additional name to its sample index.
        reassignments: Test index to its new sample index.
        cancelled_requests: (sample index, property) pairs.
    """

    names: list[str | None] = field(default_factory=list)
    recipes: tuple[Indices, Recipes] | None = None
    bases: list[str | None] = field(default_factory=list)
    analyses: tuple[Indices, Recipes] | None = None
    states: dict[int, str | None] = field(default_factory=dict)
    notes: dict[int, str | None] = field(default_factory=dict)
    heats: dict[int, str] = field(default_factory=dict)
    renames: dict[int, str] = field(default_factory=dict)
    aliases: dict[str, int] = field(default_factory=dict)
    tests: Columns = field(default_factory=dict)
    conditions: tuple[Indices, Columns] | None = None
    readings: Columns = field(default_factory=dict)
    retirements: dict[int, str] = field(default_factory=dict)
    citations: dict[int, bool] = field(default_factory=dict)
    reassignments: dict[int, int] = field(default_factory=dict)
    cancelled_requests: list[tuple[int, str]] = field(default_factory=list)

    @property
    def alters_data(self) -> bool:
        """Whether anything changes besides the citations."""
        return any(value for name, value in vars(self).items() if name != "citations")
