"""The text of a new campaign file: a bundled example, or a commented template."""

from importlib.resources import files

from designloop.errors import CampaignFileError, suggest_name

EXAMPLES = ("ti_heater", "precision_resistor", "niti", "copper")
TEMPLATE = """\
# Edit this for your alloys. Edits apply from the next command, and never delete stored data.
description = "Stronger titanium that stays ductile"

# Constraints that every proposed recipe satisfies.
constraints = ["Al + V <= 12"]

[composition]
basis = "wt%"     # or "at%"
balance = "Ti"    # omit this if the elements sum to 100 among themselves
step = 0.1        # the weighing resolution

[composition.elements]
Al = [0, 7]                                   # a range
V = [0, 8]
Fe = { range = [0.2, 2], optional = true }    # absent, or within the range

# How a sample is made: a range, choices, or one fixed value.
[process.anneal]
unit = "°C"
range = [650, 950]
step = 10

[process.cooling]
choices = ["water", "air"]

# What is measured. A goal is "max", "min" or a target value; min and max are limits.
[properties.strength]
unit = "MPa"
goal = "max"

[properties.elongation]
unit = "%"
goal = "max"
min = 5
"""


def read_example_text(example: str) -> str:
    if example not in EXAMPLES:
        raise CampaignFileError(f'There is no example "{example}". {suggest_name(example, EXAMPLES)}')
    return (files("designloop.examples") / f"{example}.toml").read_text(encoding="utf-8")
