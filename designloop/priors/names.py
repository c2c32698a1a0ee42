"""Keyword matching on the names that users give to properties, parameters and choices."""

import re
from collections.abc import Mapping

from designloop.spec import Spec


def normalise_name(name: str) -> str:
    """Return lower-case words separated by spaces: "ageTemp_1" gives "age temp 1"."""
    separated = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", separated.lower()))


def list_field_names(spec: Spec, name: str) -> list[str]:
    """Return the normalised name of a field, followed by those of its column aliases."""
    return [normalise_name(text) for text in (name, *spec.columns.get(name, ()))]


def match_label(patterns: Mapping[str, str], *names: str) -> str | None:
    """Return the first key of `patterns` whose regular expression matches, trying `names` in order."""
    matches = (label for name in names for label, pattern in patterns.items() if re.search(pattern, name))
    return next(matches, None)
