"""Run every benchmark, or those named: python -m tests.benchmarks [NAME...]"""

import subprocess
import sys

NAMES = (
    "speed",
    "ingest",
    "user_cases",
    "accuracy",
    "shape_memory",
    "experiments",
    "related",
    "costs",
    "yields",
    "ablations",
    "calibrate_lab",
)

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"There is no benchmark {', '.join(unknown)}. Choose from: {', '.join(NAMES)}.")
failure_count = 0
for name in sys.argv[1:] or NAMES:
    print(f"\n== {name}", flush=True)
    failure_count += subprocess.run([sys.executable, "-m", f"tests.benchmarks.{name}"]).returncode != 0
sys.exit(failure_count > 0)
