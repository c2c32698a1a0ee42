"""Pool-based replay of the design loop on a campaign's results, which the engine sees only on request."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from designloop.analysis.scoring import (
    FrontScorer,
    build_experiment_counts,
    count_experiments_to_reach,
    count_random_experiments,
    create_front_scorer,
)
from designloop.engine.config import EngineConfig
from designloop.engine.fitting import fit_model
from designloop.engine.observations import build_observations
from designloop.engine.recommender import recommend_batch
from designloop.errors import InsufficientDataError, ModelError, check_choice
from designloop.labs.workers import TaskExecutor
from designloop.outcomes.costs import compute_sample_costs
from designloop.outcomes.heats import compute_heat_ids
from designloop.outcomes.values import compute_recipe_ids, pool_recipe_values
from designloop.records import Array, Snapshot
from designloop.registry import MODEL_NAMES
from designloop.space.rules import is_within_space

RANDOM_MODEL = "random"
RANDOM_ORDER_COUNT = 100

type Order = NDArray[np.intp]


@dataclass(frozen=True)
class Backtest:
    """The results of a backtest. All counts and costs include the random initial design.

    Attributes:
        summary: A row per `model`: its final `score` and `sd`, the `experiments` that it took, the count that
            `random_needs` for the same score, and their difference `saved`. With `[costs]`, also the `cost`
            and `random_cost` of those experiments.
        curves: The mean `score`, its `sd` over seeds and any mean `cost`, by `model` and `experiments`.
        recipes, seeds: The size of the pool, and the number of seeds.
    """

    summary: pd.DataFrame
    curves: pd.DataFrame
    recipes: int
    seeds: int

    @property
    def has_costs(self) -> bool:
        return "cost" in self.curves

    def truncate_curves(self) -> pd.DataFrame:
        """Return `curves`, with random search cut off shortly after it reaches the models' scores."""
        replayed_count = self.curves[self.curves["model"] != RANDOM_MODEL]["experiments"].max()
        max_count = max(replayed_count, min(1.25 * self.summary["random_needs"].max(), 5 * replayed_count))
        return self.curves[self.curves["experiments"] <= max_count]


@dataclass(frozen=True)
class Replay:
    """A pool of measured recipes.

    `pool_indices` gives each sample's recipe in the pool, or -1; `representatives` gives one sample per
    recipe; `counts` gives the cumulative number of experiments after the initial design and each round.
    """

    snapshot: Snapshot
    pool_indices: NDArray[np.intp]
    representatives: NDArray[np.intp]
    scorer: FrontScorer
    counts: NDArray[np.intp]

    def draw_initial_design(self, seed: int) -> Order:
        return np.random.default_rng(seed).permutation(len(self.representatives))[: self.counts[0]]

    def draw_random_order(self, seed: int, rng: np.random.Generator) -> Order:
        initial = self.draw_initial_design(seed)
        others = np.setdiff1d(np.arange(len(self.representatives)), initial)
        return np.concatenate([initial, rng.permutation(others)])

    def run_engine(self, model_name: str | None, seed: int) -> Order:
        """Return pool indices in the order in which the engine requests them."""
        selected, pool = self.draw_initial_design(seed), self.snapshot.recipes.take(self.representatives)
        for total in self.counts[1:]:
            # A batch is short when few candidates share the `per_batch` settings.
            while len(selected) < total:
                visible = self.reveal_recipes(selected)
                try:
                    model = fit_model(
                        visible.spec, build_observations(visible), EngineConfig(model=model_name)
                    )
                except InsufficientDataError:
                    model = None
                batch = recommend_batch(visible, model, total - len(selected), seed + len(selected), pool)
                assert batch.candidate_indices is not None and len(batch.candidate_indices)
                selected = np.concatenate([selected, batch.candidate_indices])
        return selected

    def reveal_recipes(self, selected: Order) -> Snapshot:
        """Return the campaign with only the `selected` recipes, and without settings tuned on the others."""
        snapshot, mask = self.snapshot, np.isin(self.pool_indices, selected)
        tests = snapshot.tests.take(mask[snapshot.tests.sample])
        return Snapshot(
            snapshot.spec,
            snapshot.samples[mask].reset_index(drop=True),
            snapshot.recipes.take(mask),
            snapshot.actual_recipes.take(mask),
            replace(tests, sample=(mask.cumsum() - 1)[tests.sample]),
            snapshot.forecasts.iloc[:0],
        )

    def compute_mean_costs(self, orders: Sequence[Order], counts: Any) -> Array:
        """Return the mean cost of the first `counts` recipes of `orders`; each heat is melted once."""
        costs, in_pool = self.snapshot.spec.costs, self.pool_indices >= 0
        assert costs is not None
        without_melts = replace(
            self.snapshot, spec=replace(self.snapshot.spec, costs=replace(costs, heat=0.0))
        )
        sample_costs = compute_sample_costs(without_melts)[in_pool]
        heat_ids = compute_heat_ids(self.snapshot)[in_pool]
        totals = np.zeros(len(counts))
        for order in orders:
            positions = np.full(len(self.representatives), np.inf)
            positions[order] = np.arange(len(order))
            masks = positions[self.pool_indices[in_pool]] < np.asarray(counts)[:, None]
            totals += [sample_costs[mask].sum() + costs.heat * len(set(heat_ids[mask])) for mask in masks]
        return totals / len(orders)


