"""Simulated labs and test functions with known optima."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from designloop.labs import resistor, titanium


@dataclass(frozen=True)
class SimulatedLab:
    """`simulate` gives noise-free properties for a table of recipes; `noise` is their relative sd."""

    campaign_text: str
    simulate: Callable[[pd.DataFrame], pd.DataFrame]
    noise: float


def simulate_age_hardening(recipes):
    """An Al-Mg-Si-Cu alloy whose strength peaks on a narrow ridge of ageing time and temperature."""
    mg, si, cu, mn = (recipes[symbol].to_numpy(float) for symbol in ("Mg", "Si", "Cu", "Mn"))
    kelvin, hours = recipes["age_temp"].to_numpy(float) + 273.15, recipes["age_time"].to_numpy(float)
    dose = hours / 6 * np.exp(-13000 * (1 / kelvin - 1 / 450)) * (0.5 + 0.6 * si)
    transformed_fraction, mg2si = 1 - np.exp(-(dose**0.8) * 2), np.minimum(mg / 1.2, si)
    precipitate = mg2si * (1 - 0.5 * np.exp((kelvin - 520) / 35)) + 0.25 * cu
    hardening = 2 * dose ** (1 / 4) / (1 + dose ** (2 / 3))
    solute_resistivity = 0.45 * mg + 0.6 * si + 0.3 * cu + 1.6 * mn - 0.8 * transformed_fraction * mg2si
    coarsening = 0.15 * mg2si * np.tanh(dose / 20)
    strength = 45 + 32 * (mg + si + cu + 2 * mn) ** (2 / 3) + 230 * np.sqrt(precipitate) * hardening
    return pd.DataFrame(
        {"strength": strength, "conductivity": 172.41 / (2.72 + solute_resistivity - coarsening)}
    )


AGE_HARDENING = """
[composition]
basis = "wt%"
balance = "Al"
elements = { Mg = [0.2, 1.4], Si = [0.2, 1.4], Cu = [0, 1], Mn = [0, 0.6] }
[process]
age_temp = { unit = "°C", range = [120, 240] }
age_time = { unit = "h", range = [0.25, 100], log = true }
[properties]
strength = { unit = "MPa", goal = "max", min = 180 }
conductivity = { unit = "%IACS", goal = "max", min = 42 }
"""

TITANIUM = """
[composition]
basis = "wt%"
balance = "Ti"
[composition.elements]
Al = [0, 5.13]
Zr = [0, 6.63]
Mo = [0, 1.75]
V = [0, 3]
Sn = [0, 2.5]
Nb = [0, 13.25]
Si = 0.08
Mn = 1.4
[process]
anneal = { unit = "°C", range = [600, 950] }
[properties]
resistivity = { unit = "µΩ·m", goal = "max", min = 0.9 }
tcr = { unit = "ppm/K", goal = "max", min = 700 }
"""

RESISTOR = """
[composition]
basis = "wt%"
balance = "Ni"
elements = { Cr = [14, 24], Al = [0, 4.5], Cu = [0, 4], Mn = [0, 4] }
[process]
age_temp = { unit = "°C", range = [380, 600] }
age_time = { unit = "h", range = [0.5, 16], log = true }
[properties]
resistivity = { unit = "µΩ·cm", goal = "max", min = 115 }
tcr_box = { unit = "ppm/K", goal = "min", max = 40 }
"""


def create_test_function(function, input_count, aims):
    inputs = [f"x{index}" for index in range(input_count)]
    lines = [
        "[process]",
        *(f"{name} = {{ range = [0, 1], step = 0.001 }}" for name in inputs),
        "[properties]",
    ]
    lines += [f"f{index} = {{ {aim} }}" for index, aim in enumerate(aims)]

    def simulate_outputs(recipes):
        return pd.DataFrame(function(recipes[inputs].to_numpy(float))).add_prefix("f")

    return SimulatedLab("\n".join(lines), simulate_outputs, 0.01)


def evaluate_hartmann(points):
    widths = np.array(
        [
            [10, 3, 17, 3.5, 1.7, 8],
            [0.05, 10, 17, 0.1, 8, 14],
            [3, 3.5, 1.7, 10, 17, 8],
            [17, 8, 0.05, 10, 0.1, 14],
        ]
    )
    centers = 1e-4 * np.array(
        [
            [1312, 1696, 5569, 124, 8283, 5886],
            [2329, 4135, 8307, 3736, 1004, 9991],
            [2348, 1451, 3522, 2883, 3047, 6650],
            [4047, 8828, 8732, 5743, 1091, 381],
        ]
    )
    return np.exp(-(widths * (points[:, None] - centers) ** 2).sum(axis=2)) @ [1, 1.2, 3, 3.2]


def evaluate_branin_currin(points):
    first, second = points[:, 0], np.maximum(points[:, 1], 1e-9)
    shifted = 15 * first - 5
    branin = (15 * second - 5.1 / (4 * np.pi**2) * shifted**2 + 5 / np.pi * shifted - 6) ** 2
    branin += 10 * (1 - 1 / (8 * np.pi)) * np.cos(shifted) + 10
    ratio = np.polyval([2300, 1900, 2092, 60], first) / np.polyval([100, 500, 4, 20], first)
    return np.column_stack([branin, (1 - np.exp(-1 / (2 * second))) * ratio])


def evaluate_dtlz2(points, goal_count=4):
    radius = 1 + ((points[:, goal_count - 1 :] - 0.5) ** 2).sum(axis=1)
    angles = points[:, : goal_count - 1] * np.pi / 2
    sines = np.column_stack([np.sin(angles), np.ones(len(points))])
    cosines = np.column_stack([np.ones(len(points)), np.cumprod(np.cos(angles), axis=1)])
    return radius[:, None] * sines * cosines


LABS = {
    "titanium": SimulatedLab(TITANIUM, titanium.true_properties, 0.015),
    "age_hardening": SimulatedLab(AGE_HARDENING, simulate_age_hardening, 0.015),
    "resistor": SimulatedLab(RESISTOR, resistor.true_properties, 0.005),
    "hartmann": create_test_function(evaluate_hartmann, 6, ['goal = "max", min = 0']),
    "branin_currin": create_test_function(
        evaluate_branin_currin, 2, ['goal = "min", max = 18', 'goal = "min", max = 6']
    ),
    "dtlz2": create_test_function(evaluate_dtlz2, 6, ['goal = "min", max = 1.1'] * 4),
}
