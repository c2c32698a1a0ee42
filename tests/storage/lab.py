"""A small campaign, with helpers that ingest tables and query the result."""

from tests.support import open_campaign

CAMPAIGN = """
[composition]
basis = "wt%"
balance = "Ti"
[composition.elements]
Al = [0, 6]
V = [0, 5]
[process.anneal]
unit = "°C"
range = [600, 950]
step = 10
[conditions.stress]
unit = "MPa"
design_at = 0
tolerance = 5
[properties.Ms]
unit = "°C"
goal = "max"
[properties.Af]
unit = "°C"
[properties.hysteresis]
unit = "°C"
formula = "Af - Ms"
goal = "min"
"""
HEADER = "sample,Al,V,anneal,Ms,Af"


class Lab:
    def __init__(self, directory, text=CAMPAIGN):
        self.directory, self.campaign = directory, open_campaign(directory, text)

    def write_file(self, *lines, name="results.csv"):
        path = self.directory / name
        path.parent.mkdir(exist_ok=True)
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")
        return path

    def ingest(self, *lines, name="results.csv", **options):
        return self.campaign.ingest(self.write_file(*lines, name=name), **options)

    def edit_campaign(self, old, new):
        path = self.directory / "campaigns" / "trial.toml"
        text = path.read_text(encoding="utf-8")
        assert old in text
        path.write_text(text.replace(old, new), encoding="utf-8")

    def query_rows(self, query):
        """Return a query's rows as tuples, with None for NULL."""
        table = self.campaign.sql(query)
        return list(map(tuple, table.astype(object).where(table.notna(), None).to_numpy().tolist()))

    def get_readings(self, name="Ms"):
        return self.query_rows(
            f"SELECT sample, value FROM measurements WHERE property = '{name}' ORDER BY ALL"
        )

    def get_values(self, name="Ms"):
        return sorted(value for _, value in self.get_readings(name))

    def get_states(self):
        """Return each sample's state, asserting that the shared view and the campaign's view agree."""
        states = self.query_rows("SELECT sample, state FROM samples WHERE campaign = 'trial' ORDER BY ALL")
        assert states == self.query_rows("SELECT sample, state FROM trial ORDER BY ALL")
        return dict(states)

    def propose_recipes(self, count=2):
        """Return the sample, Al, V and anneal cells of each row of a run sheet."""
        sheet = self.campaign.propose(count, seed=0)
        return [list(map(str, row)) for row in sheet[["sample", "Al", "V", "anneal"]].to_numpy().tolist()]
