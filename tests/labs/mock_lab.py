"""A lab program for the tests. Marker files in the working directory inject faults.

It appends each sample to the log `started` before measuring it, and to `finished` afterwards.
"""

import csv
import sys
import time
from pathlib import Path


def append_to_log(log_name, sample):
    with Path(log_name).open("a", encoding="utf-8") as log:
        print(sample, file=log)


def has_marker(name):
    return Path(name).exists()


rows = list(csv.DictReader(sys.stdin))
writer = csv.DictWriter(sys.stdout, rows[0])
writer.writeheader()
for row in rows:
    append_to_log("started", row["sample"])
    started = Path("started").read_text(encoding="utf-8").split()
    number = list(dict.fromkeys(started)).index(row["sample"]) + 1
    is_first_attempt = started.count(row["sample"]) == 1
    if has_marker("broken") or has_marker(f"crash-{number}") or (has_marker("flaky") and is_first_attempt):
        sys.exit("The licence server is down.")
    deadline = time.monotonic() + 60
    while has_marker(f"block-{number}") and time.monotonic() < deadline:
        time.sleep(0.02)
    strength = "lots" if has_marker(f"invalid-{number}") else 500 + 60 * float(row["Al"])
    writer.writerow(row | {"strength": strength, "ductility": 30 - 3 * float(row["Al"]) + float(row["V"])})
    append_to_log("finished", row["sample"])
