"""Every user case as a whole command, beside an ordinary `propose` (a batch of 4 from 40 samples)."""

import sys
import tempfile

from tests.benchmarks.common import run_timed
from tests.support import build_command
from tests.user_cases import CASES, prepare_baseline_case

REJECTED_CASES = ("prepare_infeasible_constraints", "prepare_decimal_point_error")
EXPECT_ERROR = [sys.executable, "-c", "import subprocess, sys; exit(subprocess.call(sys.argv[1:]) != 1)"]


def time_case(prepare_case):
    with tempfile.TemporaryDirectory() as directory:
        wrapper = EXPECT_ERROR if prepare_case.__name__ in REJECTED_CASES else []
        return run_timed([*wrapper, *build_command(*prepare_case(directory))], directory)


def main():
    baseline_seconds = sorted(time_case(prepare_baseline_case)[0] for _ in range(3))[1]
    print(f"An ordinary propose takes {baseline_seconds:.2f} s.")
    for name, prepare_case in CASES.items():
        seconds, megabytes = time_case(prepare_case)
        print(f"{name:40} {seconds:6.2f} s {seconds / baseline_seconds:5.1f} times {megabytes:6.0f} MB")


if __name__ == "__main__":
    main()
