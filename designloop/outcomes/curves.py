"""Curve functions, such as the TCR of resistance against temperature, evaluated on each curve separately."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from designloop import units
from designloop.errors import UnitError
from designloop.outcomes.dropouts import find_dropouts
from designloop.outcomes.groups import (
    Indices,
    Mask,
    compute_group_ids,
    compute_group_means,
    count_occurrences,
    split_groups,
)
from designloop.outcomes.resistance import RESISTANCE, find_tcr_properties
from designloop.outcomes.values import get_uncensored_values
from designloop.records import Array, Tests
from designloop.spec import CurveFit, Property, Spec
from designloop.spec.conversions import get_curve_unit
from designloop.spec.expression import TOLERANCE

# Fractions of the fit range: how far short of an end a curve may stop, how far beyond an end every point
# counts, and how far beyond it the point nearest to that end counts.
MAX_SHORTFALL = 0.05
MAX_OVERSHOOT = 0.002
MAX_END_POINT_OVERSHOOT = 0.01
# A curve is nonlinear if it departs from a line by this fraction of its range and this many standard errors.
NONLINEARITY_FRACTION = 0.03
NONLINEARITY_STANDARD_ERRORS = 4.0
INTERPOLATION_NEIGHBOR_COUNT = 12
_SHARED_POINTS = {"intercept": "tcr", "tcr_beta": "tcr_alpha", "tcr_box": "tcr_alpha"}
"""Maps a function to another that uses the same points."""


@dataclass(frozen=True)
class Curve:
    """One sweep. `points` and `rejected` (its dropouts, which `x` and `y` omit) are indices of tests."""

    points: Indices
    x: Array
    y: Array
    rejected: Indices = field(default_factory=lambda: np.empty(0, dtype=np.intp))

    def select_range(self, fit: CurveFit) -> Mask:
        """Mark the points that the fit uses; for `value_at`, the neighbors of its abscissa."""
        if fit.function == "value_at":
            distances = np.abs(self.x - fit.reference)
            return np.asarray(distances <= np.sort(distances)[:INTERPOLATION_NEIGHBOR_COUNT][-1])
        overshoots = np.maximum(fit.low - self.x, self.x - fit.high) / (fit.high - fit.low)
        mask = overshoots <= MAX_OVERSHOOT
        for end in () if _is_linear(fit) else (fit.low, fit.high):
            distances = np.abs(self.x - end)
            mask |= (distances == distances.min()) & (overshoots <= MAX_END_POINT_OVERSHOOT)
        return mask

    def covers_range(self, fit: CurveFit) -> bool:
        """Return whether the curve covers enough of the fit range to give a value."""
        width = fit.high - fit.low
        margin = MAX_SHORTFALL * width + TOLERANCE * np.ptp(self.x) + TOLERANCE * abs(fit.low)
        if self.x.min() > fit.low + margin or self.x.max() < fit.high - margin:
            return False
        if fit.function == "value_at":
            return True
        x = np.unique(self.x[self.select_range(fit)])
        # Two points cannot show curvature: the ends of a parabola may have a box TCR of 0.
        min_point_count = 2 if _is_linear(fit) else 3
        return bool(len(x) >= min_point_count and np.ptp(x) >= width / 2)

    def remove_dropouts(self, fit: CurveFit, *, is_positive: bool) -> Curve:
        is_dropout = self.select_range(fit)
        x, y = self.x[is_dropout], self.y[is_dropout]
        is_dropout[is_dropout.copy()] = find_dropouts(x, y, is_positive=is_positive)
        is_valid = ~is_dropout
        return Curve(self.points[is_valid], self.x[is_valid], self.y[is_valid], self.points[is_dropout])

    def evaluate_function(self, fit: CurveFit) -> tuple[float, float]:
        """Return the function's value and standard error (NaN if unknown) on a curve that spans the fit."""
        if fit.function == "value_at":
            return self._interpolate_value(fit.reference), np.nan
        mask, width = self.select_range(fit), fit.high - fit.low
        if fit.function == "tcr_box":
            reference_value = abs(self._interpolate_value(fit.reference))
            return float(
                np.ptp(self.y[mask]) / (reference_value * width)
            ) if reference_value else np.nan, np.nan
        x = (self.x[mask] - fit.reference) / width
        coefficients, covariance = _fit_polynomial(x, self.y[mask], degree=1 if _is_linear(fit) else 2)
        if fit.function == "intercept":
            return float(coefficients[0]), float(np.sqrt(covariance[0, 0]))
        if coefficients[0] == 0:
            return np.nan, np.nan
        order = 2 if fit.function == "tcr_beta" else 1
        ratio = coefficients[order] / coefficients[0]
        # First-order error propagation through the ratio.
        gradient = np.zeros(len(coefficients))
        gradient[[0, order]] = -ratio / coefficients[0], 1 / coefficients[0]
        return float(ratio / width**order), float(np.sqrt(gradient @ covariance @ gradient) / width**order)

    def _interpolate_value(self, x: float) -> float:
        """Interpolate linearly between the mean readings at the distinct abscissas."""
        distinct_x, group_ids = np.unique(self.x, return_inverse=True)
        return float(np.interp(x, distinct_x, compute_group_means(group_ids, self.y, len(distinct_x))))

    def is_nonlinear(self, fit: CurveFit) -> bool:
        """Return whether the fit is linear and a cubic describes the points significantly better."""
        if not _is_linear(fit):
            return False
        mask = self.select_range(fit)
        x, y = (self.x[mask] - fit.low) / (fit.high - fit.low), self.y[mask]
        degree = min(3, len(np.unique(x)) - 2)
        if degree < 2:
            return False
        line, cubic = (np.polyval(_fit_polynomial(x, y, order)[0][::-1], x) for order in (1, degree))
        noise_variance = np.sum((y - cubic) ** 2) / (len(x) - degree - 1)
        is_significant = np.sum((cubic - line) ** 2) > NONLINEARITY_STANDARD_ERRORS**2 * noise_variance
        threshold = NONLINEARITY_FRACTION * np.ptp(y) + TOLERANCE * np.abs(y).max()
        return bool(is_significant and np.abs(cubic - line).max() > threshold)


