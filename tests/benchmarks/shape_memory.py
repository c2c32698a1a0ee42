"""The shape-memory study's recipe beside our default, on its public file, cleaned and split by its rules.

The recipe takes several minutes. To leave it out: python -m tests.benchmarks.shape_memory --ours-only
"""

import sys
from tempfile import TemporaryDirectory

from tests.benchmarks.public import open_public_campaign

STUDY_OPTIONS = {"split": "study", "clean": True, "properties": ["Ms", "Mf", "As", "Af"]}
AUTHORS_SETTINGS = {
    "members": 1,
    "iterations": 1000,
    "depth": 6,
    "learning_rate": 0.2092,
    "l2_leaf_reg": 0.05992,
    "bagging_temperature": 0.5562,
    "border_count": 254,
}


def report_errors(campaign, label, model, **options):
    """Print one line of mean absolute errors over the four temperatures; return the fit's CPU seconds."""
    evaluation = campaign.compare([model], **STUDY_OPTIONS, **options)
    scores = evaluation.scores.query("model == @model")
    errors, seconds = scores.groupby("held_out")["mae"].mean(), evaluation.seconds[model]
    print(
        f"{label:32} test rows {errors['test rows']:5.1f} °C, unseen compositions"
        f" {errors['unseen compositions']:5.1f} °C, in order {scores['in_order'].mean():.1%}"
        f" (bare model {scores['in_order_unaided'].mean():.1%}), fit {seconds:.1f} CPU s",
        flush=True,
    )
    return seconds


def main(ours_only=False):
    with TemporaryDirectory() as workspace:
        campaign = open_public_campaign(workspace, "niti")
        print(campaign.cleaning().to_string(index=False))
        auto_seconds = report_errors(campaign, "auto, on the paper's inputs", "auto", conditions=False)
        auto_seconds = max(auto_seconds, report_errors(campaign, "auto, with the test conditions", "auto"))
        if not ours_only:
            recipe = {"features": "jarvis", "conditions": False, "warp": False, "settings": AUTHORS_SETTINGS}
            recipe_seconds = report_errors(campaign, "the authors' recipe", "catboost", **recipe)
            print(f"auto fits {recipe_seconds / auto_seconds:.0f} times faster")


if __name__ == "__main__":
    main("--ours-only" in sys.argv)
