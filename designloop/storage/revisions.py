"""Revisions of a campaign file. Stored values keep their units, and the views convert them."""

import numpy as np

from designloop import units
from designloop.errors import CampaignFileError, UnitError
from designloop.outcomes.resistance import add_resistance_property
from designloop.spec import Spec, parse_spec
from designloop.spec.differences import is_difference
from designloop.spec.revisions import check_revision
from designloop.storage.database import Connection
from designloop.storage.event_writer import EventWriter, read_current_units

BASIS_KEY = "the composition"
_STORED_UNITS_QUERY = """
SELECT DISTINCT name, unit
FROM (
    SELECT event, name, unit FROM history.readings
    UNION ALL SELECT event, name, unit FROM history.settings WHERE value IS NOT NULL
    UNION ALL SELECT event, name, unit FROM history.conditions WHERE value IS NOT NULL
    UNION ALL SELECT event, name, unit FROM history.forecasts
) JOIN live.events USING (event)
WHERE campaign = ?
"""
_FIRST_UNITS_QUERY = """
SELECT name, arg_min(unit, event) FROM history.units JOIN history.events USING (event)
WHERE campaign = ? GROUP BY name
"""


def read_revision_texts(db: Connection) -> dict[str, str]:
    """Return the latest revision of each campaign in the store."""
    query = "SELECT campaign, text FROM history.revisions JOIN history.events USING (event) ORDER BY event"
    return dict(db.execute(query).fetchall())


def read_former_units(db: Connection, spec: Spec, event_id: int) -> dict[str, str]:
    """Return the units that fields had at an event and no longer have, with the basis under `BASIS_KEY`."""
    query = (
        "SELECT arg_max(text, event) FROM history.revisions JOIN history.events USING (event) "
        "WHERE campaign = ? AND event <= ?"
    )
    text = db.execute(query, [spec.name, event_id]).fetchall()[0][0]
    if text == spec.text:
        return {}
    former_spec, current_units = parse_spec(text, spec.name, stored=True), _get_declared_units(spec)
    former_units = {
        name: unit
        for name, unit in _get_declared_units(former_spec).items()
        if name in current_units and not units.is_same_unit(unit, current_units[name])
    }
    if former_spec.composition and spec.composition and former_spec.basis != spec.basis:
        former_units[BASIS_KEY] = former_spec.basis
    return former_units


def record_revision(db: Connection, spec: Spec) -> bool:
    """Store the campaign file if it has changed, and return whether it had."""
    texts = read_revision_texts(db)
    if texts.get(spec.name) == spec.text:
        return False
    for other_name in texts.keys() - {spec.name}:
        if other_name.casefold() == spec.name.casefold():
            raise CampaignFileError(
                f'"{spec.name}" and the stored campaign "{other_name}" differ only in letter case, '
                "which SQL ignores. Rename the file."
            )
    if spec.name in texts:
        check_revision(parse_spec(texts[spec.name], spec.name, stored=True), spec)
    writer = EventWriter(db, spec)
    writer.begin_event(
        "revision", "campaign file changed" if spec.name in texts else "campaign file first read"
    )
    writer.append_rows("revisions", text=[spec.text])
    old_units = read_current_units(db, spec.name)
    new_units = {
        name: unit for name, unit in _get_declared_units(spec).items() if unit != old_units.get(name)
    }
    writer.append_rows("units", name=list(new_units), unit=list(new_units.values()))
    if spec.name in texts:
        _rebuild_conversions(db, spec)
        writer.write_inferred_heats()
    return True


def _get_declared_units(spec: Spec) -> dict[str, str]:
    sections = (spec.process, spec.conditions, add_resistance_property(spec).properties)
    return {
        name: section[name].unit for section in sections for name in section if section[name].unit.strip()
    }


def _rebuild_conversions(db: Connection, spec: Spec) -> None:
    current_units = read_current_units(db, spec.name)
    # Values stored without a unit are in the first unit that their field was given.
    first_units = dict(db.execute(_FIRST_UNITS_QUERY, [spec.name]).fetchall())
    db.execute("DELETE FROM derived.conversions WHERE campaign = ?", [spec.name])
    for name, stored_unit in db.execute(_STORED_UNITS_QUERY, [spec.name]).fetchall():
        if stored_unit != current_units.get(name, stored_unit):
            conversion = _compute_conversion(
                spec, name, stored_unit or first_units[name], current_units[name]
            )
            db.execute(
                "INSERT INTO derived.conversions VALUES (?, ?, ?, ?, ?, ?, ?)",
                [spec.name, name, stored_unit, current_units[name], *conversion],
            )


def _compute_conversion(spec: Spec, name: str, source: str, target: str) -> tuple[float, float, bool]:
    """Return (scale, shift, is_reciprocal), derived from the converted readings 0 ± 1 and 1 ± 1."""
    try:
        values, sds, _ = units.convert_readings(
            [0, 1], [1, 1], 0, source, target, difference=is_difference(spec, name)
        )
    except UnitError as error:
        raise CampaignFileError(
            f"campaigns/{spec.name}.toml, {name}: the store has its values in {source}. {error}\n"
            f'Restore unit = "{source}", or give the new quantity another name. '
            f"If {source} was a mistake, restore it, undo the data stored with it, then change it."
        ) from None
    is_reciprocal = not np.isfinite(values[0])
    return float(sds[1]), 0.0 if is_reciprocal else float(values[0]), is_reciprocal
