"""Inference of the heats that no table or proposal has named."""

import numpy as np
import pandas as pd

from designloop.outcomes.groups import Indices
from designloop.outcomes.heats import compute_composition_ids
from designloop.storage.history import History, Texts


def infer_heats(history: History) -> tuple[Indices, Indices, Texts]:
    """Group the samples without a stated heat by composition, keeping the heat names that they have.

    Returns:
        The samples whose heat changes, a composition id for each, and each one's existing heat
        (None if its composition needs a new heat).
    """
    composition_ids, heats = compute_composition_ids(history.recipes), history.sample_heats
    is_inferred = ~history.has_stated_heat
    coupons = pd.DataFrame({"heat": heats, "composition": composition_ids, "is_inferred": is_inferred})
    coupons = coupons.dropna().sort_values("is_inferred", kind="stable")
    # A heat has the composition of its first coupon; stated coupons take precedence.
    is_consistent = coupons["composition"] == coupons.groupby("heat")["composition"].transform("first")
    owners = coupons[is_consistent & coupons["is_inferred"]].drop_duplicates("composition")
    heat_by_composition = np.full(len(history), None, dtype=object)
    heat_by_composition[owners["composition"].to_numpy()] = owners["heat"].to_numpy(object)
    expected_heats = heat_by_composition[composition_ids]
    samples = np.flatnonzero(is_inferred & (pd.isna(expected_heats) | (expected_heats != heats)))
    return samples, composition_ids[samples], expected_heats[samples]
