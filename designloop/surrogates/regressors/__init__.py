"""Library regressors as surrogates. Each model is one module with a `Regressor` that the registry names."""
