"""A small titanium campaign with a known optimum."""

import numpy as np
import pandas as pd

from tests.support import open_campaign

COMPOSITION = """
[composition]
basis = "wt%"
balance = "Ti"
elements = { Al = [0, 8], V = [0, 6] }
"""
MAX_STRENGTH = '[properties.strength]\nunit = "MPa"\ngoal = "max"\n'


def sample_alloys(count, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"Al": rng.uniform(0, 8, count).round(2), "V": rng.uniform(0, 6, count).round(2)})


def compute_strength(table):
    return 900 - 8 * (table["Al"] - 5) ** 2 - 10 * (table["V"] - 2) ** 2


def create_campaign(directory, sections, results, top_level_keys="", name="trial"):
    campaign = open_campaign(directory, top_level_keys + COMPOSITION + sections, name)
    if results is not None:
        campaign.ingest(results)
    return campaign


def predict_row(campaign, **recipe):
    return campaign.predict(pd.DataFrame([recipe])).iloc[0]


def get_details(campaign):
    return campaign.propose(1, dry_run=True).attrs["details"]
