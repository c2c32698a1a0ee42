"""A small campaign with a known response function."""

import numpy as np
import pandas as pd

from tests.support import open_campaign

CAMPAIGN = """
constraints = ["Al + Zr <= 9"]
checks = ["proof < strength"]

[composition]
basis = "wt%"
balance = "Ti"

[composition.elements]
Al = [0, 6]
Zr = [0, 4]
Mo = [0, 2]
Si = 0.1

[process.cooling]
choices = ["water", "air"]

[properties.strength]
unit = "MPa"
goal = "max"
model = "ridge"

[properties.proof]
unit = "MPa"
model = "ridge"

[properties.cost]
unit = "$/kg"
goal = "min"
model = "ridge"
"""


def generate_results(count=40, seed=0):
    """Al and a water quench raise strength, and Zr lowers it. Al raises cost. Mo has no effect."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.uniform(0, [6, 4, 2], (count, 3)).round(2), columns=["Al", "Zr", "Mo"])
    table = table.assign(Si=0.1, cooling=rng.choice(["water", "air"], count))
    strength = 800 + 50 * table["Al"] - 30 * table["Zr"] + 40 * (table["cooling"] == "water")
    return table.assign(
        strength=strength + rng.normal(0, 2, count),
        proof=strength - 100 + rng.normal(0, 2, count),
        cost=40 + 2 * table["Al"] + rng.normal(0, 0.05, count),
    )


def create_campaign(workspace, table, text=CAMPAIGN):
    campaign = open_campaign(workspace, text)
    campaign.ingest(table)
    return campaign
