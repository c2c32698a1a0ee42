"""Run a lab program once, from a separate process that survives a killed `designloop run`.

The response is saved before it is returned. A resumed run blocks on the response file's lock, and so reuses
a measurement in progress instead of repeating it.

Usage: python -m designloop.labs.supervisor RESPONSE_PATH TIMEOUT_SECONDS PROGRAM [ARGUMENT...]
"""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import nullcontext, suppress
from pathlib import Path

from filelock import FileLock

from designloop.errors import StoreError
from designloop.files import write_atomically


def supervise_program(response_path: Path, timeout: float | None, command: list[str]) -> None:
    """Pass stdin to `command`, and its response to stdout. On failure, exit with the reason on stderr."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("The lab program was interrupted."))
    request = sys.stdin.buffer.read()
    # A cluster's workers may have no access to the workspace.
    has_workspace = response_path.parent.is_dir()
    with FileLock(response_path.with_suffix(".lock")) if has_workspace else nullcontext():
        is_saved = response_path.exists()
        response = response_path.read_bytes() if is_saved else run_program(command, request, timeout)
        # The caller also saves the response, and reports a write error.
        with suppress(StoreError), write_atomically(response_path) as temporary_path:
            temporary_path.write_bytes(response)
    sys.stdout.buffer.write(response)


def run_program(command: list[str], request: bytes, timeout: float | None) -> bytes:
    # On Windows, `which` resolves "measure" to "measure.bat" and Popen does not.
    arguments, pipe = [shutil.which(command[0]) or command[0], *command[1:]], subprocess.PIPE
    try:
        process = subprocess.Popen(arguments, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True)
    except OSError as error:
        sys.exit(f"The lab program could not be started: {error.strerror}.")
    try:
        response, stderr = process.communicate(request, timeout)
    except BaseException as error:
        _kill_process_tree(process)
        if isinstance(error, subprocess.TimeoutExpired):
            sys.exit(f"The lab program timed out after {timeout:g} s.")
        raise
    if process.returncode or not response.strip():
        outcome = f"exited with status {process.returncode}" if process.returncode else "printed nothing"
        stderr_tail = stderr.decode(errors="replace")[-2000:].splitlines()[-5:]
        sys.exit("\n".join([f"The lab program {outcome}.", *stderr_tail]))
    return response


def stop_supervisor(process: subprocess.Popen[bytes]) -> None:
    """Stop a supervisor process and its lab program."""
    if sys.platform != "win32":
        process.terminate()
    elif process.poll() is None:
        # On Windows, terminate() runs no SIGTERM handler and would orphan the lab program.
        _kill_process_tree(process)


def _kill_process_tree(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
    else:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


if __name__ == "__main__":
    supervise_program(Path(sys.argv[1]), float(sys.argv[2]) or None, sys.argv[3:])
