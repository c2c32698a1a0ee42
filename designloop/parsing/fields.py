"""The fields that a campaign expects in a table, and the headers that denote them."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from designloop.chemistry.elements import ATOMIC_MASSES, Basis
from designloop.chemistry.formula import parse_stated_basis
from designloop.errors import DataError, suggest_name
from designloop.parsing.glossary import translate_terms
from designloop.parsing.headers import (
    MEAN_WORDS,
    SD_WORDS,
    UNIT_WORDS,
    find_header_numbers,
    normalize_header,
    parse_element_header,
    split_header,
)
from designloop.readers.cells import ROOM_TEMPERATURE
from designloop.spec import Condition, Parameter, Spec
from designloop.units import convert_units, is_convertible

DEFAULT_HEADERS = {
    "sample": ("sample id", "sample name", "sample no", "sample number"),
    "state": (),
    "formula": ("alloy formula", "composition", "nominal composition", "alloy composition", "alloy"),
    "notes": (),
    "property": ("property name", "quantity"),
    "value": (),
    "unit": UNIT_WORDS[1:],
    "sd": SD_WORDS,
}
_HEAT_HEADERS = ("heat id", "heat no", "heat number", "melt", "melt id", "melt no")
_TEST_NAMES = ("test", "testing", "tensile", "tensile test", "compression", "measurement", "measuring")
_PROPERTY_SYNONYMS = {
    "rho": ("ρ",),
    "sigma": ("σ",),
    "alpha": ("α",),
    "beta": ("β",),
    "kappa": ("κ",),
    "lambda": ("λ",),
    "diameter": ("wire diameter", "dia", "Ø"),
    "length": ("gauge length", "wire length", "probe spacing"),
}


@dataclass(frozen=True)
class ReadOptions:
    """The user's instructions for one file.

    Attributes:
        columns: Field -> its header in this file.
        fixed: Field -> its value wherever the file gives none.
        basis: "wt%" or "at%", for compositions whose basis the file does not state.
    """

    sheet: str | None = None
    encoding: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    fixed: Mapping[str, object] = field(default_factory=dict)
    basis: str | None = None

    def parse_basis(self) -> Basis | None:
        if self.basis is None:
            return None
        if basis := parse_stated_basis(f"{str(self.basis).removesuffix('%')}%"):
            return basis
        raise DataError(f'--basis is "{self.basis}"; expected wt% or at%.')


NO_OPTIONS = ReadOptions()


@dataclass(frozen=True)
class Field:
    """A value that a column can give.

    Attributes:
        unit: The campaign's unit; None for a text field.
        aliases: Headers named by the user, under `[columns]` or with `--column`.
        synonyms: Customary headers, matched only if no name or alias is.
        is_required: The alias comes from `--column`, so it must exist and the field's name does not match.
    """

    name: str
    unit: str | None
    aliases: tuple[str, ...] = ()
    synonyms: tuple[str, ...] = ()
    is_required: bool = False


@dataclass(frozen=True)
class Vocabulary:
    """All fields by name (elements only if the user has named their columns), and the declared elements."""

    fields: dict[str, Field]
    elements: Collection[str] = ()

    @cached_property
    def _normalized_headers(self) -> frozenset[str]:
        headers = (text for f in self.fields.values() for text in (f.name, *f.aliases, *f.synonyms))
        return frozenset(map(normalize_header, headers))

    def score_header(self, text: str) -> float:
        """Return 1 for the header of a field or declared element, 0.5 for another element, else 0."""
        for variant in (
            text,
            translate_terms(text),
            *(number.remainder for number in find_header_numbers(text) if number.separator),
        ):
            if any(
                normalize_header(split.name) in self._normalized_headers for split in split_header(variant)
            ):
                return 1
        element = parse_element_header(text)
        return 0 if element is None else 1 if element.symbol in self.elements else 0.5


def build_vocabulary(spec: Spec, options: ReadOptions) -> Vocabulary:
    units: dict[str, str | None] = dict.fromkeys(DEFAULT_HEADERS) | {"value": "", "sd": ""}
    synonyms: dict[str, tuple[str, ...]] = dict(DEFAULT_HEADERS)
    if spec.costs:
        units["heat"], synonyms["heat"] = None, _HEAT_HEADERS
    units |= dict.fromkeys(list_flag_names(spec), "")
    for name, property_spec in spec.properties.items():
        stems = (name, *spec.columns.get(name, ()))
        units[name] = units[f"{name}_sd"] = property_spec.unit
        synonyms[name] = (*_combine_words(stems, MEAN_WORDS), *_PROPERTY_SYNONYMS.get(name.lower(), ()))
        if name in ("R", "resistance") and is_convertible(property_spec.unit, "Ω"):
            synonyms[name] += ("R", "resistance")
        synonyms[f"{name}_sd"] = _combine_words(stems, SD_WORDS)
    for name, setting in get_settings(spec).items():
        units[name] = None if setting.choices else setting.unit
        synonyms[name] = _list_setting_synonyms(name, setting.unit)
    for name in (*spec.columns, *options.columns, *options.fixed):
        if is_element_field(spec, name):
            units[name] = ""
        elif name not in units:
            hint = suggest_name(name, [*units, *spec.elements])
            raise DataError(f'The campaign has no field "{name}". {hint}')
    fields = {}
    for name, unit in units.items():
        is_required = name in options.columns
        aliases = (options.columns[name],) if is_required else spec.columns.get(name, ())
        fields[name] = Field(name, unit, aliases, synonyms.get(name, ()), is_required)
    return Vocabulary(fields, spec.elements)


def get_settings(spec: Spec) -> dict[str, Parameter | Condition]:
    """Return the process parameters and the test conditions by name."""
    return {**spec.process, **spec.conditions}


def list_flag_names(spec: Spec) -> list[str]:
    """Return the names that only `failed_when` uses, such as `Cracked`."""
    declared = {*spec.elements, *spec.process, *spec.conditions, *spec.properties}
    return [name for name in spec.failed_when.names if name not in declared] if spec.failed_when else []


def is_element_field(spec: Spec, name: str) -> bool:
    is_declared = name in spec.properties or name in spec.process or name in spec.conditions
    return not is_declared and name.removesuffix("_measured") in ATOMIC_MASSES


def get_room_temperature(condition: Condition) -> float:
    """Return `RT` in the condition's unit: its `design_at` if that is 15 to 30 °C, and otherwise 25 °C."""
    low, default, high = convert_units([15, ROOM_TEMPERATURE.value, 30], "°C", condition.unit)
    design_value = condition.design_at
    return float(
        design_value if isinstance(design_value, int | float) and low <= design_value <= high else default
    )


