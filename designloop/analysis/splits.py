"""Train/test splits for model evaluation."""

from dataclasses import dataclass

import numpy as np

from designloop.engine.observations import Observations
from designloop.errors import ModelError, check_choice
from designloop.surrogates.calibration import create_group_folds

SPLITS = ("composition", "random", "study")
STUDY_TEST_FRACTION = 0.2
STUDY_SEED = 42
MIN_STUDY_TEST_COUNT = 5


@dataclass(frozen=True)
class Fold:
    """A training set and its test sets, by label."""

    training: Observations
    held_out: dict[str, Observations]


def split_observations(
    observations: Observations, split: str, fold_count: int, seed: int | None
) -> list[Fold]:
    """Create `fold_count` folds of compositions or of random tests, or the shape-memory study's one split."""
    check_choice(split, SPLITS, "a way to split the data")
    if fold_count < 2:
        raise ModelError(f"folds is {fold_count}; cross-validation needs 2 folds or more.")
    if split == "study":
        return [_create_study_split(observations, STUDY_SEED if seed is None else seed)]
    is_grouped = split == "composition"
    groups = observations.groups if is_grouped else np.arange(len(observations))
    label = "compositions" if is_grouped else "random tests"
    test_masks = create_group_folds(groups, fold_count, np.random.default_rng(seed or 0))
    return [Fold(observations.take(~mask), {label: observations.take(mask)}) for mask in test_masks]


def _create_study_split(observations: Observations, seed: int) -> Fold:
    """Hold out the compositions with a single test, and a random fraction of the other tests."""
    from sklearn.model_selection import train_test_split

    is_singleton = np.bincount(observations.groups)[observations.groups] == 1
    replicated = np.flatnonzero(~is_singleton)
    if len(replicated) < MIN_STUDY_TEST_COUNT:
        raise ModelError(
            f'split "study" trains on compositions that were tested more than once; it needs '
            f"{MIN_STUDY_TEST_COUNT} such tests, and the data has {len(replicated)}. Split by composition."
        )
    training, test = train_test_split(replicated, test_size=STUDY_TEST_FRACTION, random_state=seed)
    held_out = {"test rows": observations.take(test), "unseen compositions": observations.take(is_singleton)}
    return Fold(observations.take(training), {label: rows for label, rows in held_out.items() if len(rows)})
