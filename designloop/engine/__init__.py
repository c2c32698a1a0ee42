"""Pure functions of a snapshot: encode, fit, predict, propose."""
