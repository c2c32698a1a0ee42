"""The expected chemical analysis of a nominal composition, learned from the analysed samples."""

from dataclasses import dataclass, field, replace

import numpy as np

from designloop.engine.observations import Observations
from designloop.records import Array, Recipes
from designloop.spec import Spec

RATIO_PRIOR_SD = 0.15
ANALYSIS_PRIOR_SD = 0.02
"""The relative scatter of one analysis, which counts as one degree of freedom beside the measured scatter."""


@dataclass(frozen=True)
class RecoveryModel:
    """Maps nominal compositions to expected analyses. The balance, or else every element, makes up 100%.

    Attributes:
        ratios: Analysed over nominal amount, for a charge weighed as the run sheet says.
        impurities: The percent of each element that analyses report although no recipe has it.
        recoveries: Analysed over charged amount: the ratio times the stated `recovery`.
        scatter_sds: The sd of each element's analysis about its expected value, in percent.
    """

    ratios: dict[str, float] = field(default_factory=dict)
    impurities: dict[str, float] = field(default_factory=dict)
    recoveries: dict[str, float] = field(default_factory=dict)
    scatter_sds: dict[str, float] = field(default_factory=dict)

    def predict_analyses(self, spec: Spec, recipes: Recipes) -> Recipes:
        if not self.ratios and not self.impurities:
            return recipes
        elements = tuple(dict.fromkeys([*recipes.elements, *self.impurities]))
        amounts = recipes.get_amounts(elements) * [self.ratios.get(symbol, 1.0) for symbol in elements]
        impurities = np.array([self.impurities.get(symbol, 0.0) for symbol in elements])
        amounts = np.where(amounts > 0, amounts, impurities * amounts.any(axis=1, keepdims=True))
        return normalize_composition(spec, Recipes(elements, amounts, recipes.process))


def normalize_composition(spec: Spec, recipes: Recipes) -> Recipes:
    """Bring each composition back to 100%: by the balance if there is one, else by scaling."""
    amounts, balance = recipes.amounts.clip(0), spec.composition.balance if spec.composition else None
    if balance in recipes.elements:
        index, totals = recipes.elements.index(balance), amounts.sum(axis=1)
        amounts[:, index] = np.where(amounts[:, index] > 0, amounts[:, index] + 100 - totals, 0).clip(0)
    totals = amounts.sum(axis=1, keepdims=True)
    return replace(recipes, amounts=100 * amounts / np.where(totals > 0, totals, 1))


def fit_recovery(spec: Spec, observations: Observations) -> tuple[RecoveryModel, Recipes]:
    """Return the model, and each row's composition: its analysis where given, else the expected one."""
    elements = tuple(dict.fromkeys([*observations.recipes.elements, *observations.actual_recipes.elements]))
    nominal, actual = (
        observations.recipes.get_amounts(elements),
        observations.actual_recipes.get_amounts(elements),
    )
    is_analysed = ~np.isclose(nominal, actual, rtol=1e-7, atol=1e-9)
    if not is_analysed.any() or spec.composition is None:
        return RecoveryModel(), observations.recipes
    model, expected = RecoveryModel(), actual.copy()
    for index, symbol in enumerate(elements):
        if symbol == spec.composition.balance or not is_analysed[:, index].any():
            continue
        rows = is_analysed[:, index]
        if not nominal[:, index].any():
            if symbol not in spec.elements:
                model.impurities[symbol] = float(np.median(np.unique(actual[rows, index])))
                expected[~rows & nominal.any(axis=1), index] = model.impurities[symbol]
            continue
        stated = getattr(spec.composition.elements.get(symbol), "recovery", None) or 1.0
        compensations = np.ones(len(observations))
        if symbol in observations.compensations:
            compensations = observations.compensations[symbol][observations.tests.sample]
            _infer_compensations(compensations, nominal[:, index], actual[:, index], rows, stated)
        charged = nominal[:, index] / compensations
        if not (rows & (charged > 0)).any():
            continue
        pairs = np.column_stack([charged, actual[:, index]])[rows & (charged > 0)]
        pairs = np.unique(pairs, axis=0)
        recovery, scatter_sd = _estimate_recovery(pairs[:, 0], pairs[:, 1], stated)
        model.recoveries[symbol], model.ratios[symbol] = recovery, recovery / stated
        model.scatter_sds[symbol] = scatter_sd
        expected[~rows, index] = recovery * charged[~rows]
    return model, normalize_composition(spec, Recipes(elements, expected, observations.recipes.process))


def _infer_compensations(
    compensations: Array, nominal: Array, actual: Array, is_analysed: np.ndarray, stated: float
) -> None:
    """Fill in unproposed samples: their nominal amount is the aim, unless analyses show a loss."""
    is_unknown = np.isnan(compensations)
    rows = is_unknown & is_analysed & (nominal > 0)
    ratio = actual[rows].sum() / nominal[rows].sum() if rows.any() else 1.0
    compensations[is_unknown] = 1.0 if abs(ratio - stated) < abs(ratio - 1) else stated


def _estimate_recovery(charged: Array, analysed: Array, prior_mean: float) -> tuple[float, float]:
    """Return the posterior mean of analysed / charged, and the sd of the analyses about it."""
    ratio = float(analysed.sum() / charged.sum())
    squared_error = float(((analysed - ratio * charged) ** 2).sum())
    mean_charge = float(charged.mean())
    variance = (squared_error + (ANALYSIS_PRIOR_SD * mean_charge) ** 2) / len(charged)
    weight = RATIO_PRIOR_SD**2 / (RATIO_PRIOR_SD**2 + variance / mean_charge**2 / len(charged))
    return prior_mean + weight * (ratio - prior_mean), (squared_error / max(len(charged) - 1, 1)) ** 0.5
