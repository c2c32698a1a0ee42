"""Gaussian processes (Rasmussen and Williams, Gaussian Processes for Machine Learning, 2006)."""
