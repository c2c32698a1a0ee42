"""Physical models that give each kind of property a prior mean. See docs/priors.md."""

from designloop.priors.kinds import infer_kind
from designloop.priors.model import PriorBasis, PriorModel, create_prior

__all__ = ["PriorBasis", "PriorModel", "create_prior", "infer_kind"]
