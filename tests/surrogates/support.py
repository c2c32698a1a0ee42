"""Training data for the surrogates' tests."""

import numpy as np

from designloop.registry import load_surrogate
from designloop.surrogates.base import Inputs, MeanPrior, TrainingData
from designloop.surrogates.config import SurrogateConfig


def create_inputs(features):
    return Inputs(features, np.empty((len(features), 0)))


def create_data(features, targets, group_ids=None, **fields):
    return TrainingData(
        create_inputs(features),
        targets,
        np.zeros_like(targets),
        np.arange(len(features)) if group_ids is None else group_ids,
        np.ones(features.shape[1]),
        ((MeanPrior.create_unused(0),),) * targets.shape[1],
        **fields,
    )


def fit_surrogate(name, data, **options):
    return load_surrogate(name).fit_posterior(data, SurrogateConfig(**options))
