"""A campaign's history: hypervolume by round, and the accuracy of earlier predictions."""

import moocore
import numpy as np
import pandas as pd

from designloop.analysis.recipe_results import RecipeResults
from designloop.outcomes.costs import compute_measurement_rounds, compute_round_costs
from designloop.outcomes.objectives import compute_reference_point
from designloop.outcomes.values import compute_sample_values
from designloop.records import Array, Snapshot

MAX_EXACT_GOAL_COUNT = 5
APPROXIMATION_SAMPLE_COUNT = 4096


def build_progress_table(results: RecipeResults) -> pd.DataFrame:
    """Build a row per round with results; round 0 holds the samples that were not proposed.

    `measured` and `usable` (within ranges and limits) count the round's samples. The other columns are
    cumulative: `cost_spent` (with `[costs]`), `front_size` (the hypervolume as a fraction of the current
    one), `best_P`, and `best_P_bound` if a best value is censored.
    """
    snapshot = results.snapshot
    spec, rounds = snapshot.spec, snapshot.samples["round"].to_numpy()
    eligible, is_tested = results.is_eligible, snapshot.has_state("measured", "failed")
    numbers = np.unique(rounds[is_tested])
    if spec.costs:
        # A round of measurements on earlier samples has a cost, but no samples of its own.
        costs = compute_round_costs(snapshot).set_index("round")
        numbers = np.union1d(numbers, costs.index[costs["spent"] > 0]).astype(int)
    table = pd.DataFrame({"round": numbers})
    for name, mask in (("measured", snapshot.has_state("measured")), ("usable", eligible)):
        table[name] = np.bincount(rounds[mask], minlength=numbers.max(initial=0) + 1)[numbers]
    if spec.costs:
        table["cost_spent"] = costs["total_spent"].reindex(numbers).ffill().fillna(0).to_numpy()
    # A sample counts from the round that completed its scored measurements.
    names = {name for p in spec.scored_properties for name in (p.name, *spec.get_operands(p.name))}
    completion_rounds = np.max(
        [rounds, *(compute_measurement_rounds(snapshot, name) for name in names)], axis=0
    )
    masks = [np.minimum(completion_rounds, numbers[-1]) <= number for number in numbers]
    if spec.goals:
        is_complete = eligible & np.isfinite(results.objectives).all(axis=1)
        stages = [results.objectives[is_complete & mask] for mask in masks]
        table["front_size"] = _compute_relative_hypervolumes(snapshot, stages)
    for index, goal in enumerate(spec.goals):
        best_samples = [results.find_best_sample(index, mask) for mask in masks]
        table[f"best_{goal.name}"] = results.values[goal.name].reindex(best_samples).to_numpy()
        if (bounds := results.bounds[goal.name].reindex(best_samples, fill_value=0)).any():
            table[f"best_{goal.name}_bound"] = bounds.to_numpy()
    return table


def compute_hypervolume(points: Array, reference: Array) -> float:
    """Return the hypervolume of maximised `points` (rows, goals); approximate for many goals."""
    points = points[(points > reference).all(axis=1)]
    if not len(points):
        return 0.0
    if points.shape[1] <= MAX_EXACT_GOAL_COUNT:
        return float(moocore.hypervolume(points, ref=reference, maximise=True))
    scales = (points - reference).max(axis=0)
    normalized, origin = (points - reference) / scales, np.zeros(len(scales))
    volume = moocore.hv_approx(normalized, ref=origin, maximise=True, nsamples=APPROXIMATION_SAMPLE_COUNT)
    return float(volume * scales.prod())


def _compute_relative_hypervolumes(snapshot: Snapshot, stages: list[Array]) -> Array:
    """Divide each stage's hypervolume by the last one's, using one reference point below all their fronts."""
    if not stages or not len(stages[-1]):
        return np.full(len(stages), np.nan)
    fronts = [p[moocore.is_nondominated(p, maximise=True)] if len(p) else p for p in stages]
    spread = np.ptp(stages[-1], axis=0)
    spread[spread == 0] = 1.0
    reference = compute_reference_point(snapshot.spec, np.concatenate(fronts), spread)
    volumes = np.maximum.accumulate([compute_hypervolume(front, reference) for front in fronts])
    return np.asarray(volumes / volumes[-1]) if volumes[-1] else np.full(len(stages), np.nan)


def join_forecast_results(snapshot: Snapshot) -> pd.DataFrame:
    """Join the forecasts made at proposal (`pred`, `lo`, `hi`) with each sample's `measured` value."""
    spec, is_tested = snapshot.spec, snapshot.has_state("measured", "failed")
    values = compute_sample_values(snapshot)[is_tested].set_axis(snapshot.samples["sample"][is_tested])
    measured = values.stack().rename("measured").rename_axis(["sample", "property"])
    joined = snapshot.forecasts.join(measured, on=["sample", "property"])
    # A curve's forecast is for one point, which the mean of its points does not test.
    names = [name for name in spec.properties if spec.get_operands(name) and name not in spec.curves]
    return joined[joined["property"].isin(names)].dropna(subset=["pred", "measured"])


def score_forecasts(snapshot: Snapshot) -> pd.DataFrame:
    """Return a row per `property`: its count of `results`, `mean_error` and coverage (`in_interval`)."""
    results = join_forecast_results(snapshot)
    results = results.assign(
        error=(results["measured"] - results["pred"]).abs(),
        covered=results["measured"].between(results["lo"], results["hi"]),
    )
    scores = results.groupby("property").agg(
        results=("error", "size"), mean_error=("error", "mean"), in_interval=("covered", "mean")
    )
    return scores.loc[[name for name in snapshot.spec.properties if name in scores.index]].reset_index()
