"""The search for the recipes that an acquisition function values most."""
