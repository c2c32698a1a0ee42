"""Fit the simulated lab's constants to what the titanium study reports, and print how close they come."""

import numpy as np
import pandas as pd
from scipy.optimize import least_squares

from designloop.labs.titanium import (
    CALIBRATED,
    FACTORIAL_MAXIMA,
    ScatteringParameters,
    factorial,
    true_properties,
)

TABLE_1 = pd.DataFrame(
    {"resistivity": [1.16, 0.24, 0.66, 1.62], "tcr": [1284.18, 670.93, 348.81, 3194.46]},
    index=["mean", "std", "min", "max"],
)
CROSSINGS = {"Al": 1.8, "Zr": 2.8}
# The study gives an order and no sizes: each of these must outweigh the next.
ORDERS = {
    "resistivity": [("Al", "Zr"), ("Zr", "Nb"), ("Nb", "Sn"), ("Sn", "V"), ("V", "Mo")],
    "tcr": [("Al", "Zr"), ("Zr", "V"), ("V", "Nb"), ("V", "Sn"), ("Sn", "Mo")],
}
RECIPES = factorial()
INITIAL_PARAMETERS = np.array(
    [0.55, 0.1, 0.1, 0.05, 0.03, 0.1, 0.02, 0.1, 0.03, 0.02, 0.01, 0.01, 0.06, 0.01, 0.002, 0.02, 0.05]
)


def summarize_properties(metal=CALIBRATED):
    return true_properties(RECIPES, metal).agg(list(TABLE_1.index))


def compute_effects(metal=CALIBRATED):
    """The change in each property's mean over the factorial, from none of an element to all of it."""
    values = true_properties(RECIPES, metal)
    return pd.DataFrame(
        {
            element: values[RECIPES[element] == maximum].mean() - values[RECIPES[element] == 0].mean()
            for element, maximum in FACTORIAL_MAXIMA.items()
        }
    )


def find_crossing(element, metal=CALIBRATED):
    """Where the two properties' curves cross, each scaled from 0 to 1, with the rest at their means."""
    amounts = np.linspace(0, FACTORIAL_MAXIMA[element], 52)
    swept = true_properties(pd.DataFrame({**RECIPES.mean(), element: amounts}), metal)
    scaled = (swept - swept.min()) / (swept.max() - swept.min())
    return np.interp(0, scaled["resistivity"] - scaled["tcr"], amounts)


def decode_parameters(logs):
    values = np.exp(logs).tolist()
    return ScatteringParameters(
        values[0], tuple(values[1:9]), (*values[9:15], 0, 0), (*values[15:], 0, 0, 0, 0, 0, 0)
    )


def compute_residuals(logs):
    metal = decode_parameters(logs)
    sizes = compute_effects(metal).abs()
    effect_ratios = [
        sizes.loc[name, a] / sizes.loc[name, b] for name, pairs in ORDERS.items() for a, b in pairs
    ]
    return np.concatenate(
        [
            (summarize_properties(metal) / TABLE_1 - 1).to_numpy().ravel() / 0.01,
            [(find_crossing(element, metal) - amount) / 0.05 for element, amount in CROSSINGS.items()],
            np.minimum(np.log(effect_ratios) - np.log(1.4), 0) / 0.05,
            logs - np.log(INITIAL_PARAMETERS),
        ]
    )


def main() -> None:
    refitted = decode_parameters(least_squares(compute_residuals, np.log(INITIAL_PARAMETERS), ftol=1e-4).x)
    print("Refitted:", {name: np.round(value, 4).tolist() for name, value in vars(refitted).items()})
    print("The simulated lab against the study's Table 1, in %:")
    print((100 * (summarize_properties() / TABLE_1 - 1)).round(1))
    print(compute_effects().round(3))
    print(f"Crossings: Al {find_crossing('Al'):.2f}, Zr {find_crossing('Zr'):.2f}")


if __name__ == "__main__":
    main()
