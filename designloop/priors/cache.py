"""Reuse of intermediate results between properties, which the engine evaluates in turn on the same rows."""

from collections.abc import Callable, Hashable
from typing import Any, cast

from designloop.records import Recipes

# Larger batches are not retained, which bounds the cache at about 20 MB.
MAX_CACHED_ROW_COUNT = 2048


class RowCache:
    """The intermediate results of one batch of rows."""

    def __init__(self, signature: tuple[Any, ...] = ()) -> None:
        self.signature = signature
        self._results: dict[Hashable, object] = {}

    def get_or_compute[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return the result stored under `key`, calling `compute` on a miss. Callers must not modify it."""
        if key not in self._results:
            self._results[key] = compute()
        return cast("T", self._results[key])


_latest_cache = RowCache()


def get_row_cache(recipes: Recipes, *context: object) -> RowCache:
    """Return the previous call's cache if the values of `recipes` and `context` are equal, else a new one."""
    global _latest_cache
    if len(recipes) > MAX_CACHED_ROW_COUNT:
        return RowCache()
    columns = {
        name: column.tolist() if column.dtype == object else (column.dtype, column.tobytes())
        for name, column in recipes.process.items()
    }
    signature = (recipes.elements, recipes.amounts.tobytes(), columns, *context)
    cache = _latest_cache
    if cache.signature != signature:
        cache = _latest_cache = RowCache(signature)
    return cache
