import pytest

from designloop.errors import CampaignFileError, SpaceError
from designloop.spec import Costs, Feedstock, parse_spec
from tests.support import open_campaign

CAMPAIGN = """\
description = "A trial"
constraints = ["Al + Sn/3 <= 6"]
checks = ["Mf < Ms"]

[composition]
basis = "wt%"
balance = "Ti"
step = 0.1

[composition.elements]
Al = [0, 5]
Sn = { range = [0.5, 2.5], optional = true }

[process.hours]
range = [0.1, 30]
log = true
optional = true

[process.ageing]
range = [350, 600]
when = "hours > 0"

[process.cooling]
choices = ["water", "air"]

[conditions.stress]
design_at = 0

[properties.Ms]
goal = "max"
min = 200
max = 400

[properties.Mf]
model = "gp"

[properties.span]
formula = "Ms - Mf"

[columns]
Ms = "SME_Ms"

[costs]
heat = 10
samples_per_heat = 8

[feedstock.TiAl]
composition = { Al = 60, Ti = 40 }
price = 4

[tolerances]
Al = 0.1
"""

# Valid text, its invalid replacement, the expected key, and a fragment of the expected message.
INVALID_EDITS = [
    ("description", "descripton", "descripton", 'Did you mean "description"?'),
    ('basis = "wt%"', "", "composition.basis", '"at%"'),
    ('balance = "Ti"', 'balance = "titanium"', "composition.balance", "symbol"),
    ("step = 0.1", "step = 0", "composition.step", "weighing step"),
    ("step = 0.1", 'step = "0.1 %"', "composition.step", "without quotes"),
    ("step = 0.1", 'constraints = ["Al < 3"]', "composition.constraints", "to the top"),
    ("Al = [0, 5]", "al = [0, 5]", "composition.elements.al", 'Write "Al"'),
    ("Al = [0, 5]", "Al = [5, 0]", "composition.elements.Al", "[0, 5]"),
    ("Al = [0, 5]", "Al = [0, 500]", "composition.elements.Al", "percent"),
    ("Al = [0, 5]", "Al = [0, 2, 5]", "composition.elements.Al.range", "two numbers"),
    ("Al = [0, 5]", "Al = [0, inf]", "composition.elements.Al.range", "finite"),
    ("Al = [0, 5]", 'Al = "bal."', "composition.elements.Al", 'balance = "Al"'),
    ("Al = [0, 5]", "max_elements = 3", "composition.elements.max_elements", "under [composition]"),
    ("optional = true }", "optinal = true }", "composition.elements.Sn.optinal", '"optional"'),
    ("[0.1, 30]", "[0, 30]", "process.hours.log", "optional = true"),
    ("log = true", 'log = "yes"', "process.hours.log", "true or false"),
    ("range = [350, 600]", "", "process.ageing", "range = [low, high]"),
    ("hours > 0", "huors > 0", "process.ageing.when", 'Did you mean "hours"?'),
    ("hours > 0", "ageing > 0", "process.ageing.when", "depends on itself"),
    ('"water", "air"', '"water", "Water"', "process.cooling.choices", "distinct ignoring case"),
    ('"water", "air"', '"water", 20', "process.cooling.choices", "all strings"),
    ("[process.cooling]", "[process.AL]", "process.AL", "the element Al"),
    ("design_at = 0", 'design_at = "0"', "conditions.stress.design_at", "without quotes"),
    ('goal = "max"', 'goal = "maximise"', "properties.Ms.goal", '"max", "min" or a number'),
    ('goal = "max"', "goal = 500", "properties.Ms.goal", "within min and max"),
    ("min = 200", "min = 600", "properties.Ms.min", "below max"),
    ("min = 200", 'conditions = ["stres"]', "properties.Ms.conditions", 'Did you mean "stress"?'),
    ('model = "gp"', 'model = "catbost"', "properties.Mf.model", 'Did you mean "catboost"?'),
    ("Ms - Mf", "Ms - span", "properties.span.formula", "depends on itself"),
    ("Ms - Mf", "2 Ms", "properties.span.formula", "2*Al"),
    ("Ms - Mf", "open(Ms)", "properties.span.formula", 'no function "open"'),
    ("Ms - Mf", "tcr(Ms, stress, 300, 25)", "properties.span.formula", "low below high"),
    ("Al + Sn/3 <= 6", "Al + Sn/3", "constraints", "must be a comparison"),
    ("Al + Sn/3 <= 6", "Al + Zr <= 6", "constraints", "Zr is not under [composition.elements]"),
    ("Al + Sn/3 <= 6", "Ms >= 250", "constraints", "min or max instead"),
    ("Al + Sn/3 <= 6", "cooling == 'watr'", "constraints", 'Did you mean "water"?'),
    ("Al + Sn/3 <= 6", "Al <= 2,5", "constraints", "decimal point"),
    ("Mf < Ms", "Mf < Af", "checks", '"Af" is not declared'),
    ('Ms = "SME_Ms"', 'Mss = "SME_Ms"', "columns.Mss", 'Did you mean "Ms"?'),
    ("step = 0.1", "min_elements = 4", "composition.min_elements", "element count (3)"),
    ("step = 0.1", "min_elements = 3\nmax_elements = 2", "composition.min_elements", "max_elements (2)"),
    ("step = 0.1", 'pure_elements = ["Ti"]', "composition.pure_elements", "No feedstock supplies Sn"),
    ("step = 0.1", 'pure_elements = ["Zr"]', "composition.pure_elements", '"Zr" is not under'),
    ("optional = true }", "recovery = 88 }", "composition.elements.Sn.recovery", "as in 0.88"),
    ('model = "gp"', 'kind = "hardnes"', "properties.Mf.kind", 'Did you mean "hardness"?'),
    ('model = "gp"', 'model = "none"\nmin = 1', "properties.Mf.model", "disables prediction"),
    ('model = "gp"', 'increases_with = "cooling"', "properties.Mf.increases_with", "numeric"),
    ('model = "gp"', 'increases_with = "Al"\ndecreases_with = "Al"', "properties.Mf.decreases_with", "also"),
    ('model = "gp"', 'prior_mean = "Ms - 20"', "properties.Mf.prior_mean", "measurement"),
    ('model = "gp"', "physical_range = [5, 0]", "properties.Mf.physical_range", "[5, 0]"),
    ('model = "gp"', "cost = -1", "properties.Mf.cost", "0 or more"),
    ("max = 400", "physical_range = [0, 100]", "properties.Ms.physical_range", "No value"),
    ("Ms - Mf", "tcr_box(Ms, stress, 0, 9, 25)", "properties.span.formula", "reference 25"),
    ("Ms - Mf", "2 * value_at(Ms, stress, 0)", "properties.span.formula", "whole formula"),
    ("[process.cooling]", "[process.Cost]", "process.Cost", "[costs]"),
    ("heat = 10", "heat = -10", "costs.heat", "0 or more"),
    ("samples_per_heat = 8", "samples_per_heat = 2.5", "costs.samples_per_heat", "integer"),
    ("Ti = 40", "Ti = 30", "feedstock.TiAl.composition", "sum to 90"),
    ("Ti = 40", "V = 40", "feedstock.TiAl.composition", "carries V"),
    ("Al = 0.1", "Al = -0.1", "tolerances.Al", "0 or more"),
    ("Al = 0.1", "Ti = 0.1", "tolerances.Ti", "balance"),
    ("Al = 0.1", "Ms = 0.1", "tolerances.Ms", "process parameter"),
]


