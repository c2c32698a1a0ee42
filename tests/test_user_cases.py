import io
import subprocess
from dataclasses import dataclass

import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from typer.testing import CliRunner

from designloop import Campaign
from designloop.cli import app
from tests import user_cases as cases
from tests.space.exact_checker import check_batch, check_recipes
from tests.space.test_space import CONSTRAINED_CAMPAIGNS
from tests.support import build_command


@dataclass
class CaseResult:
    campaign: Campaign
    stdout: str
    stderr: str

    @property
    def table(self):
        return pd.read_csv(io.StringIO(self.stdout))

    def check_batch(self, size=4):
        """Assert that the printed batch has `size` feasible recipes, and return it."""
        assert len(check_batch(self.campaign.spec.text, self.stdout)) == size
        return self.table


@pytest.fixture
def run_case(tmp_path):
    def run_case(case, status=0):
        result = CliRunner().invoke(
            app, ["--workspace", str(tmp_path), *case(tmp_path)], catch_exceptions=False
        )
        assert result.exit_code == status, result.output
        return CaseResult(
            Campaign.open("trial", workspace=tmp_path), result.stdout, " ".join(result.stderr.split())
        )

    return run_case


@pytest.mark.parametrize(
    "case",
    [
        cases.prepare_twelve_elements,
        cases.prepare_max_elements,
        cases.prepare_bounded_balance,
        cases.prepare_mixed_steps_with_constraint,
    ],
)
def test_printed_batch_is_feasible(run_case, case):
    assert run_case(case).check_batch(8)["strength_pred"].notna().all()


def test_search_terminates_in_a_sparse_space(tmp_path):
    text = CONSTRAINED_CAMPAIGNS["4 specific elements of 44"]
    cases.create_measured_campaign(
        tmp_path, text, 8, lambda recipes: recipes.assign(strength=recipes["Cr"], ductility=recipes["Mo"])
    )
    result = subprocess.run(
        build_command(*cases.PROPOSE), cwd=tmp_path, capture_output=True, text=True, timeout=60
    )
    assert len(check_batch(text, result.stdout)) == 4


def test_range_endpoints_are_proposed_without_rounding_noise(run_case):
    outcome = run_case(cases.prepare_six_point_grid)
    printed = pd.read_csv(io.StringIO(outcome.stdout), dtype=str)["Al"]
    assert sorted(printed) == ["1.5", "1.6", "1.7", "1.8", "1.9", "2.0"]
    assert "Only 6" in outcome.stderr


def test_resaved_run_sheet_resolves_its_samples(run_case):
    samples = run_case(cases.prepare_resaved_workbook).campaign.sql("select * from trial order by sample")
    assert samples["state"].tolist() == ["measured"] * 6
    assert samples["strength"].tolist() == [10, 20, 30, 40, 50, 60]


def test_pending_recipes_are_not_proposed_again(run_case):
    outcome = run_case(cases.prepare_many_pending_rounds)
    outcome.check_batch(49 - 4 - 38)
    all_recipes = outcome.campaign.sql("select Ti, Al, V from trial").round(6)
    assert len(check_recipes(outcome.campaign.spec.text, all_recipes)) == 49


def test_error_names_only_the_conflicting_constraints(run_case):
    message = run_case(cases.prepare_infeasible_constraints, status=1).stderr
    assert '"Al + V >= 9" and "2*Al <= 5"' in message
    assert "V > 1" not in message


def test_sample_outside_limits_is_never_best(run_case):
    outcome = run_case(cases.prepare_best_sample_outside_limits)
    assert outcome.table["sample"].tolist() == ["ductile"]
    assert outcome.campaign.status().best["sample"].tolist() == ["ductile"]
    assert outcome.campaign.sql("select sample from trial where on_front")["sample"].tolist() == ["ductile"]


