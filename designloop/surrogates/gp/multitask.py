"""The multi-task GP: each task's mean is linear in the tasks before it, plus a GP of its own.

This is autoregressive co-kriging (Kennedy and O'Hagan, Biometrika 87 (2000) 1), fitted recursively
(Le Gratiet and Garnier, Int. J. Uncertain. Quantif. 4 (2014) 365). Here the tasks are the targets, the most
measured first. The predictions of related campaigns enter the same way, as columns of the basis.
"""

from dataclasses import dataclass, replace

import numpy as np

from designloop.surrogates.base import (
    PATH_COUNT,
    Array,
    FitResult,
    Inputs,
    MeanPrior,
    Posterior,
    TermRole,
    TrainingData,
)
from designloop.surrogates.calibration import create_shared_folds
from designloop.surrogates.config import SurrogateConfig
from designloop.surrogates.gp.mixture import fit_gp_mixture

MIN_UNEXPLAINED_FRACTION = 0.01


@dataclass(frozen=True)
class MultiTaskPosterior:
    """`stages[k]` models target `order[k]`, and `couplings[k]` holds its slopes on the stages before it."""

    order: tuple[int, ...]
    stages: tuple[Posterior, ...]
    couplings: tuple[Array, ...]

    def sample_paths(self, inputs: Inputs) -> Array:
        paths = np.empty((len(self.order), PATH_COUNT, len(inputs)))
        deviations = np.empty_like(paths)
        for index, (target, stage) in enumerate(zip(self.order, self.stages, strict=True)):
            inherited = np.tensordot(self.couplings[index], deviations[:index], 1)
            paths[target] = stage.sample_paths(inputs)[..., 0] + inherited
            mean = paths[target].mean(axis=0)
            deviations[index] = paths[target] - mean
            inputs = inputs.append_basis(mean[:, None])
        return np.moveaxis(paths, 0, -1)

    def predict_mean(self, inputs: Inputs) -> Array:
        means = np.empty((len(inputs), len(self.order)))
        for target, stage in zip(self.order, self.stages, strict=True):
            means[:, [target]] = stage.predict_mean(inputs)
            inputs = inputs.append_basis(means[:, [target]])
        return means


class MultiTaskGaussianProcess:
    def fit_posterior(self, data: TrainingData, config: SurrogateConfig) -> FitResult:
        is_known, folds = np.isfinite(data.targets), create_shared_folds(data.group_ids)
        order = np.argsort(-is_known.sum(axis=0), kind="stable").tolist()
        term_count, target_count = data.inputs.basis.shape[1], len(order)
        means, sds = np.full((2, *data.targets.shape), np.nan)
        # How holding out a row's group moves each stage's prediction, and the variance of its own GP there.
        shifts, variances = np.zeros((2, len(data), target_count))
        loadings = np.eye(target_count)
        noise_sds, coefficients = np.empty(target_count), np.empty((term_count, target_count))
        member_weights = {kernel.name: np.zeros(target_count) for kernel in config.kernels}
        stages, couplings, inputs = [], [], data.inputs
        for index, target in enumerate(order):
            rows = is_known[:, target]
            hypotheses = _add_coupling_terms(
                data.mean_priors[target],
                inputs.basis[rows, term_count:],
                data.targets[rows, target],
                config,
            )
            stage_data = replace(data.select_targets([target]), inputs=inputs, mean_priors=(hypotheses,))
            rng = np.random.default_rng(target)
            fit = fit_gp_mixture(stage_data.take(rows), [fold[rows] for fold in folds], config, rng)
            coupling = fit.coefficients[term_count:, 0]
            stages.append(fit.posterior)
            couplings.append(coupling)

            means[rows, target] = fit.held_out_means[:, 0] + shifts[rows, :index] @ coupling
            loadings[index] += coupling @ loadings[:index]
            variance = fit.held_out_sds[:, 0] ** 2 + variances[rows] @ loadings[index] ** 2
            variances[rows, index] = np.fmax(fit.held_out_sds[:, 0] ** 2 - fit.noise_sds[0] ** 2, 0)
            sds[rows, target] = np.sqrt(variance)
            noise_sds[target], coefficients[:, target] = fit.noise_sds[0], fit.coefficients[:term_count, 0]
            for name, weight in fit.member_weights.items():
                member_weights[name][target] = weight[0]
            if index + 1 < target_count:
                fitted = fit.posterior.predict_mean(inputs)
                shifts[:, index] = np.nan_to_num(means[:, target] - fitted[:, 0])
                inputs = inputs.append_basis(fitted)
        posterior = MultiTaskPosterior(tuple(order), tuple(stages), tuple(couplings))
        return FitResult(posterior, noise_sds, means, sds, coefficients, member_weights)


def _add_coupling_terms(
    priors: tuple[MeanPrior, ...], parents: Array, targets: Array, config: SurrogateConfig
) -> tuple[MeanPrior, ...]:
    """Let each hypothesis depend on `parents` (rows, stages), the earlier stages' predictions.

    If a straight line in them fits `targets` (rows,) closely, that line is one more hypothesis.
    """
    row_count, stage_count = parents.shape
    sds = np.full(stage_count, config.coupling_sd / max(stage_count, 1) ** 0.5)
    hypotheses = tuple(prior.append_terms(np.zeros(stage_count), sds, TermRole.COUPLING) for prior in priors)
    if not sds.any() or row_count < stage_count + 3 or not np.ptp(targets):
        return hypotheses
    parents, targets = parents - parents.mean(axis=0), targets - targets.mean()
    slopes = np.linalg.solve(parents.T @ parents + 0.01 * np.eye(stage_count), parents.T @ targets)
    squared_error = float(np.sum((targets - parents @ slopes) ** 2))
    unexplained = squared_error / (row_count - stage_count - 1) / float(targets.var(ddof=1))
    if unexplained > config.max_coupled_residual:
        return hypotheses
    line = MeanPrior.create_unused(len(priors[0].means)).append_terms(slopes, sds / 2, TermRole.COUPLING)
    residual_variance = max(unexplained, MIN_UNEXPLAINED_FRACTION) / 2
    return (*hypotheses, replace(line, residual_variance=residual_variance, log_weight=priors[0].log_weight))


GAUSSIAN_PROCESS = MultiTaskGaussianProcess()
