"""Asks a peer for a batch, with its default models. Runs in the peers' own environment, without designloop.

Each line of stdin, or of the file named, is a JSON request. Each response is a batch and its seconds.
A request has `peer`, `seed`, `count`, `ranges` {input: [low, high]}, `goals` {name: [sign, limit]},
`constraint` (null, or [{input: weight}, maximum]) and `rows`.
"""

import fileinput
import json
import logging
import sys
import time
import warnings


def run_ax(request):
    from ax.api.client import Client
    from ax.api.configs import RangeParameterConfig

    ranges, goals, constraint = request["ranges"], request["goals"], request["constraint"]
    client = Client(random_seed=request["seed"])
    client.configure_experiment(
        [RangeParameterConfig(name, tuple(bounds), "float") for name, bounds in ranges.items()],
        [" + ".join(f"{weight}*{name}" for name, weight in constraint[0].items()) + f" <= {constraint[1]}"]
        if constraint
        else None,
    )
    limits = [f"{name} {'>=' if sign > 0 else '<='} {limit}" for name, (sign, limit) in goals.items()]
    objective = ", ".join(name if sign > 0 else f"-{name}" for name, (sign, _) in goals.items())
    client.configure_optimization(objective, limits if len(goals) > 1 else None)
    client.configure_generation_strategy(initialization_budget=1, initialize_with_center=False)
    for row in request["rows"]:
        trial = client.attach_trial({name: float(row[name]) for name in ranges})
        client.complete_trial(trial, {name: row[name] for name in goals})
    return list(client.get_next_trials(request["count"]).values())


def run_baybe(request):
    import pandas as pd
    from baybe import Campaign
    from baybe.acquisition import qLogNEHVI
    from baybe.constraints import ContinuousLinearConstraint
    from baybe.objectives import ParetoObjective
    from baybe.parameters import NumericalContinuousParameter
    from baybe.recommenders import BotorchRecommender
    from baybe.searchspace import SearchSpace
    from baybe.targets import NumericalTarget

    goals, constraint = request["goals"], request["constraint"]
    space = SearchSpace.from_product(
        [NumericalContinuousParameter(name, tuple(bounds)) for name, bounds in request["ranges"].items()],
        [ContinuousLinearConstraint(list(constraint[0]), "<=", list(constraint[0].values()), constraint[1])]
        if constraint
        else [],
    )
    targets = [NumericalTarget(name, minimize=sign < 0) for name, (sign, _) in goals.items()]
    if len(targets) > 1:
        acquisition = qLogNEHVI(reference_point=[limit for _, limit in goals.values()])
        campaign = Campaign(
            space, ParetoObjective(targets), BotorchRecommender(acquisition_function=acquisition)
        )
    else:
        campaign = Campaign(space, targets[0], BotorchRecommender())
    campaign.add_measurements(pd.DataFrame(request["rows"]))
    return campaign.recommend(request["count"]).to_dict("records")


def create_optuna_runner(sampler):
    def run_optuna(request):
        import optuna

        distributions = {
            name: optuna.distributions.FloatDistribution(*bounds)
            for name, bounds in request["ranges"].items()
        }
        study = optuna.create_study(
            directions=["maximize" if sign > 0 else "minimize" for sign, _ in request["goals"].values()],
            sampler=getattr(optuna.samplers, sampler)(seed=request["seed"], n_startup_trials=1),
        )
        for row in request["rows"]:
            params, values = (
                {name: row[name] for name in distributions},
                [row[name] for name in request["goals"]],
            )
            study.add_trial(
                optuna.trial.create_trial(params=params, distributions=distributions, values=values)
            )
        return [study.ask(distributions).params for _ in range(request["count"])]

    return run_optuna


PEERS = {
    "ax": run_ax,
    "baybe": run_baybe,
    "optuna_gp": create_optuna_runner("GPSampler"),
    "optuna_tpe": create_optuna_runner("TPESampler"),
}

if __name__ == "__main__":
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    responses, sys.stdout = sys.stdout, sys.stderr
    for line in fileinput.input():  # noqa: SIM115
        request, start_time = json.loads(line), time.perf_counter()
        batch = PEERS[request["peer"]](request)
        print(
            json.dumps({"batch": batch, "seconds": time.perf_counter() - start_time}),
            file=responses,
            flush=True,
        )
