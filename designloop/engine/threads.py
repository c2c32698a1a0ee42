"""Single-threaded linear algebra: on small matrices a thread pool costs more than it saves."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


def limit_blas_threads() -> AbstractContextManager[Any]:
    """Results are then also identical on any number of cores."""
    limit: AbstractContextManager[Any] = _create_controller().limit(limits=1, user_api="blas")
    return limit


@cache
def _create_controller() -> ThreadpoolController:
    return ThreadpoolController()
