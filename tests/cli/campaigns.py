"""Campaign files and results for the command tests."""

BRONZE = """
[composition]
basis = "at%"
balance = "Cu"
step = 0.1
[composition.elements]
Al = [1, 10]
Sn = [0, 5]
[process.anneal]
unit = "°C"
range = [400, 800]
step = 50
[process.hold]
unit = "h"
value = 2
[conditions.load]
unit = "N"
design_at = 10
[properties.hardness]
unit = "HV"
goal = "max"
min = 120
[properties.twice]
formula = "2 * hardness"
"""
ONE_INPUT_CAMPAIGN = '[process.anneal]\nrange = [0, 100]\n[properties.hardness]\ngoal = "max"\nmin = 50\n'
ROWS = ("A,2,1,700,10,50", "A,,,,14,58", "B,3,1,800,20,70")


def compute_hardness(recipes):
    return 100 + 10 * recipes["Al"] + 5 * recipes["Sn"] - recipes["anneal"] / 50
