"""Probabilistic models of standardised targets. They work on arrays alone."""
