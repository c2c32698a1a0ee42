"""Standard errors of measured values, estimated with NumPy alone so that `status` starts quickly."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd

from designloop.analysis.outlook import get_current_details
from designloop.outcomes.values import compute_design_mask, compute_recipe_ids, get_uncensored_values
from designloop.records import Array, Recipes, Scope, Snapshot

MIN_REPLICATE_DOF = 3
MAX_RESIDUAL_ROWS = 500
STATED_SOURCE = "stated sds"
Z90 = NormalDist().inv_cdf(0.95)


@dataclass(frozen=True)
class Noise:
    """Standard errors, shape (samples,), in the property's unit; NaN where there is no estimate.

    `source` describes their origin, and `dof` is the degrees of freedom of the variance estimate.
    """

    errors: Array
    source: str
    dof: float = np.inf

    @property
    def half_widths(self) -> Array:
        """Half the 90% interval, by the expansion of Student's t in Abramowitz and Stegun, 26.7.5."""
        z = Z90
        coefficients = (
            z,
            (z**3 + z) / 4,
            (5 * z**5 + 16 * z**3 + 3 * z) / 96,
            (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
            (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
        )
        return self.errors * sum(term / self.dof**order for order, term in enumerate(coefficients))


def estimate_recipe_noise(snapshot: Snapshot, sample_values: pd.DataFrame, name: str) -> Noise:
    """Estimate the standard error of each sample's recipe mean of the property `name`.

    Scatter between samples of one recipe that exceeds their measurement error is a random effect, estimated
    by the method of moments. The degrees of freedom follow Satterthwaite, Biometrics Bulletin 2 (1946) 110.
    """
    noise, recipe_ids = _estimate_sample_noise(snapshot, sample_values, name), compute_recipe_ids(snapshot)
    samples = pd.DataFrame({"recipe": recipe_ids, "value": sample_values[name], "variance": noise.errors**2})
    samples = samples[snapshot.has_state("measured") & samples["value"].notna()]
    recipes = samples.groupby("recipe").agg(
        size=("value", "size"), scatter=("value", "var"), variance=("variance", "mean")
    )
    variances, dof = recipes["variance"], noise.dof
    repeated = recipes[recipes["size"] > 1]
    if len(repeated):
        weights = repeated["size"] - 1
        within = np.average(repeated["variance"].fillna(0), weights=weights)
        between = np.average(repeated["scatter"], weights=weights) - within
        if between > 1e-9 * within:
            variances = variances + between
            dof = max(1.0, (within + between) ** 2 / (within**2 / dof + between**2 / weights.sum()))
    return Noise(np.sqrt(variances / recipes["size"]).reindex(recipe_ids).to_numpy(), noise.source, dof)


def _estimate_sample_noise(snapshot: Snapshot, values: pd.DataFrame, name: str) -> Noise:
    """Use each reading's stated sd, and `_estimate_reading_sd` for the readings without one."""
    spec, tests, property_spec = snapshot.spec, snapshot.tests, snapshot.spec.properties[name]
    if not spec.get_operands(name):
        return Noise(np.zeros(len(values)), "the recipe")
    at_design = compute_design_mask(spec, tests.conditions, name)
    design_values = np.where(at_design, get_uncensored_values(tests, name), np.nan)
    readings = pd.DataFrame({"sample": tests.sample, "value": design_values, "sd": tests.sds[name]})
    readings = readings.dropna(subset="value")
    # A curve fit's sd omits the scatter between samples, so it is only a lower bound.
    stated = readings["sd"] * np.nan if property_spec.curve else readings["sd"]
    if property_spec.computed and stated.isna().all() and (noise := _propagate_noise(snapshot, values, name)):
        return noise
    if stated.notna().all():
        sd, source, dof = np.nan, STATED_SOURCE, np.inf
    else:
        sd, source, dof = _estimate_reading_sd(snapshot, values, name, readings)
    variances = stated.fillna(np.fmax(readings["sd"], sd)).pow(2).groupby(readings["sample"])
    return Noise(np.sqrt(variances.mean() / variances.size()).reindex(values.index).to_numpy(), source, dof)


def _estimate_reading_sd(
    snapshot: Snapshot, values: pd.DataFrame, name: str, readings: pd.DataFrame
) -> tuple[float, str, float]:
    """Return the sd of one reading, its source and its degrees of freedom, from the best source available."""
    recipe_ids = compute_recipe_ids(snapshot)[readings["sample"]]
    dof = len(readings) - len(set(recipe_ids))
    deviations = readings["value"] - readings["value"].groupby(recipe_ids).transform("mean")
    if dof >= MIN_REPLICATE_DOF and deviations.any():
        return float(np.sqrt(deviations.pow(2).sum() / dof)), "replicates", dof
    if snapshot.spec.properties[name].curve is None and readings["sd"].notna().any():
        return float(readings["sd"].median()), STATED_SOURCE, np.inf
    if (model_sd := get_current_details(snapshot, "noise").get("noise", {}).get(name)) is not None:
        return float(model_sd), "the last round's model", np.inf
    rows = np.random.default_rng(0).permutation(np.flatnonzero(values[name].notna()))[:MAX_RESIDUAL_ROWS]
    sd, residual_dof = _estimate_residual_sd(
        snapshot.actual_recipes.take(rows), values[name].to_numpy()[rows]
    )
    return sd, "the differences between similar recipes", residual_dof


def _propagate_noise(snapshot: Snapshot, values: pd.DataFrame, name: str) -> Noise | None:
    """Propagate the operands' stated sds to first order, as independent errors; None if any is missing.

    Estimated sds are not propagated: they include scatter that the operands share and that may cancel.
    """
    spec, formula = snapshot.spec, snapshot.spec.properties[name].formula
    assert formula is not None
    scope = Scope(spec, snapshot.recipes, {key: column.to_numpy() for key, column in values.items()})
    variables = {variable: scope(variable) for variable in formula.names}
    operands = {
        variable: _estimate_sample_noise(snapshot, values, variable)
        for variable in variables
        if variable in spec.properties and spec.get_operands(variable)
    }
    center = formula.evaluate(variables)
    if np.isnan(center[values[name].notna()]).any() or any(
        n.source != STATED_SOURCE for n in operands.values()
    ):
        return None
    shifts = [
        formula.evaluate(variables | {operand: variables[operand] + noise.errors}) - center
        for operand, noise in operands.items()
    ]
    return Noise(np.linalg.norm(shifts, axis=0), STATED_SOURCE)


def _estimate_residual_sd(recipes: Recipes, values: Array) -> tuple[float, float]:
    """Return the noise sd and its degrees of freedom, from nearest-neighbor differences of linear residuals.

    This is the difference-based estimator of Rice, Annals of Statistics 12 (1984) 1215. Curvature between
    neighbors biases it upward, so the intervals are conservative.
    """
    if len(values) < 2:
        return np.nan, np.inf
    table = pd.get_dummies(recipes.to_frame()).astype(float)
    table = table.loc[:, table.nunique() > 1]
    inputs = ((table - table.mean()) / (table.max() - table.min())).fillna(0).to_numpy()
    residuals, dof, correction = values - values.mean(), len(values) - 1, 1.0
    coefficients, _, rank, _ = np.linalg.lstsq(inputs, residuals, rcond=1e-6)
    if dof - rank >= MIN_REPLICATE_DOF:
        residuals, dof, correction = (
            residuals - inputs @ coefficients,
            dof - int(rank),
            dof / (dof - int(rank)),
        )
    norms = np.square(inputs).sum(axis=1)
    distances = norms[:, None] + norms - 2 * inputs @ inputs.T
    np.fill_diagonal(distances, np.inf)
    differences = residuals - residuals[distances.argmin(axis=1)]
    return float(np.sqrt(correction * np.mean(differences**2) / 2)), dof
