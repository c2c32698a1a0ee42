"""The location of the public data, and the timing of a command."""

import os
import subprocess
import tempfile
import time
from pathlib import Path


def get_data_directory():
    """Return the directory of public data files, which may not exist."""
    default = Path(__file__).parents[3] / "shared" / "data"
    return Path(os.environ.get("DESIGNLOOP_TEST_DATA", default)).resolve()


def run_timed(arguments, cwd=None):
    """Run a command; return its wall time in seconds and its peak memory in MB."""
    with tempfile.TemporaryFile() as output:
        start_time = time.perf_counter()
        process = subprocess.Popen(list(map(str, arguments)), cwd=cwd, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start_time
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            output.seek(0)
            raise RuntimeError(f"{arguments} failed:\n{output.read().decode(errors='replace')[-2000:]}")
    return seconds, usage.ru_maxrss / 1024
