"""The value of making a candidate next, and the greedy selection of a batch."""
