import moocore
import numpy as np
import pytest

from designloop.acquisition.hypervolume import HypervolumeImprovement

PATH_COUNT = 512


def repeat_as_paths(points):
    return np.broadcast_to(points, (PATH_COUNT, *points.shape))


def compute_exact_volume(points):
    if points.shape[1] == 1:
        return points.max()
    return moocore.hypervolume(-points, ref=np.zeros(points.shape[1]))


def create_improvement(front_paths, rng):
    path_count, _, goal_count = front_paths.shape
    return HypervolumeImprovement.create_empty(path_count, goal_count, rng).add_samples(front_paths)


@pytest.mark.parametrize("goal_count", [1, 2, 3, 5])
def test_improvement_matches_the_exact_hypervolume(goal_count):
    rng = np.random.default_rng(goal_count)
    front, candidate = rng.uniform(0.2, 0.9, (12, goal_count)), np.full((1, goal_count), 0.95)
    improvement = create_improvement(repeat_as_paths(front), rng)
    assert improvement.volume == pytest.approx(compute_exact_volume(front), rel=0.04)
    expected = compute_exact_volume(np.vstack([front, candidate])) - compute_exact_volume(front)
    actual = np.exp(improvement.compute_log_improvement(repeat_as_paths(candidate)))
    assert actual == pytest.approx(expected, rel=0.08)


def test_one_goal_gives_expected_improvement():
    rng = np.random.default_rng(0)
    improvement = create_improvement(np.full((20_000, 1, 1), 5.0), rng)
    actual = np.exp(improvement.compute_log_improvement(rng.normal(5, 2, (20_000, 1, 1))))
    assert actual == pytest.approx(2 / np.sqrt(2 * np.pi), rel=0.03)


def test_rows_without_improvement_are_ranked_by_their_shortfall():
    improvement = create_improvement(repeat_as_paths(np.ones((1, 2))), np.random.default_rng(0))
    values = improvement.compute_log_improvement(
        repeat_as_paths(np.array([[0.9, 0.9], [0.4, 0.4], [-0.5, -0.5]]))
    )
    assert np.isfinite(values).all()
    assert values[0] > values[1] > values[2]