@pytest.mark.parametrize(("valid", "invalid", "key", "remedy"), INVALID_EDITS)
def test_error_names_the_file_the_key_and_the_remedy(valid, invalid, key, remedy):
    assert parse_spec(CAMPAIGN, "trial").goals
    with pytest.raises(CampaignFileError) as error:
        parse_spec(CAMPAIGN.replace(valid, invalid, 1), "trial")
    assert str(error.value).startswith(f"campaigns/trial.toml, {key}: ")
    assert remedy in str(error.value)


def test_prior_cost_and_feedstock_keys_are_parsed():
    prior_keys = (
        'kind = "saturation_magnetization"\nincreases_with = "Al"\nphysical_range = [0, inf]\ncost = 3'
    )
    text = CAMPAIGN.replace('model = "gp"', prior_keys).replace("optional = true }", "recovery = 0.9 }")
    spec = parse_spec(text + "[feedstock.Sn]\ncomposition = { Sn = 100 }", "trial")
    actual = spec.properties["Mf"]
    assert (actual.kind, actual.increases_with, actual.cost) == ("saturation_magnetisation", ("Al",), 3)
    assert actual.physical_range == (0, float("inf"))
    assert spec.composition.elements["Sn"].recovery == 0.9
    assert spec.costs == Costs(heat=10, samples_per_heat=8)
    assert spec.feedstock["TiAl"] == Feedstock("TiAl", {"Al": 60, "Ti": 40}, 4)
    assert (spec.pure_elements, spec.tolerances) == (("Ti", "Al"), {"Al": 0.1})


def test_cost_columns_are_not_reserved_without_costs():
    spec = parse_spec("[process.heat]\nrange = [1, 2]\n[properties]\ncost = {}\nmeasure = {}", "trial")
    assert [*spec.process, *spec.properties] == ["heat", "cost", "measure"]


def test_boolean_choices_are_compared_as_strings():
    text = CAMPAIGN.replace('"water", "air"', "true, false").replace("hours > 0", "cooling == true")
    process = parse_spec(text, "trial").process
    assert process["cooling"].choices == ("true", "false")
    assert process["ageing"].when.evaluate({"cooling": ["true", "false"]}).tolist() == [1, 0]


@pytest.mark.parametrize("invalid", ["step = 0,1", "step = “0.1”", "step = 0.1\nstep = 0.2"])
def test_toml_syntax_error_names_the_line(invalid):
    with pytest.raises(CampaignFileError, match=r"campaigns/trial.toml is not valid TOML.*line [89]"):
        parse_spec(CAMPAIGN.replace("step = 0.1", invalid), "trial")


def test_more_than_ten_goals_are_rejected():
    with pytest.raises(CampaignFileError, match="At most 10"):
        parse_spec(CAMPAIGN + "".join(f'[properties.p{i}]\ngoal = "min"\n' for i in range(10)), "trial")


PRICED_CAMPAIGN = """
[composition]
basis = "wt%"
balance = "Fe"
[composition.elements]
Ni = [1, 30]
[conditions.load]
[properties.strength]
goal = "max"
[properties.strain]
formula = "load / Ni"
max = 1
[properties."metal price"]
formula = "2 * Ni"
"""


def test_limit_on_a_recipe_property_constrains_the_first_batch(tmp_path):
    batch = open_campaign(tmp_path, PRICED_CAMPAIGN + "min = 6\nmax = 10").propose(8)
    assert batch["Ni"].between(3, 5).sum() == 8
    with pytest.raises(SpaceError, match="`metal price` <= 1"):
        open_campaign(tmp_path, PRICED_CAMPAIGN + "max = 1").propose(8)


def test_constraint_on_a_formula_of_a_condition_is_rejected():
    with pytest.raises(CampaignFileError, match="not on the recipe alone"):
        parse_spec('constraints = "strain < 1"' + PRICED_CAMPAIGN, "trial")