def test_replicates_are_stored_and_widen_intervals(run_case, tmp_path):
    outcome = run_case(cases.prepare_replicates)
    assert (
        len(outcome.campaign.sql("from measurements where sample = 'replicated' and property = 'strength'"))
        == 3
    )
    cases.prepare_replicates(tmp_path / "steady", scatter=0.5)
    campaigns = (outcome.campaign, Campaign.open("trial", workspace=tmp_path / "steady"))
    scattered_width, precise_width = (
        campaign.predict("Ti-3Al-3V").eval("strength_hi - strength_lo")[0] for campaign in campaigns
    )
    assert scattered_width > 3 * precise_width


def test_inputs_can_be_added_mid_campaign(run_case):
    outcome = run_case(cases.prepare_added_inputs)
    assert outcome.check_batch()["strength_pred"].between(450, 1000).all()
    assert outcome.campaign.status().counts["measured"] == 12


def test_rows_outside_ranges_train_the_model_only(run_case):
    outcome = run_case(cases.prepare_rows_outside_ranges)
    assert outcome.check_batch()["Al"].max() <= 5
    assert outcome.campaign.predict("Ti-8Al-3V")["strength_pred"][0] < 400


def test_weighing_deviation_is_accepted_and_decimal_error_rejected(run_case, tmp_path):
    outcome = run_case(cases.prepare_decimal_point_error, status=1)
    assert 'row 3, column "Al"' in outcome.stderr
    assert "row 2" not in outcome.stderr
    outcome.campaign.ingest(tmp_path / "results.csv", skip_invalid=True)
    samples = outcome.campaign.sql("select state, Al from trial order by sample")
    assert samples.to_numpy().tolist() == [["measured", 2.03], ["pending", 2.0]]


def test_properties_measured_on_disjoint_samples(run_case):
    batch = run_case(cases.prepare_disjoint_properties).check_batch()
    true_values = cases.measure_recipes(batch)
    for name in ("strength", "ductility"):
        assert batch[f"{name}_pred"].tolist() == pytest.approx(true_values[name].tolist(), rel=0.15)


def test_batch_avoids_the_failure_region(run_case):
    aluminium = run_case(cases.prepare_failure_region).check_batch()["Al"]
    assert aluminium.max() < 5
    assert 3 < aluminium.median() < 4.5


def test_per_batch_parameter_is_optimized(run_case):
    assert run_case(cases.prepare_per_batch_parameter).check_batch(6)["anneal"][0] == pytest.approx(
        820, abs=50
    )


def test_many_choices_are_not_enumerated(run_case):
    assert run_case(cases.prepare_many_choices).check_batch()["strength_pred"].notna().all()


def test_batch_is_selected_from_a_large_candidate_file(run_case, tmp_path):
    selected = run_case(cases.prepare_large_candidate_file).check_batch()[["Al", "V", "Mo", "anneal"]]
    assert len(selected.merge(pd.read_csv(tmp_path / "candidates.csv"))) == 4


def test_nine_goals_are_predicted(run_case):
    assert (
        run_case(cases.prepare_nine_goals).check_batch().filter(like="_pred").notna().sum().tolist()
        == [4] * 9
    )


def test_converged_campaign_ranks_candidates_and_reports_convergence(run_case):
    outcome = run_case(cases.prepare_converged_campaign)
    assert sorted(outcome.check_batch(2)["Al"]) == [2.9, 3.05]
    assert "Little is left to gain" in outcome.stderr


@pytest.mark.parametrize("case", [cases.prepare_constant_results, cases.prepare_single_result])
def test_uninformative_results_give_a_space_filling_batch(run_case, case):
    assert pdist(run_case(case).check_batch()[["Al", "V"]]).min() > 0.5


def test_extreme_outlier_does_not_divert_the_search(run_case):
    batch = run_case(cases.prepare_extreme_outlier).check_batch()
    assert batch["Al"].median() > 4.5
    assert batch["strength_pred"].between(500, 1100).all()
