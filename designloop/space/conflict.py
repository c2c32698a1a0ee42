"""The search for feasible positions, and the diagnosis of a space that has none."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from designloop.errors import SpaceError
from designloop.records import Array
from designloop.space.decoder import Decoder
from designloop.space.enumeration import enumerate_positions
from designloop.space.feedstock import STOCK_REMEDY, build_stock, requires_stock_check
from designloop.space.grid import EPSILON, Grid
from designloop.spec import Expression, Spec

TARGET_FEASIBLE_COUNT = 16
STOCK_LABEL = "the available feedstock"


def find_feasible_positions(decoder: Decoder, sample_sizes: tuple[int, ...] = (64, 512, 2048)) -> Array:
    """Return feasible positions (rows, axes), deterministically; no rows if the search finds none."""
    grid, rng = decoder.grid, np.random.default_rng(0)
    results = np.empty((0, grid.axis_count))
    for size in sample_sizes:
        points = grid.convert_to_points(decoder.sample_positions(size, rng))
        positions, feasible = decoder.decode_points(points, np.zeros_like(grid.per_batch))
        results = np.concatenate([results, positions[feasible]])
        if len(results) >= TARGET_FEASIBLE_COUNT:
            break
        if size == sample_sizes[0] and (enumerated := enumerate_positions(decoder.margins)) is not None:
            return rng.permutation(enumerated)[: sample_sizes[1]]
    return results


def create_infeasibility_error(spec: Spec) -> SpaceError:
    """Name an irreducible infeasible subset of the constraints, found by a deletion filter."""
    labels = []
    for label, remove_constraint in _list_relaxations(spec):
        relaxed_spec = remove_constraint(spec)
        if len(find_feasible_positions(Decoder(Grid(relaxed_spec)), sample_sizes=(32, 256))):
            labels.append(label)
        else:
            spec = relaxed_spec
    path = f"campaigns/{spec.name}.toml"
    if not labels:
        return SpaceError(f"{path}, composition.elements: {_describe_invalid_total(Grid(spec))}")
    if labels == [STOCK_LABEL] and (cause := build_stock(spec).describe_range_violation()):
        return SpaceError(f"{path}, feedstock: no charge is within the ranges. {cause}\n{STOCK_REMEDY}")
    subject = labels[0] if len(labels) == 1 else f"{', '.join(labels[:-1])} and {labels[-1]} together"
    return SpaceError(
        f"{path}: found no recipe, within the ranges and on their steps, that satisfies {subject}.\n"
        f"Relax {'it' if len(labels) == 1 else 'one of them'}, widen a range, or use a smaller step."
    )


def _list_relaxations(spec: Spec) -> list[tuple[str, Callable[[Spec], Spec]]]:
    """Return each constraint's label, with a function that removes it from a spec."""
    relaxations: list[tuple[str, Callable[[Spec], Spec]]] = [
        (f'"{constraint}"', partial(_remove_expression, constraint)) for constraint in spec.constraints
    ]
    for key in ("min_elements", "max_elements"):
        if limit := getattr(spec.composition, key, None):
            relaxations.append((f"{key} = {limit}", partial(_clear_composition_key, key)))
    if requires_stock_check(spec):
        relaxations.append((STOCK_LABEL, _remove_stock_limits))
    return relaxations


def _remove_expression(expression: Expression, spec: Spec) -> Spec:
    return replace(spec, constraints=tuple(c for c in spec.constraints if c is not expression))


def _clear_composition_key(key: str, spec: Spec) -> Spec:
    changes: dict[str, Any] = {key: None}
    return replace(spec, composition=spec.composition and replace(spec.composition, **changes))


def _remove_stock_limits(spec: Spec) -> Spec:
    return _clear_composition_key("pure_elements", replace(spec, feedstock={}))


def _describe_invalid_total(grid: Grid) -> str:
    min_sum = 100 - grid.max_total + grid.compute_totals(grid.minimum[None])[0]
    max_sum = 100 - grid.min_total + grid.compute_totals(grid.last[None])[0]
    if min_sum > 100 + EPSILON:
        return f"The minimum amounts sum to {min_sum:g}%, above 100%. Lower one, or make it optional."
    if max_sum < 100 - EPSILON:
        return f"The maximum amounts sum to only {max_sum:g}%. Widen a range, or name a balance."
    return "No amounts on these steps sum to exactly 100%. Use a smaller step, or name a balance."
