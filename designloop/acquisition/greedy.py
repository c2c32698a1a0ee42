"""Lazy greedy selection (Minoux, 1978): values only fall as a batch grows, so old ones are bounds."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from designloop.acquisition.base import Acquisition, Candidates
from designloop.records import Array

CHUNK_SIZE = 48


@dataclass(frozen=True)
class Selection:
    """A batch under construction; `acquisition` has the `picks` pending."""

    acquisition: Acquisition
    picks: tuple[Candidates, ...] = ()

    @property
    def rank(self) -> tuple[int, float]:
        """Orders selections: the fuller batch first, and then the greater gain."""
        return len(self.picks), self.acquisition.total_gain

    def add_pick(self, pick: Candidates) -> Self:
        return type(self)(self.acquisition.add_pending_candidates(pick), (*self.picks, pick))


def select_greedily(acquisition: Acquisition, candidates: Candidates, count: int) -> Selection:
    """Pick `count` candidates; fewer only if the others are all excluded."""
    selection, bounds = Selection(acquisition), acquisition.compute_log_value(candidates)
    while len(selection.picks) < count:
        if (best := find_best_candidate(selection.acquisition, candidates, bounds)) is None:
            break
        selection = selection.add_pick(candidates.take([best]))
    return selection


def find_best_candidate(acquisition: Acquisition, candidates: Candidates, bounds: Array) -> int | None:
    """Return the best row, or None if all are excluded. `bounds` (rows,) is tightened in place."""
    order, best = np.argsort(-bounds, kind="stable"), None
    order = order[bounds[order] > -np.inf]
    for start in range(0, len(order), CHUNK_SIZE):
        rows = order[start : start + CHUNK_SIZE]
        if best is not None and bounds[best] >= bounds[rows[0]]:
            break
        bounds[rows] = acquisition.compute_log_value(candidates.take(rows))
        leader = int(rows[bounds[rows].argmax()])
        best = leader if best is None or bounds[leader] > bounds[best] else best
    return best if best is not None and bounds[best] > -np.inf else None
