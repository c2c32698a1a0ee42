"""Read-only analyses of a campaign: status, front, model evaluation, explanations and backtests."""
