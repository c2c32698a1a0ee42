"""Parallel task execution with joblib, on local processes or on an existing Dask cluster."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import Any

from joblib import Parallel, delayed, parallel_config

from designloop.errors import DesignLoopError

CONNECT_TIMEOUT_SECONDS = 10
type TaskExecutor = Callable[[Iterable[Callable[[], Any]]], Iterator[Any]]


@contextmanager
def open_executor(jobs: int | None, scheduler: str | None) -> Iterator[TaskExecutor]:
    """Yield a function that runs tasks and iterates over their results in order of completion.

    `jobs` limits the concurrent tasks. It defaults to 1 locally, and to all workers with a `scheduler`.
    """
    if jobs is not None and jobs < 1:
        raise DesignLoopError(f"jobs is {jobs}; expected 1 or more.")
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        # joblib's warning about cancelled tasks would obscure the error that cancelled them.
        warnings.filterwarnings("ignore", module="joblib.parallel")
        if scheduler:
            stack.enter_context(_connect_client(scheduler))
            stack.enter_context(parallel_config(backend="dask"))
        parallel = partial(
            Parallel,
            n_jobs=jobs or (-1 if scheduler else 1),
            return_as="generator_unordered",
            batch_size=1,
            pre_dispatch="n_jobs",
        )
        try:
            # Tasks are closures: Dask scatters separate arguments to one worker, and loses them if it dies.
            yield lambda tasks: stack.enter_context(closing(parallel()(delayed(task)() for task in tasks)))
        except (BrokenExecutor, CancelledError) as error:
            raise DesignLoopError(
                f"The worker processes stopped. Stored results are intact; run again.\n{error}"
            ) from error


def _connect_client(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise DesignLoopError(
            'A scheduler needs Dask. In a clone, run: uv tool install ".[cluster]"'
        ) from None
    try:
        client = Client(scheduler, timeout=CONNECT_TIMEOUT_SECONDS)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise DesignLoopError(f"No Dask scheduler responds at {scheduler}: {error}") from None
    try:
        client.wait_for_workers(1, timeout=CONNECT_TIMEOUT_SECONDS)
    except TimeoutError:
        client.close()  # type: ignore[no-untyped-call]
        raise DesignLoopError(
            f"The Dask scheduler at {scheduler} has no workers. Start at least one."
        ) from None
    return client
