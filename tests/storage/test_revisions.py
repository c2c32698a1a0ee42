"""Editing a campaign file never reinterprets or drops what is stored."""

import pytest

from designloop import DesignLoopError
from tests.storage.lab import CAMPAIGN, HEADER, Lab
from tests.support import invoke_command, open_campaign


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path)
    lab.ingest(HEADER + ",stress", "A,6,4,900,10±2,50,4", "B,3,1,800,<-5,,100")
    return lab


def test_unit_edit_converts_stored_values(lab):
    lab.ingest("sample,Al,hysteresis", "C,1,30", name="given.csv")
    lab.edit_campaign('"°C"', '"K"')
    lab.edit_campaign('"MPa"', '"GPa"')
    assert lab.query_rows("SELECT anneal, Ms, hysteresis FROM trial") == [
        (1173.15, 283.15, 40),
        (1073.15, None, None),
        (None, None, 30),
    ]
    readings = (
        "SELECT value, sd, qualifier, unit, conditions->>'stress' FROM measurements WHERE property = 'Ms'"
    )
    assert lab.query_rows(readings) == [(283.15, 2, None, "K", "0.004"), (268.15, None, "<", "K", "0.1")]
    assert lab.query_rows("SELECT value, unit FROM processing") == [(1173.15, "K"), (1073.15, "K")]
    report = lab.ingest("sample,Al,V,anneal (°C),Ms (°C),Af (°C),stress (MPa)", "A,6,4,900,10±2,50,4")
    assert not report.files[0].changed
    lab.ingest("sample,Ms", "C,300", name="kelvin.csv")
    lab.edit_campaign('"K"', '"°C"')
    assert lab.get_values() == [-5, 10, 26.85]


@pytest.mark.parametrize("edit", [('"°C"', '"K"'), ('"wt%"', '"at%"')])
def test_old_file_without_units_is_not_read_in_the_new_units(tmp_path, edit):
    lab, lines = Lab(tmp_path), ("Al,V,anneal,Ms", "6,4,900,10")
    lab.ingest(*lines)
    lab.edit_campaign(*edit)
    converted = lab.query_rows("SELECT Al, anneal, Ms FROM trial")
    for name in ("results.csv", "copy.csv"):
        assert not lab.ingest(*lines, name=name).files[0].changed
    with pytest.raises(DesignLoopError, match=f"the campaign had .* in {edit[0][1:-1]}"):
        lab.ingest(*lines, "3,1,800,20")
    assert lab.query_rows("SELECT Al, anneal, Ms FROM trial") == converted
    lab.ingest(*lines, replace=True)
    assert lab.query_rows("SELECT Al, anneal, Ms FROM trial") == [(6, 900, 10)]


def test_run_sheet_from_before_a_unit_edit_must_state_its_units(tmp_path):
    lab = Lab(tmp_path)
    first, second = lab.propose_recipes()
    lab.edit_campaign('"°C"', '"K"')
    with pytest.raises(DesignLoopError, match=r'"anneal \(°C\)", "Ms \(°C\)"'):
        lab.ingest("sample,Al,V,anneal,Ms", ",".join([*first, "10"]))
    report = lab.ingest("sample,Al,V,anneal (°C),Ms (°C)", ",".join([*first, "10"]))
    assert (report.files[0].remarks, lab.get_values()) == ((), [283.15])
    with pytest.raises(DesignLoopError, match="Ms in °C"):
        lab.ingest("sample,Ms", f"{second[0]},300", name="dsc.csv")


@pytest.mark.parametrize(
    "name, unit, hysteresis", [("Ms", "K", 40), ("Af", "K", 40), ("Af", "°F", 40), ("hysteresis", "°F", 72)]
)
def test_unit_edit_of_one_operand(tmp_path, name, unit, hysteresis):
    lab = Lab(tmp_path, 'checks = ["Ms < Af"]' + CAMPAIGN)
    lab.ingest(HEADER, "A,6,4,900,10,50")
    lab.edit_campaign(f'{name}]\nunit = "°C"', f'{name}]\nunit = "{unit}"')
    lines = ("sample,Al,Ms (°C),Af (°C),hysteresis (K)", "B,1,20,60,", "C,2,60,20,", "D,3,,,40")
    report = lab.ingest(*lines, name="more.csv", skip_invalid=True)
    assert [problem.row for problem in report.files[0].problems] == [3]
    assert lab.query_rows("SELECT hysteresis FROM trial") == [(pytest.approx(hysteresis),)] * 3


def test_unit_edit_from_resistivity_to_conductivity(tmp_path):
    lab = Lab(tmp_path, '[process.t]\nrange = [0, 9]\n[properties.p]\nunit = "µΩ·cm"')
    lab.ingest("t,p", "1,2±0.1", "2,>4")
    lab.edit_campaign("µΩ·cm", "%IACS")
    (value, sd, _), (bound, _, qualifier) = lab.query_rows("SELECT value, sd, qualifier FROM measurements")
    assert (value, sd, bound, qualifier) == (
        pytest.approx(86.205),
        pytest.approx(4.31025),
        pytest.approx(43.1025),
        "<",
    )


def test_values_stored_without_a_unit_take_the_first_one_given(tmp_path):
    lab = Lab(tmp_path, '[process.t]\nrange = [0, 9]\n[properties.p]\nunit = ""')
    lab.ingest("t,p", "1,2000")
    for old, new, expected in (('""', '"MPa"', 2000), ('"MPa"', '""', 2000), ('""', '"GPa"', 2)):
        lab.edit_campaign(old, new)
        assert lab.get_values("p") == [expected]


