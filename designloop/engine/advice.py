"""The explanation of a batch: each sample's probability of meeting the limits, and the reason for it."""

import numpy as np
import pandas as pd

from designloop.acquisition.base import Candidates
from designloop.engine.model import CampaignModel
from designloop.engine.objectives import ObjectiveSampler
from designloop.outcomes.objectives import compute_limit_margin
from designloop.records import Array, Recipes, Snapshot
from designloop.spec import Property, Spec
from designloop.surrogates.random_features import compute_distances

MAX_LISTED_CHANGES = 3
MAX_LISTED_EFFECTS = 3
MIN_RECOVERY_DEVIATION = 0.01


def build_advice(model: CampaignModel | None, recipes: Recipes, reasons: list[str]) -> pd.DataFrame:
    """Return `chance`, `why` and `flag`, and `EL_expected` for each element whose analysis should differ."""
    advice = pd.DataFrame(
        {"chance": np.full(len(recipes), np.nan), "why": pd.Series(reasons, dtype=str), "flag": ""}
    )
    if model is None or not len(recipes):
        return advice
    chances = model.predict_success_probability(recipes)
    if limited := [each for each in model.spec.scored_properties if each.has_limits]:
        samples = model.sample_measurements(recipes)
        margins = np.array([compute_limit_margin(each, samples[each.name]) for each in limited]).min(axis=0)
        chances = np.where(np.isnan(margins).all(axis=0), np.nan, chances * (margins >= 0).mean(axis=0))
    advice = advice.assign(chance=chances.round(2), flag=model.compute_flags(recipes))
    analyses = model.recovery.predict_analyses(model.spec, recipes)
    for symbol, ratio in model.recovery.ratios.items():
        if abs(ratio - 1) >= MIN_RECOVERY_DEVIATION and symbol in model.spec.elements:
            advice[f"{symbol}_expected"] = [
                float(f"{amount:.4g}") for amount in analyses.get_amounts([symbol])[:, 0]
            ]
    return advice


def describe_picks(
    snapshot: Snapshot, sampler: ObjectiveSampler, picks: Candidates, measured: Recipes
) -> list[str]:
    """Return each pick's purpose, and its expected effect relative to the nearest measured sample."""
    known = sampler.sample_objectives(measured).mean(axis=0)
    front = known[(known > 0).all(axis=1)]
    purposes = [
        _describe_purpose(sampler.goals, objectives, front) for objectives in picks.objectives.mean(axis=0)
    ]
    model, spec, rows = sampler.model, snapshot.spec, np.flatnonzero(snapshot.has_state("measured"))
    if not len(rows):
        return purposes
    features = model.novelty.encode_recipes(spec, snapshot.recipes.take(rows))
    nearest_rows = rows[compute_distances(picks.features, features).argmin(axis=1)]
    both = Recipes.concatenate([picks.recipes, snapshot.recipes.take(nearest_rows)])
    names = [each.name for each in spec.scored_properties if model.has_property(each.name)][
        :MAX_LISTED_EFFECTS
    ]
    means, table = model.predict_mean(both, names=names), both.to_frame()
    spans = dict(zip(model.novelty.encoder.names, model.novelty.encoder.span, strict=True))
    reasons = []
    for index, (purpose, sample) in enumerate(
        zip(purposes, snapshot.samples["sample"].iloc[nearest_rows], strict=True)
    ):
        other = index + len(picks)
        changes = _describe_changes(spec, table.iloc[other], table.iloc[index], spans)
        effects = ", ".join(
            f"{name} {_format_change(means[name][index] - means[name][other])} "
            f"{spec.properties[name].unit}".strip()
            for name in names
        )
        reasons.append(f"{purpose}: {sample} with {changes} should give {effects}" if changes else purpose)
    return reasons


def _describe_purpose(goals: tuple[Property, ...], objectives: Array, front: Array) -> str:
    if not goals:
        return "likely to meet the limits" if objectives[0] > 0 else "uncertain, and could meet the limits"
    if not len(front):
        return "may be the first on the front"
    if (objectives < 0).any() or (front >= objectives).all(axis=1).any():
        return f"uncertain, and could beat the {'front' if len(goals) > 1 else 'best'}"
    advances = objectives - front.max(axis=0)
    if advances.max() <= 0:
        return "should push the front out"
    goal = goals[int(advances.argmax())]
    if isinstance(goal.goal, float):
        return f"nearer the {goal.name} target"
    return f"should {'raise' if goal.goal == 'max' else 'lower'} {goal.name}"


def _describe_changes(spec: Spec, before: pd.Series, after: pd.Series, spans: dict[str, float]) -> str:
    """List the largest changes, relative to each input's range."""
    changes: list[tuple[float, str]] = []
    for name, new in after.items():
        old, parameter = before[name], spec.process.get(name)
        if new == old or pd.isna(new) or (spec.composition and name == spec.composition.balance):
            continue
        if isinstance(new, str) or pd.isna(old):
            changes.append((1.0, f"{name} = {new if isinstance(new, str) else f'{new:g}'}"))
            continue
        size = abs(new - old) / spans.get(name, np.inf)
        if parameter and parameter.log:
            size = abs(np.log((new + parameter.low / 2) / (old + parameter.low / 2))) / spans.get(
                name, np.inf
            )
        changes.append((size, f"{name} {new - old:+.4g}"))
    texts = [text for _, text in sorted(changes, reverse=True)]
    remainder = len(texts) - MAX_LISTED_CHANGES
    suffix = f" and {remainder} smaller change{'s' * (remainder > 1)}" if remainder > 0 else ""
    return ", ".join(texts[:MAX_LISTED_CHANGES]) + suffix


def _format_change(value: float) -> str:
    return f"{float(f'{value:.2g}'):+g}"