@lru_cache(maxsize=256)
def _list_setting_synonyms(name: str, unit: str) -> tuple[str, ...]:
    """Return `T` for `temperature`, or `Annealing temperature` for `anneal` in °C and for `anneal_temp`."""
    name = name.lower()
    temperature_words = ("temp", "temperature")
    test_headers = _combine_words(_TEST_NAMES, (*temperature_words, "T", "temperature of"))
    test_headers += ("tested at", "measured at")
    if name in (*temperature_words, "t") and not is_convertible(unit, "h"):
        return (*temperature_words, *test_headers, "T")
    if re.fullmatch(r"test(?:ing)?_?temp(?:erature)?", name):
        return test_headers
    step = re.sub(r"_?(?:temp|temperature|time)$", "", name)
    if step == name and "temp" in name:
        return tuple(re.sub("temp(?:erature)?", word, name) for word in temperature_words)
    is_time = name.endswith("time") or is_convertible(unit, "h")
    is_temperature = step != name or is_convertible(unit, "K")
    endings = ("time",) if is_time else temperature_words if is_temperature else ()
    stems = (step, f"{step}ing", f"{step.removesuffix('e')}ing")
    return tuple(f"{stem} {ending}" for stem in stems for ending in endings)


@lru_cache(maxsize=256)
def _combine_words(stems: tuple[str, ...], words: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(text for stem in stems for word in words for text in (f"{stem} {word}", f"{word} {stem}"))