def test_incompatible_unit_is_rejected(lab):
    lab.edit_campaign('[properties.Af]\nunit = "°C"', '[properties.Af]\nunit = "MPa"')
    lab.edit_campaign('"Af - Ms"', '"raw(Af - Ms)"')
    with pytest.raises(DesignLoopError, match="Af: the store has its values in °C"):
        lab.campaign.snapshot()
    result = invoke_command(lab.directory, "sql", "SELECT Af FROM trial", "--format", "csv")
    assert result.stdout.split()[:2] == ["Af", "50.0"]
    assert "trial is shown" in result.stderr
    invoke_command(lab.directory, "backup", "kept.duckdb")


def test_basis_edit_converts_recipes(lab):
    lab.edit_campaign("wt%", "at%")
    assert lab.query_rows("SELECT Al, V FROM trial")[0] == pytest.approx((10.20, 3.60), abs=0.005)
    assert lab.query_rows("SELECT wt_pct FROM compositions WHERE sample = 'A' ORDER BY 1") == [
        (4,),
        (6,),
        (90,),
    ]


def test_removed_fields_are_kept_and_formulas_recomputed(lab):
    lab.edit_campaign("V = [0, 5]\n", "")
    lab.edit_campaign("Af - Ms", "2 * Ms")
    lab.edit_campaign('[properties.Af]\nunit = "°C"\n', "")
    assert lab.query_rows("SELECT V, hysteresis, on_front FROM trial")[0] == (4, 20, False)
    assert lab.get_values("Af") == [50]
    lab.ingest(HEADER + ",stress", "A,6,4,900,10±2,50,4", replace=True)
    assert lab.get_values("Af") == [50]
    assert lab.campaign.log()["kind"].tolist() == ["revision", "ingest", "revision", "ingest"]


def test_related_campaign_is_converted(lab):
    text = CAMPAIGN.replace("wt%", "at%").replace("°C", "K").replace("anneal", "age")
    text = text[: text.index("[conditions")] + text[text.index("[properties") :]
    learner = open_campaign(lab.directory, 'learn_from = ["trial"]\n' + text, "learner")
    (lab.directory / "campaigns" / "trial.toml").unlink()
    [related] = learner.related(learner.spec)
    assert related.recipes.get_amounts(["Al"])[0, 0] == pytest.approx(10.20, abs=0.005)
    assert [related.tests.values[name].tolist() for name in ("Ms", "hysteresis")] == [[283.15], [40]]
    assert related.recipes.to_frame()["age"].isna().all()


@pytest.mark.parametrize("name", ["samples", "../up", "a;b"])
def test_invalid_campaign_names_are_rejected(lab, name):
    with pytest.raises(DesignLoopError, match="cannot name a campaign"):
        lab.campaign.workspace.create_campaign(name, CAMPAIGN)


def test_names_are_quoted_in_sql(tmp_path):
    text = '[composition]\nbasis = "at%"\nbalance = "Ni"\nelements = { In = [0, 9] }\n'
    campaign = open_campaign(
        tmp_path, text + """[properties.As]\n[properties."x\\"; drop 'y"]\n""", "order by-1"
    )
    (tmp_path / "a.csv").write_text("formula,As,z\nNi90In5As5,7,8\n")
    campaign.ingest(tmp_path / "a.csv", columns={"x\"; drop 'y": "z"})
    row = campaign.sql('FROM "order by-1"').iloc[0]
    assert row[["In", "As (at%)", "As", "x\"; drop 'y"]].tolist() == [5, 5, 7, 8]


@pytest.mark.parametrize("options", [{}, {"append": True}, {"replace": True}])
@pytest.mark.parametrize("has_names", [True, False])
def test_renamed_extended_file_after_a_unit_edit_must_state_its_units(tmp_path, has_names, options):
    lab = Lab(tmp_path)
    lines = [line if has_names else line.partition(",")[2] for line in ("sample,Al,Ms", "A,2,10", "B,3,20")]
    lab.ingest(*lines[:2])
    lab.edit_campaign('"°C"', '"K"')
    with pytest.raises(DesignLoopError, match=r'"Ms \(°C\)"'):
        lab.ingest(*lines, name="v2.csv", **options)
    lab.ingest(lines[0] + " (°C)", *lines[1:], name="v2.csv", **options)
    lab.ingest("Al,Ms", "2,283.15", "4,300", name="kelvin.csv")
    assert lab.get_values() == [283.15, 293.15, 300]


@pytest.mark.parametrize(
    ("edit", "lines"),
    [
        (('"°C"', '"K"'), ("sample,Al,property,value", "A,2,Ms,10", "B,3,Ms,20")),
        (('"wt%"', '"at%"'), ("Al,V,Ms", "6,4,10", "3,1,20")),
    ],
)
def test_renamed_long_table_or_basis_edit_is_detected(tmp_path, edit, lines):
    lab = Lab(tmp_path)
    lab.ingest(*lines[:2])
    lab.edit_campaign(*edit)
    with pytest.raises(DesignLoopError, match=f"the campaign had .* in {edit[0][1:-1]}"):
        lab.ingest(*lines, name="v2.csv")
