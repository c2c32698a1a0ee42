"""The search space: a campaign's feasible recipes, parameterised by the unit cube."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from designloop.records import Array, Recipes
from designloop.space.conflict import create_infeasibility_error, find_feasible_positions
from designloop.space.decoder import Decoder
from designloop.space.enumeration import enumerate_positions, find_new_rows
from designloop.space.grid import EPSILON, Grid, Mask
from designloop.space.random_walk import sample_random_walk
from designloop.spec import Spec

type CoordinateFunction = Callable[[Recipes], Array]

MIN_POOL_SIZE = 512
MAX_PER_BATCH_TRIALS = 12


class Space:
    """Feasible recipes are on the grid, sum to 100, satisfy every constraint and can be made from stock.

    Attributes:
        dimensions: the number of unit-cube dimensions; fixed inputs and the balance have none.
        composition_dimensions: indices of the dimensions that are elements.
        shared: indices of the dimensions that are `per_batch` parameters.
        categorical: indices of the dimensions that are text choices.

    Raises:
        SpaceError: if no feasible recipe is found; the message names the conflicting constraints.
    """

    def __init__(self, spec: Spec) -> None:
        spec = replace(spec, constraints=spec.constraints + spec.recipe_limits)
        self._grid = grid = Grid(spec)
        self._decoder = Decoder(grid)
        self.dimension_count = int(grid.variable.sum())
        self.composition_dimensions = np.arange(grid.variable[grid.element_axes].sum())
        self.per_batch_dimensions = np.flatnonzero(grid.per_batch[grid.variable])
        self.categorical_dimensions = np.flatnonzero(grid.categorical[grid.variable])
        self._anchors = find_feasible_positions(self._decoder)
        if not len(self._anchors):
            raise create_infeasibility_error(spec)

    def decode_points(self, points: Array) -> tuple[Recipes, Mask]:
        """Return the recipes for `points` (rows, dimensions), and a mask of the feasible ones."""
        full_points = np.zeros((len(points), self._grid.axis_count))
        full_points[:, self._grid.variable] = points.clip(0, 1)
        positions, feasible = self._decode_with_fallback(full_points)
        return self._grid.build_recipes(positions), feasible

    def encode_recipes(self, recipes: Recipes) -> Array:
        """Return points (rows, dimensions) that decode to `recipes`, or to nearby feasible recipes."""
        return self._grid.convert_to_points(self._grid.locate_recipes(recipes))[:, self._grid.variable]

    def sample_points(self, count: int, rng: np.random.Generator) -> Array:
        """Return points (count, dimensions), approximately uniform over the feasible region."""
        grid, margins = self._grid, self._decoder.margins
        positions = self._decoder.sample_positions(count * (4 if margins.constraint_count else 1), rng)
        accepted = (margins.compute_values(positions)[:, margins.constraint_columns] >= 0).all(axis=1)
        points = grid.convert_to_points(positions[np.argsort(~accepted, kind="stable")[:count]])
        if accepted.sum() < count:
            positions, feasible = self._decode_with_fallback(points)
            positions[~feasible] = rng.choice(self._anchors, (~feasible).sum())
            points = grid.convert_to_points(sample_random_walk(margins, positions, rng))
        return points[:, grid.variable]

    def select_space_filling_batch(
        self,
        count: int,
        rng: np.random.Generator,
        excluded: Recipes,
        compute_extra_coordinates: CoordinateFunction | None = None,
    ) -> Recipes:
        """Return a space-filling batch of up to `count` recipes, far from each other and from `excluded`.

        `compute_extra_coordinates` maps recipes to an array (rows, k) scaled to about 0..1, such as predicted
        objectives. Together these weigh as much in the distance as all the inputs; NaN contributes nothing.
        """
        select_rows = partial(self._select_maximin_rows, rng, excluded, compute_extra_coordinates)
        pool_size = max(MIN_POOL_SIZE, 8 * count)
        pool = self.list_remaining_recipes(excluded, pool_size)
        if pool is None:
            pool = self._decode_new_recipes(self.sample_points(pool_size, rng), excluded)
            if len(self.per_batch_dimensions) and len(pool):
                pool = self._unify_per_batch_values(
                    pool, select_rows(pool, MAX_PER_BATCH_TRIALS), count, excluded
                )
        elif len(self.per_batch_dimensions) and len(pool):
            per_batch_points = self.encode_recipes(pool)[:, self.per_batch_dimensions]
            _, groups, sizes = np.unique(per_batch_points, axis=0, return_inverse=True, return_counts=True)
            eligible_rows = np.flatnonzero(sizes[groups] >= min(count, int(sizes.max())))
            first_row = eligible_rows[select_rows(pool.take(eligible_rows), 1)[0]]
            pool = pool.take(groups == groups[first_row])
        return pool.take(select_rows(pool, count))

    def list_remaining_recipes(self, excluded: Recipes, max_count: int) -> Recipes | None:
        """Return every feasible recipe not in `excluded`, or None if there are more than `max_count`."""
        # Many positions can give one recipe, where a conditional parameter is inactive.
        if self._all_positions is None or len(self._all_positions) > 50 * (max_count + len(excluded)):
            return None
        recipes = self._grid.build_recipes(self._all_positions)
        rows = find_new_rows(recipes, excluded)
        return recipes.take(rows) if len(rows) <= max_count else None

    @cached_property
    def _all_positions(self) -> Array | None:
        return enumerate_positions(self._decoder.margins)

    @cached_property
    def _per_batch_decoder(self) -> Decoder | None:
        """The decoder for the constraints that read only `per_batch` parameters, if there are any."""
        spec = self._grid.spec
        process = {name: parameter for name, parameter in spec.process.items() if parameter.per_batch}
        unconditional = {name for name, parameter in process.items() if not parameter.when}
        constraints = tuple(c for c in spec.constraints if c.names and unconditional.issuperset(c.names))
        if not constraints:
            return None
        process = {name: replace(parameter, when=None) for name, parameter in process.items()}
        return Decoder(Grid(replace(spec, composition=None, process=process, constraints=constraints)))

    def _decode_with_fallback(self, points: Array) -> tuple[Array, Mask]:
        """Decode `points` (rows, axes). Where repair fails, retry closer to the nearest feasible anchor."""
        grid, per_batch = self._grid, self._grid.per_batch
        if decoder := self._per_batch_decoder:
            per_batch_positions, _ = decoder.decode_points(points[:, per_batch], ~decoder.grid.variable)
            points[:, per_batch] = decoder.grid.convert_to_points(per_batch_positions)
        positions, feasible = self._decoder.decode_points(points, per_batch)
        if feasible.all():
            return positions, feasible
        rows = np.flatnonzero(~feasible)
        anchor_points = grid.convert_to_points(self._anchors)
        weighted_anchors: Array = anchor_points * np.where(per_batch, 100.0, 1.0)
        # Squared distances, less a term that is constant in each row.
        distances: Array = np.vecdot(anchor_points, weighted_anchors) - 2 * points[rows] @ weighted_anchors.T
        nearest = np.zeros(len(points), dtype=int)
        nearest[rows] = distances.argmin(axis=1)
        for fraction in (0.5, 0.9):
            fractions: Array = np.where(grid.categorical, 1.0, fraction) * ~per_batch
            moved: Array = points[rows] + fractions * (anchor_points[nearest[rows]] - points[rows])
            positions[rows], feasible[rows] = self._decoder.decode_points(moved, per_batch)
            if not len(rows := rows[~feasible[rows]]):
                return positions, feasible
        positions[rows] = np.where(per_batch, positions[rows], self._anchors[nearest[rows]])
        feasible[rows] = self._decoder.margins.is_feasible(positions[rows])
        return positions, feasible

    def _decode_new_recipes(self, points: Array, excluded: Recipes) -> Recipes:
        recipes, feasible = self.decode_points(points)
        recipes = recipes.take(feasible)
        return recipes.take(find_new_rows(recipes, excluded))

    def _unify_per_batch_values(
        self, pool: Recipes, rows: list[int], count: int, excluded: Recipes
    ) -> Recipes:
        """Give the pool the `per_batch` values of the first of `rows` that leaves `count` new recipes."""
        points, pools = self.encode_recipes(pool), []
        for values in points[rows][:, self.per_batch_dimensions]:
            points[:, self.per_batch_dimensions] = values
            pools.append(self._decode_new_recipes(points, excluded))
            if len(pools[-1]) >= count:
                break
        return max(pools, key=len)

    def _select_maximin_rows(
        self,
        rng: np.random.Generator,
        excluded: Recipes,
        compute_extra_coordinates: CoordinateFunction | None,
        pool: Recipes,
        count: int,
    ) -> list[int]:
        """Select rows of `pool` by farthest-point traversal (Gonzalez, 1985), starting from `excluded`."""
        if not len(pool):
            return []
        min_distances = 1e6 + rng.random(len(pool))
        recipes = Recipes.concatenate([pool, excluded.take(rng.permutation(len(excluded))[:MIN_POOL_SIZE])])
        points = self.encode_recipes(recipes)
        points /= np.ptp(points[: len(pool)], axis=0).clip(min=0.05)
        extra = compute_extra_coordinates(recipes) if compute_extra_coordinates else points[:, :0]
        extra_weight = self.dimension_count / max(extra.shape[1], 1)

        def compute_distances(row: int) -> Array:
            differences: Array = abs(points[: len(pool)] - points[row])
            differences[:, self.categorical_dimensions] = (
                differences[:, self.categorical_dimensions] > EPSILON
            )
            # Square roots favour small differences in every input over a large difference in one.
            extra_distances = np.nansum(abs(extra[: len(pool)] - extra[row]) ** 0.5, axis=1)
            return np.asarray(np.sqrt(differences).sum(axis=1) + extra_weight * extra_distances)

        for row in range(len(pool), len(recipes)):
            min_distances = np.minimum(min_distances, compute_distances(row))
        selected_rows: list[int] = []
        for _ in range(min(count, len(pool))):
            selected_rows.append(row := int(min_distances.argmax()))
            min_distances = np.minimum(min_distances, compute_distances(row))
            min_distances[row] = -1
        return selected_rows
