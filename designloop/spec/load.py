"""Parsing of a campaign file into a `Spec`."""

import tomllib
from dataclasses import replace
from functools import lru_cache

from designloop.errors import CampaignFileError
from designloop.spec import sections
from designloop.spec.conversions import insert_conversions
from designloop.spec.model import Spec
from designloop.spec.references import check_references
from designloop.spec.sections import parse_predicate, to_name_tuple
from designloop.spec.tables import FileTable, InvalidKeyError, parse_table
from designloop.units import is_convertible

__all__ = ["MAX_LENGTH", "parse_spec", "to_name_tuple"]

MAX_LENGTH = 1_000_000
_GEOMETRY_UNITS = ("m", "m2", "m3", "kg")


@lru_cache(maxsize=16)
def parse_spec(text: str, name: str, *, stored: bool = False) -> Spec:
    """Parse and validate the text of `campaigns/NAME.toml`.

    Args:
        text: The TOML source.
        name: The campaign name.
        stored: Whether `text` is a revision from the store. Its expressions are never rejected for their
            units; one that would be keeps the value that it had when it was stored.

    Raises:
        CampaignFileError: With the file, the key and the remedy.
    """
    path = f"campaigns/{name}.toml"
    if len(text) > MAX_LENGTH:
        raise CampaignFileError(f"{path} has {len(text):,} characters; the maximum is {MAX_LENGTH:,}.")
    try:
        raw_table = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise CampaignFileError(
            f"{path} is not valid TOML: {error}.\n"
            'Strings need straight quotes ("°C"), numbers need a decimal point, and keys must be unique.'
        ) from None
    try:
        table = parse_table(FileTable, raw_table, "")
        spec = _build_spec(table, text, name)
        check_references(spec)
        return insert_conversions(_infer_conditions(spec, table), stored=stored)
    except InvalidKeyError as error:
        raise CampaignFileError(f"{path}, {error}") from None


def _build_spec(table: FileTable, text: str, name: str) -> Spec:
    if not table.properties:
        raise InvalidKeyError(
            "properties", 'No property is declared. Add one, as in [properties.hardness] with goal = "max".'
        )
    if table.composition is None and not table.process:
        raise InvalidKeyError("composition", "No input is declared. Add [composition] or [process.NAME].")
    condition_names = tuple(table.conditions)
    return Spec(
        name=name,
        text=text,
        description=table.description,
        composition=None if table.composition is None else sections.parse_composition(table.composition),
        process={key: sections.parse_parameter(key, raw) for key, raw in table.process.items()},
        conditions={key: sections.parse_condition(key, raw) for key, raw in table.conditions.items()},
        properties={
            key: sections.parse_property(key, raw, condition_names) for key, raw in table.properties.items()
        },
        constraints=tuple(parse_predicate(rule, "constraints") for rule in to_name_tuple(table.constraints)),
        checks=tuple(parse_predicate(check, "checks") for check in to_name_tuple(table.checks)),
        failed_when=None if table.failed_when is None else parse_predicate(table.failed_when, "failed_when"),
        learn_from=to_name_tuple(table.learn_from),
        columns={field: to_name_tuple(headers) for field, headers in table.columns.items()},
        costs=None if table.costs is None else sections.parse_costs(table.costs),
        feedstock={key: sections.parse_feedstock(key, raw) for key, raw in table.feedstock.items()},
        tolerances={key: sections.parse_tolerance(key, raw) for key, raw in table.tolerances.items()},
    )


def _infer_conditions(spec: Spec, table: FileTable) -> Spec:
    """Narrow the default `conditions` of specimen geometry, and of formulas over geometry or curve fits.

    Geometry is measured once per sample, so it must join the sample's tests under any conditions.
    """
    properties = dict(spec.properties)
    narrowed_names = {name for name, property_spec in properties.items() if property_spec.curve}
    for name, property_spec in spec.properties.items():
        is_recorded_only = (
            property_spec.model == "none" and not property_spec.formula and name not in spec.curves
        )
        if is_recorded_only and any(is_convertible(property_spec.unit, unit) for unit in _GEOMETRY_UNITS):
            narrowed_names.add(name)
            if "conditions" not in table.properties[name]:
                properties[name] = replace(property_spec, conditions=())
    for property_spec in spec.computed:
        name, names = property_spec.name, property_spec.formula.names if property_spec.formula else ()
        if narrowed_names.intersection(names) and "conditions" not in table.properties[name]:
            narrowed_names.add(name)
            operands = [properties[n] for n in names if n in properties and n not in spec.recipe_properties]
            used_names = {*names, *(condition for operand in operands for condition in operand.conditions)}
            conditions = tuple(condition for condition in spec.conditions if condition in used_names)
            properties[name] = replace(property_spec, conditions=conditions)
    return replace(spec, properties=properties)
