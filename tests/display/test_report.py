import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from designloop import Campaign
from designloop.display.figures.campaign import plot_front
from designloop.display.report import write_report
from designloop.labs.titanium import measure
from tests.analysis.synthetic import create_campaign
from tests.analysis.test_tolerance import CAMPAIGN, TOLERANCES, generate_grid
from tests.support import collapse_whitespace, invoke_command, open_campaign

MARKUP = "<script>alert(1)</script> $\\frac$ & 合金"
SPACE = '[composition]\nbasis = "wt%"\nbalance = "Cu"\n[composition.elements]\nNi = [0, 10]\nSn = [0, 5]\n'


class ParsedReport(HTMLParser):
    """The tags, links, text and SVG text of a report."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text, self.images = set(), [], "", {}
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.add(tag)
        self.links += [attributes[name] for name in ("src", "href") if name in attributes]
        if tag == "img":
            svg = ElementTree.fromstring(base64.b64decode(attributes["src"].partition(",")[2]))
            self.images.setdefault(attributes["alt"], []).append(" ".join(svg.itertext()))

    def handle_data(self, data):
        self.text += data


def test_report_has_every_section_and_is_self_contained(tmp_path):
    campaign = Campaign.new("wire", tmp_path, example="ti_heater")
    for count in (12, 4):
        campaign.ingest(measure(campaign.propose(count)), source=f"rig-{count}.csv")
    pending = campaign.propose(2)
    invoke_command(tmp_path, "report", "wire")
    page = ParsedReport(tmp_path / "wire-report.html")
    best = campaign.front().query("best_compromise").iloc[0]
    headline = page.text.partition("Aims:")[0]
    assert best["formula"] in headline and best["sample"] in headline and "simulated" in headline
    assert {title: len(images) for title, images in page.images.items()} == {
        "The front": 1,
        "Production windows": 1,
        "Progress by round": 1,
        "Predicted against measured": 2,
        "What drives each property": 1,
        "Sweeps": 3,
        "Curves": 1,
    }
    assert "pending, 90% interval" in page.images["The front"][0]
    assert all(text in page.text for text in [*pending["formula"], "rig-12.csv", "Al + Sn/3 + Zr/6 <= 6"])
    assert all(link.startswith(("data:", "#")) for link in page.links)


def test_user_text_is_escaped(tmp_path):
    text = f"description = '{MARKUP}'\n{SPACE}[properties.hard]\ngoal = 'max'\nunit = '<b>$x^$'\n"
    campaign = open_campaign(tmp_path, text)
    campaign.ingest(
        pd.DataFrame({"sample": ["a", "b", MARKUP], "Ni": [1, 2, 3], "hard": [1, 2, 3]}), source=MARKUP
    )
    invoke_command(tmp_path, "report", "trial", "--out", "r.html")
    page = ParsedReport(tmp_path / "r.html")
    assert "script" not in page.tags
    assert f"Sample {MARKUP} is the best" in page.text
    assert "hard (<b>$x^$)" in page.images["The front"][0]
    assert "simulated</b>" not in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_five_goals_are_plotted_with_one_unmeasured(tmp_path):
    goals = {"a": '"max"', "b": '"min"', "c": "0.5", "d": '"max"', "e": '"min"'}
    campaign = open_campaign(
        tmp_path, SPACE + "".join(f"[properties.goal_{n}]\ngoal = {g}\n" for n, g in goals.items())
    )
    rng = np.random.default_rng(0)
    campaign.ingest(pd.DataFrame({"Ni": [1, 2, 3, 4]} | {f"goal_{name}": rng.random(4) for name in "abcd"}))
    invoke_command(tmp_path, "report", "trial")
    page = ParsedReport(tmp_path / "trial-report.html")
    assert "has a value for every goal" in page.text
    assert all(f"goal_{name}" in page.images["The front"][0] for name in goals)


def test_only_generated_report_is_overwritten_by_default(tmp_path):
    open_campaign(tmp_path, SPACE + '[properties.hard]\ngoal = "max"\n')
    invoke_command(tmp_path, "report", "trial")
    invoke_command(tmp_path, "report", "trial")
    invoke_command(tmp_path, "report", "trial", "--out", "trial-report.html", status=1)
    (tmp_path / "trial-report.html").write_text("my own page")
    assert "--overwrite" in invoke_command(tmp_path, "report", "trial", status=1).stderr
    assert (tmp_path / "trial-report.html").read_text() == "my own page"


def test_ranking_of_noise_has_warning(tmp_path):
    campaign = open_campaign(tmp_path, SPACE + '[properties.hard]\ngoal = "max"\nmodel = "ridge"\n')
    campaign.ingest(pd.DataFrame({"Ni": np.arange(10), "hard": [1, 9] * 5}))
    invoke_command(tmp_path, "report", "trial")
    assert "its ranking is unreliable" in ParsedReport(tmp_path / "trial-report.html").text


def test_lab_responses_are_one_source_and_long_formula_wraps(tmp_path):
    elements = "".join(f"{symbol} = [1.11, 3]\n" for symbol in ("Al", "Co", "Cr", "Fe", "Mn", "Si", "Zn"))
    campaign = open_campaign(tmp_path, SPACE + elements + '[properties.hard]\ngoal = "max"\n')
    campaign.run(lambda recipes: recipes.assign(hard=recipes["Ni"]), rounds=1, count=3)
    invoke_command(tmp_path, "report", "trial")
    page = ParsedReport(tmp_path / "trial-report.html")
    assert "the lab of an unattended run33" in page.text
    assert "wbr" in page.tags and campaign.front()["formula"].item() in page.text.rpartition("The data")[2]
    assert page.text.count("Ranking the inputs of") == 1


def test_distant_ineligible_samples_do_not_rescale_front(tmp_path):
    campaign = open_campaign(tmp_path, SPACE + '[properties.a]\ngoal = "max"\n[properties.b]\ngoal = "max"\n')
    campaign.ingest(pd.DataFrame({"Ni": [1, 2, 40], "a": [10, 20, 5000], "b": [2, 1, 1.5]}))
    (panel,) = plot_front(campaign.snapshot(), campaign.front(), campaign.pending()).axes
    low, high = panel.get_xlim()
    assert 0 < low < 10 and 20 < high < 30


def test_headline_has_intervals_repeats_window_and_yield(tmp_path):
    table = generate_grid()
    repeats = pd.concat([table[table["sample"] == "Ni5.5-450"]] * 2).assign(
        sample=["r1", "r2"], output=[154, 156]
    )
    campaign = create_campaign(
        tmp_path, pd.concat([table, repeats]), CAMPAIGN + TOLERANCES + "[costs]\nheat = 10\n"
    )
    write_report(campaign, tmp_path / "report.html")
    report = ParsedReport(tmp_path / "report.html")
    headline = collapse_whitespace(report.text.partition("Aims:")[0])
    for text in ("Cu-5.5Ni-0.5Si", "90% interval 15", "has 2 repeats", "yield under [tolerances] is >99%"):
        assert text in headline
    assert "ageing (°C)450400" in headline
    assert "Cost spent: 70, on 7 heats." in report.text
    assert "ensemble weights" in report.text and len(report.images["Production windows"]) == 1


def test_censored_values_are_plotted_as_bounds(tmp_path):
    campaign = open_campaign(tmp_path, SPACE + '[properties.a]\ngoal = "max"\n[properties.b]\ngoal = "max"\n')
    campaign.ingest(pd.DataFrame({"Ni": [1, 2, 3], "a": [10, ">30", ">30"], "b": [9, 1, 2]}))
    (panel,) = plot_front(campaign.snapshot(), campaign.front(), campaign.pending()).axes
    (arrows,) = [line for line in panel.lines if line.get_label() == "bound"]
    assert arrows.get_xydata().tolist() == [[30, 1], [30, 2]]
    assert "→ lower bound" in invoke_command(tmp_path, "front", "trial").stdout
    assert campaign.status().best["Ni"].tolist() == [3, 1]
