import numpy as np

from designloop.optimizers.study import run_study


def compute_objectives(points):
    distances = np.abs(points[:, 1:] - 0.3).sum(axis=1, keepdims=True)
    return np.column_stack([points[:, 0], 1 - points[:, 0]]) - distances


def record_generations(population):
    generations = []
    run_study(
        lambda points: generations.append(points) or compute_objectives(points), population, 2, 8, seed=1
    )
    return np.array(generations)


def test_the_study_converges_to_the_front_reproducibly():
    population = np.random.default_rng(0).random((32, 5))
    generations = record_generations(population)
    first, last = (compute_objectives(points).sum(axis=1).mean() for points in (population, generations[-1]))
    assert last > first + 0.8
    np.testing.assert_array_equal(generations, record_generations(population))
