import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from designloop.campaign.templates import EXAMPLES, read_example_text
from designloop.space.rules import is_within_space
from designloop.space.space import Space
from designloop.spec import parse_spec
from tests.space.campaign_generator import generate_campaign
from tests.space.exact_checker import check_batch, check_recipes
from tests.support import open_campaign


@settings(max_examples=60)
@given(st.integers(0, 400))
def test_feasible_decoded_recipes_satisfy_the_campaign_file(seed):
    text, rng = generate_campaign(seed), np.random.default_rng(seed)
    spec = parse_spec(text, "trial")
    space = Space(spec)
    shape = (15, space.dimension_count)
    recipes, feasible = space.decode_points(
        np.concatenate([space.sample_points(15, rng), rng.random(shape), rng.random(shape).round()])
    )
    assert feasible[:15].mean() > 0.5
    check_recipes(text, recipes.take(feasible).to_frame().drop_duplicates())
    assert is_within_space(spec, recipes)[feasible].all()


@pytest.mark.parametrize("seed", range(1000, 1006))
def test_proposals_are_feasible_and_distinct_across_rounds(tmp_path, seed):
    text, rng = generate_campaign(seed), np.random.default_rng(seed)
    campaign = open_campaign(tmp_path, text)
    first_batch = campaign.propose(6)
    assert check_batch(text, first_batch)
    campaign.ingest(
        first_batch.assign(
            strength=rng.normal(500, 50, len(first_batch)), loss=rng.uniform(1, 9, len(first_batch))
        )
    )
    second_batch = campaign.propose(3)
    assert not {str(r) for r in check_batch(text, first_batch)} & {
        str(r) for r in check_batch(text, second_batch)
    }
    assert len(second_batch) == 3 or second_batch.attrs["remarks"]


@pytest.mark.parametrize("example", EXAMPLES)
def test_example_campaigns_give_a_valid_first_batch(tmp_path, example):
    text = read_example_text(example)
    assert len(check_batch(text, open_campaign(tmp_path, text).propose(12))) == 12


@pytest.mark.parametrize(
    "row", ["94.0,2.1,3.9", "96.05,1.95,2.0", "96.0,1.7000000000000002,2.3", "95.0,2.0,3.0", "96.1,2.0,2.0"]
)
def test_checker_rejects_invalid_rows(row):
    text = 'constraints = ["Al + V < 5"]\n[composition]\nbalance = "Ti"\nstep = 0.1\n'
    text += "elements = { Al = [0, 2], V = [0, 4] }"
    assert check_recipes(text, "Ti,Al,V\n96.0,1.7,2.3")
    with pytest.raises(AssertionError):
        check_recipes(text, f"Ti,Al,V\n{row}")
