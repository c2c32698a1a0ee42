"""The numeric features that surrogates see, computed from recipes and test conditions."""
