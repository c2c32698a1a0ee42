"""The `sql` command and the views."""

import json
import os
import re
import subprocess
import sys

import duckdb
import numpy as np
import pytest

from designloop.storage.overview import SHARED_VIEWS
from tests.manual import execute_page, read_page
from tests.storage.lab import HEADER, Lab
from tests.support import build_command, invoke_command


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("lab"))
    lab.ingest(
        f"{HEADER},state", "007,2,1,700,10,50,", "007,,,,14,58,", "B,3,1,800,20,70,", "C,4,1,900,,,pending"
    )
    return lab


def query_rows(lab, *arguments, stdin=None):
    records = json.loads(
        invoke_command(lab.directory, "sql", *arguments, "--format", "json", stdin=stdin).stdout
    )
    return [tuple(row.values()) for row in records]


def test_query_from_argument_file_or_stdin(lab):
    query = "SELECT sample FROM trial WHERE Ms > $minimum OR sample = $name;"
    (lab.directory / "q.sql").write_text(query, encoding="utf-16")
    for arguments in ([query], ["q.sql"], ["--file", "q.sql"], ["-"], []):
        assert query_rows(lab, *arguments, "--param", "minimum=15", "--param", "name=007", stdin=query) == [
            ("007",),
            ("B",),
        ]
    assert lab.campaign.sql("SELECT Ms FROM trial WHERE Al = ?", [np.int64(3)])["Ms"].tolist() == [20]
    assert "--param minimum=VALUE" in invoke_command(lab.directory, "sql", "SELECT $minimum", status=1).output


def test_parameter_type_inference(lab):
    assignments = ["a=1.50", "b=1e3", "sample=101", "heat='7'"]
    options = [argument for pair in assignments for argument in ("--param", pair)]
    assert query_rows(lab, "SELECT 2 * $a, $b, $sample, $heat", *options) == [(3, 1000, "101", "7")]


def test_saved_queries_run_by_name(lab):
    assert query_rows(lab, "pending") == [("trial", "C", 0, "Ti-4Al-1V")]
    assert query_rows(lab, "pending", "--param", "campaign=other") == []
    assert query_rows(lab, "rounds") == [("trial", 0, 3, 2, 1, 0, 0)]
    assert query_rows(lab, "replicates")[1][4:7] == (2, 12, pytest.approx(8**0.5))
    assert query_rows(lab, "sources") == [("trial", "results.csv", 2, 6, "Af, Ms")]
    assert query_rows(lab, "elements")[0][:5] == ("trial", "Al", 2, 2, 3)
    assert [row[2] for row in query_rows(lab, "trace", "--param", "sample=B")] == [70, 20]
    (lab.directory / "store" / "queries").mkdir()
    (lab.directory / "store" / "queries" / "best.sql").write_text(
        "-- A user query\nSELECT max(Ms) FROM trial", "utf-16"
    )
    assert query_rows(lab, "best") == [(20,)]


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM history.readings",
        "SELECT 1; DROP VIEW samples",
        "COPY samples TO 'out.csv'",
        "EXPLAIN ANALYZE COPY samples TO 'out.csv'",
        "ATTACH 'out.csv' AS other",
        "FROM read_csv('results.csv')",
        "SET enable_external_access = true",
        "SELECT nothing FROM samples",
        "pendng",
        " ",
    ],
)
def test_rejected_query_changes_nothing(lab, query):
    store_bytes = lab.campaign.workspace.store.path.read_bytes()
    invoke_command(lab.directory, "sql", query, status=1)
    assert lab.campaign.workspace.store.path.read_bytes() == store_bytes
    assert not (lab.directory / "out.csv").exists()


@pytest.mark.parametrize(
    "query",
    [
        "DESCRIBE trial",
        "SUMMARIZE trial",
        "SHOW TABLES",
        "PIVOT measurements ON property USING avg(value) GROUP BY sample",
    ],
)
def test_other_read_only_statements_are_allowed(lab, query):
    assert len(lab.campaign.sql(query)) >= 2


def test_list_option_documents_every_view_and_column(lab):
    views = [row[0] for row in query_rows(lab, "--list") if row[-1] == "view"]
    assert sorted(views) == sorted([*SHARED_VIEWS, "trial"])
    for view in views:
        assert all(comment for *_, comment in query_rows(lab, "--list", view))


def test_manual_lists_every_view_and_its_examples_run(lab, tmp_path):
    page = read_page("docs/sql.md")
    for name, _, columns, kind in query_rows(lab, "--list"):
        if name in SHARED_VIEWS:
            assert re.search(rf"^\| `{name}` \|.*\| {columns} \|$", page, re.MULTILINE), (name, kind)
    invoke_command(tmp_path, "new", "ti_heater", "--example", "ti_heater")
    execute_page("docs/sql.md", tmp_path)
    invoke_command(tmp_path, "sql", page.partition("```sql")[2].partition("```")[0])


def test_views_work_in_a_plain_duckdb_client(lab):
    with duckdb.connect() as connection:
        connection.execute(f"ATTACH '{lab.campaign.workspace.store.path}' AS lab (READ_ONLY)")
        assert connection.execute("SELECT sample, hysteresis FROM lab.trial WHERE on_front").fetchall() == [
            ("007", 42),
            ("B", 50),
        ]
        assert connection.execute(
            "SELECT count(*) FROM lab.measurements JOIN lab.samples USING (sample)"
        ).fetchall() == [(6,)]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_prompt_holds_no_lock_between_statements(tmp_path):
    lab = Lab(tmp_path)
    controller_fd, terminal_fd = os.openpty()
    with subprocess.Popen(
        build_command("sql", "--format", "csv"), cwd=tmp_path, stdin=terminal_fd, stdout=subprocess.PIPE
    ) as process:

        def query_count(text):
            os.write(controller_fd, text)
            while not process.stdout.readline().endswith(b"n\n"):
                assert process.poll() is None
            return int(process.stdout.readline())

        try:
            assert query_count(b"SELECT unknown_column;\nSELECT count(*) AS n\nFROM trial;\n") == 0
            lab.ingest(HEADER, "A,2,1,700,10,50")
            assert query_count(b"SELECT count(*) AS n FROM trial;\n") == 1
        finally:
            os.write(controller_fd, b".quit\n")
        assert process.wait() == 0