def create_replay(snapshot: Snapshot, start: int, count: int, rounds: int) -> Replay:
    """Replay `start` random recipes, then up to `rounds` batches of `count`. The budget is ignored."""
    spec = snapshot.spec
    if spec.costs:
        snapshot = replace(snapshot, spec=replace(spec, costs=replace(spec.costs, budget=None)))
    names, (values, bounds) = [p.name for p in spec.scored_properties], pool_recipe_values(snapshot)
    if not names:
        raise ModelError(f"{spec.name} has no goal and no limit, so a backtest has no score. Add a goal.")
    values.loc[~snapshot.has_state("measured")] = np.nan
    has_outcome = values[names].notna().all(axis=1).to_numpy() | snapshot.has_state("failed")
    rows = np.flatnonzero(has_outcome & is_within_space(spec, snapshot.recipes))
    pool_indices = np.full(len(values), -1)
    pool_indices[rows] = pd.factorize(compute_recipe_ids(snapshot)[rows])[0]
    representatives = rows[np.unique(pool_indices[rows], return_index=True)[1]]
    if len(representatives) < start + 2 * count:
        raise ModelError(
            f"A backtest needs {start + 2 * count} different recipes within the campaign's ranges, with "
            f"results for {', '.join(names)}; {spec.name} has {len(representatives)}. "
            "Ingest more, or widen the ranges."
        )
    scorer = create_front_scorer(
        spec,
        *(t.iloc[rows].groupby(pool_indices[rows]).first() for t in (values, bounds.where(values.notna()))),
    )
    if not scorer.feasible.any():
        raise ModelError(
            f"No recipe of {spec.name} is within the limits, so every score is 0. Relax a limit."
        )
    # Beyond half of the pool, random search finds the front too.
    rounds = min(rounds, max(2, (len(representatives) // 2 - start) // count))
    return Replay(snapshot, pool_indices, representatives, scorer, start + count * np.arange(rounds + 1))


def run_backtest(
    replay: Replay,
    models: Sequence[str] | None,
    seeds: Sequence[int],
    executor: TaskExecutor,
    progress: Callable[[str, float], None],
) -> Backtest:
    """Replay each of `models`, or else the campaign's own, once per seed, and compare with random search."""
    for model in models or ():
        check_choice(model, MODEL_NAMES, "a model")
    spec = replay.snapshot.spec
    default_label = "+".join(dict.fromkeys(p.model for p in spec.properties.values() if p.model != "none"))
    labels: dict[str, str | None] = {model: model for model in models} if models else {default_label: None}
    tasks = [
        partial(_run_task, replay, label, model, seed) for label, model in labels.items() for seed in seeds
    ]
    orders: dict[tuple[str, int], Order] = {}
    progress("Replaying", 0.0)
    for key, order in executor(tasks):
        orders[key] = order
        progress("Replaying", len(orders) / len(tasks))

    rng, repeat_count = np.random.default_rng(seeds[0]), -(-RANDOM_ORDER_COUNT // len(seeds))
    random_orders = [replay.draw_random_order(seed, rng) for seed in seeds for _ in range(repeat_count)]
    random_counts = build_experiment_counts(len(replay.representatives), replay.counts)
    random_curve, random_scores = _build_curve(replay, RANDOM_MODEL, random_orders, random_counts)
    curves, rows = {}, []
    for label in labels:
        curves[label], _ = _build_curve(replay, label, [orders[label, seed] for seed in seeds], replay.counts)
        score, sd = curves[label][["score", "sd"]].iloc[-1]
        experiments = count_experiments_to_reach(score, replay.counts, curves[label]["score"].to_numpy())
        rows.append(
            (label, score, sd, experiments, count_random_experiments(score, random_counts, random_scores))
        )
    curves[RANDOM_MODEL] = random_curve
    score, sd = random_curve[["score", "sd"]].iloc[len(replay.counts) - 1]
    rows.append((RANDOM_MODEL, score, sd, replay.counts[-1], replay.counts[-1]))
    summary = pd.DataFrame(rows, columns=["model", "score", "sd", "experiments", "random_needs"])
    summary = summary.assign(**summary[["experiments", "random_needs"]].round().astype(int))
    summary["saved"] = summary["random_needs"] - summary["experiments"]
    if spec.costs:
        summary["cost"] = [
            np.interp(count, curves[label]["experiments"], curves[label]["cost"])
            for label, count in zip(summary["model"], summary["experiments"], strict=True)
        ]
        summary["random_cost"] = np.interp(summary["random_needs"], random_counts, random_curve["cost"])
    all_curves = pd.concat(curves.values(), ignore_index=True)
    return Backtest(summary, all_curves, len(replay.representatives), len(seeds))


def _run_task(replay: Replay, label: str, model_name: str | None, seed: int) -> tuple[tuple[str, int], Order]:
    # One thread makes the result independent of the executor.
    with threadpool_limits(1):
        return (label, seed), replay.run_engine(model_name, seed)


def _build_curve(
    replay: Replay, label: str, orders: Sequence[Order], counts: Any
) -> tuple[pd.DataFrame, Array]:
    """Return the mean learning curve of `orders`, and their scores with shape (orders, counts)."""
    scores = replay.scorer.compute_curves(orders, counts)
    curve = pd.DataFrame({"model": label, "experiments": counts})
    curve = curve.assign(score=scores.mean(axis=0), sd=scores.std(axis=0))
    if replay.snapshot.spec.costs:
        curve["cost"] = replay.compute_mean_costs(orders, counts)
    return curve, scores
