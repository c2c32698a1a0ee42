"""The probability that a recipe can be made, learned from the samples that failed."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from designloop.engine.observations import Observations, compute_composition_ids
from designloop.features.encoder import Encoder, fit_encoder
from designloop.records import Array, Recipes
from designloop.spec import Spec
from designloop.surrogates.base import Inputs, MeanPrior, Posterior, TrainingData
from designloop.surrogates.config import SurrogateConfig
from designloop.surrogates.gp.multitask import GAUSSIAN_PROCESS


@dataclass(frozen=True)
class FeasibilityModel:
    """A least-squares GP classifier (Rasmussen and Williams, 6.5) of labels centred by `label_mean`."""

    encoder: Encoder
    posterior: Posterior
    noise_sd: float
    label_mean: float

    def predict_probability(self, spec: Spec, recipes: Recipes) -> Array:
        paths = self.posterior.sample_paths(_build_inputs(spec, self.encoder, recipes))[..., 0]
        sds = np.hypot(paths.std(axis=0), self.noise_sd)
        return np.asarray(ndtr((paths.mean(axis=0) + self.label_mean) / sds))


def fit_feasibility_model(
    spec: Spec, observations: Observations, config: SurrogateConfig
) -> FeasibilityModel | None:
    """Return None unless some samples failed and some did not."""
    recipes, failed = observations.attempted, observations.failed
    if not failed.any() or failed.all():
        return None
    encoder, labels = fit_encoder(spec, recipes, {}), np.where(failed, -1.0, 1.0)[:, None]
    data = TrainingData(
        _build_inputs(spec, encoder, recipes),
        labels - labels.mean(),
        np.zeros_like(labels),
        compute_composition_ids(recipes),
        encoder.relevance,
        ((MeanPrior.create_unused(0),),),
    )
    fit = GAUSSIAN_PROCESS.fit_posterior(data, config)
    return FeasibilityModel(encoder, fit.posterior, float(fit.noise_sds[0]), float(labels.mean()))


def _build_inputs(spec: Spec, encoder: Encoder, recipes: Recipes) -> Inputs:
    return Inputs(encoder.encode_rows(spec, recipes, {}), np.empty((len(recipes), 0)))
