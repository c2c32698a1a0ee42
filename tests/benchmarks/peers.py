"""Ax, BayBE and Optuna, run live if DESIGNLOOP_PEERS names the Python of an environment that has them."""

import json
import os
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from designloop.outcomes.objectives import compute_limit_objective

PEER_PYTHON = os.environ.get("DESIGNLOOP_PEERS")
WORKER_PATH = Path(__file__).with_name("peer_worker.py")
PEER_NAMES = ("ax", "baybe", "optuna_gp", "optuna_tpe")
# Ax reads a bare Si as the sine integral.
INPUT_PREFIX = "in_"


def get_input_ranges(spec):
    """Return the (low, high) rows of what a peer searches: the free elements and every parameter."""
    elements = spec.composition.elements.values() if spec.composition else ()
    ranges = {
        e.symbol: [e.low, e.high] for e in elements if not e.fixed and e.symbol != spec.composition.balance
    }
    return pd.DataFrame(ranges | {p.name: [p.low, p.high] for p in spec.process.values()}, dtype=float)


def encode_request(peer, spec, table, count, seed, constraint=None):
    """`constraint` is ({element: weight}, maximum). A log-scaled parameter is passed as its logarithm."""
    signs = {goal.name: 1 if goal.goal == "max" else -1 for goal in spec.goals}
    goals = {
        goal.name: [signs[goal.name], signs[goal.name] * compute_limit_objective(goal)] for goal in spec.goals
    }
    ranges = _map_log_parameters(spec, get_input_ranges(spec), np.log)
    inputs = _map_log_parameters(spec, table, np.log)[list(ranges)]
    if constraint:
        constraint = [{INPUT_PREFIX + name: weight for name, weight in constraint[0].items()}, constraint[1]]
    request = {"peer": peer, "seed": seed, "count": count, "goals": goals, "constraint": constraint}
    request["ranges"] = ranges.add_prefix(INPUT_PREFIX).to_dict("list")
    request["rows"] = inputs.add_prefix(INPUT_PREFIX).join(table[list(goals)]).to_dict("records")
    return json.dumps(request) + "\n"


def request_batch(peer, spec, table, count, seed, constraint=None):
    """Return a peer's batch, and the seconds that it took within its running process."""
    worker = _start_worker()
    worker.stdin.write(encode_request(peer, spec, table, count, seed, constraint))
    worker.stdin.flush()
    response, ranges = json.loads(worker.stdout.readline()), get_input_ranges(spec)
    batch = pd.DataFrame(response["batch"]).rename(columns=lambda name: name.removeprefix(INPUT_PREFIX))
    return _map_log_parameters(spec, batch[list(ranges)], np.exp).clip(*ranges.to_numpy(), axis=1), response[
        "seconds"
    ]


def _map_log_parameters(spec, table, function):
    return table.assign(**{p.name: function(table[p.name]) for p in spec.process.values() if p.log})


@cache
def _start_worker():
    return subprocess.Popen(
        [PEER_PYTHON, WORKER_PATH], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
