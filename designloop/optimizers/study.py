"""The Optuna multi-objective study: NSGA-II (Deb et al., IEEE Trans. Evol. Comput. 6 (2002) 182)."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import optuna
from optuna.samplers import NSGAIISampler, nsgaii

from designloop.records import Array


class ClippedCrossover(nsgaii.SBXCrossover):
    """Parents on a face of the cube give a child just outside it, which Optuna would resample for ever."""

    def crossover(self, *arguments: Any) -> Array:
        return np.asarray(super().crossover(*arguments).clip(0, 1))


def run_study(
    compute_objectives: Callable[[Array], Array],
    population: Array,
    goal_count: int,
    generation_count: int,
    seed: int,
) -> None:
    """Evolve `population` (size, dimensions) in the unit cube.

    `compute_objectives` maps a whole generation to shape (size, goal_count), to be maximised.
    """
    distributions = {
        f"x{index}": optuna.distributions.FloatDistribution(0, 1) for index in range(population.shape[1])
    }
    with _suppress_optuna_output():
        sampler = NSGAIISampler(
            population_size=len(population),
            crossover=ClippedCrossover(eta=10),
            mutation=nsgaii.PolynomialMutation(eta=8),
            seed=seed,
        )
        study = optuna.create_study(directions=["maximize"] * goal_count, sampler=sampler)
        for point in population.tolist():
            study.enqueue_trial(dict(zip(distributions, point, strict=True)))
        for generation in range(generation_count):
            trials = [study.ask(dict(distributions)) for _ in population]
            if generation == 0:
                # NSGA-II takes an enqueued trial as a parent only once it has been assigned a generation.
                for frozen_trial in study.get_trials(deepcopy=False):
                    sampler.get_trial_generation(study, frozen_trial)
            points = np.array([list(trial.params.values()) for trial in trials])
            for trial, values in zip(trials, compute_objectives(points).tolist(), strict=True):
                study.tell(trial, values)


@contextmanager
def _suppress_optuna_output() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)