def _is_linear(fit: CurveFit) -> bool:
    return fit.function in ("tcr", "intercept")


def _fit_polynomial(x: Array, y: Array, degree: int) -> tuple[Array, Array]:
    """Return the least-squares coefficients, constant first, and their covariance (NaN for an exact fit)."""
    design = np.vander(x, degree + 1, increasing=True)
    inverse = np.linalg.pinv(design)
    coefficients = inverse @ y
    degrees_of_freedom = len(x) - degree - 1
    residuals = y - design @ coefficients
    variance = residuals @ residuals / degrees_of_freedom if degrees_of_freedom else np.nan
    return coefficients, variance * (inverse @ inverse.T)


def _list_fits(spec: Spec) -> list[CurveFit]:
    return [property_spec.curve for property_spec in spec.properties.values() if property_spec.curve]


def group_curve_fits(spec: Spec) -> dict[CurveFit, list[str]]:
    """Group the names of the fitted properties by the points that they use."""
    sources = [(p, p.curve.property) for p in spec.properties.values() if p.curve]
    resistance = spec.properties.get(RESISTANCE)
    if resistance and units.is_convertible(resistance.unit, "Ω"):
        sources += [(property_spec, RESISTANCE) for property_spec in find_tcr_properties(spec)]
    groups: dict[CurveFit, list[str]] = {}
    for property_spec, source in sources:
        assert property_spec.curve is not None
        function = _SHARED_POINTS.get(property_spec.curve.function, property_spec.curve.function)
        fit = replace(property_spec.curve, function=function, property=source)
        groups.setdefault(fit, []).append(property_spec.name)
    return groups


def iterate_curves(spec: Spec, tests: Tests, run_ids: Indices, fit: CurveFit) -> Iterator[Curve]:
    """Yield every curve of the fit's property, without its dropouts.

    `run_ids`, shape (test_count,), is equal for tests that arrived together, as from one sheet.
    """
    source = spec.properties[fit.property]
    has_tcr = any(f.property == fit.property and f.function.startswith("tcr") for f in _list_fits(spec))
    is_positive = has_tcr or any(units.is_convertible(source.unit, unit) for unit in ("Ω", "Ω·m"))
    x, y = tests.conditions[fit.condition], get_uncensored_values(tests, fit.property)
    indices = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    other_conditions = (
        tests.conditions[name][indices] for name in source.conditions if name != fit.condition
    )
    for group in split_groups(compute_group_ids(tests.sample[indices], other_conditions)):
        runs = [indices[group][run] for run in split_groups(run_ids[indices[group]])]
        sweeps = [run[sweep] for run in runs for sweep in _split_sweeps(x[run])]
        curves = [Curve(points, x[points], y[points]) for points in sweeps]
        fragments = []
        for curve in curves:
            if curve.covers_range(fit):
                yield curve.remove_dropouts(fit, is_positive=is_positive)
            else:
                fragments.append(curve.points)
        # Sweeps that each cover part of the range form one curve.
        if fragments:
            points = np.concatenate(fragments)
            yield Curve(points, x[points], y[points]).remove_dropouts(fit, is_positive=is_positive)


def _split_sweeps(x: Array) -> list[Indices]:
    """Split one run into sweeps, at jumps back to the start or where the abscissas all repeat."""
    steps = np.diff(x)
    direction = np.sign(np.sign(steps).sum())
    restarts = np.flatnonzero(steps * direction < -np.ptp(x) / 4) + 1
    sweeps = np.split(np.arange(len(x)), restarts)
    if len(sweeps) > 1 and all(len(s) > 2 and (np.diff(x[s]) * direction >= 0).all() for s in sweeps):
        return sweeps
    abscissa_ids = compute_group_ids(x)
    repeat_count = int(np.median(np.bincount(abscissa_ids)))
    if repeat_count == 1:
        return [np.arange(len(x))]
    # Heating and cooling share their turning point.
    turns = np.flatnonzero(steps[:-1] * steps[1:] < 0) + 1
    shared = turns if len(turns) == 1 and np.sum(x == x[turns[0]]) == 1 else turns[:0]
    sweep_ids = count_occurrences(abscissa_ids) % repeat_count
    return [np.union1d(sweep, shared) for sweep in split_groups(sweep_ids)]


def compute_curve_values(spec: Spec, property_spec: Property, curves: list[Curve]) -> tuple[Array, Array]:
    """Return a fitted property's values and standard errors, in its unit, on curves that span its fit."""
    fit = property_spec.curve
    assert fit is not None
    values, errors = np.array([curve.evaluate_function(fit) for curve in curves]).reshape(-1, 2).T
    try:
        return units.convert_readings(values, errors, 0, get_curve_unit(spec, fit), property_spec.unit)[:2]
    except UnitError:
        # A resistance gives a TCR, but no resistivity.
        return np.full(len(curves), np.nan), np.full(len(curves), np.nan)
