"""One interface to a lab, which is an external program, a Python function or a simulator."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from designloop.errors import LabError, suggest_name
from designloop.labs import resistor, supervisor, titanium
from designloop.labs.simulation import SIMULATED_LABEL
from designloop.spec import Spec

type LabFunction = Callable[[pd.DataFrame], pd.DataFrame]

DEMO_LAB_NAME = "sim:ti_heater"
SIMULATORS = {
    DEMO_LAB_NAME: titanium.create_lab_function,
    "sim:precision_resistor": resistor.create_lab_function,
}
SHELL_OPERATORS = frozenset({"|", "||", "&", "&&", ";", "<", ">", ">>"})
MAX_TIMEOUT_SECONDS = 1_000_000


@dataclass(frozen=True)
class Lab:
    """A source of results for recipes.

    Attributes:
        label: the source name of the lab's readings.
        send_request: maps recipes, and the path at which a program's response is saved, to CSV bytes.
    """

    label: str
    send_request: Callable[[pd.DataFrame, Path], bytes]

    @property
    def simulated(self) -> bool:
        return self.label == SIMULATED_LABEL

    def request_results(self, recipes: pd.DataFrame, response_path: Path, retries: int) -> bytes | LabError:
        """Return the response, or the last error: raising it would cancel the other samples' tasks."""
        retrying = Retrying(
            retry=retry_if_exception_type(LabError),
            stop=stop_after_attempt(retries + 1),
            wait=wait_exponential(multiplier=0.25, max=60),
            reraise=True,
        )
        try:
            return retrying(self.send_request, recipes, response_path)
        except LabError as error:
            return error


def open_lab(
    spec: Spec, lab: str | Sequence[str] | LabFunction, seed: int, timeout: float | None, remote: bool
) -> Lab:
    """Validate `lab`: a function, a key of `SIMULATORS` or a command.

    `timeout` is in seconds. A `remote` command need exist only on the cluster's workers.
    """
    if timeout is not None and not 0 < timeout < MAX_TIMEOUT_SECONDS:
        raise LabError(f"timeout is {timeout:g}; expected seconds above 0 and below {MAX_TIMEOUT_SECONDS:,}.")
    if callable(lab):
        if timeout is not None:
            raise LabError("timeout applies only to a program. Omit it, and let the function raise an error.")
        return Lab("lab", partial(_call_function, lab))
    if isinstance(lab, str) and lab.startswith("sim:"):
        if lab not in SIMULATORS:
            raise LabError(f'There is no simulated lab "{lab}". {suggest_name(lab, SIMULATORS)}')
        return Lab(SIMULATED_LABEL, partial(_call_function, SIMULATORS[lab](spec, seed)))
    command = _split_command(lab) if isinstance(lab, str) else [str(argument) for argument in lab]
    if not command or not (remote or shutil.which(command[0])):
        raise LabError(
            f'There is no program "{command[0] if command else ""}" that is executable. '
            'Give a script with its interpreter, as in --lab "python lab.py".'
        )
    return Lab("lab", partial(_call_program, command, Path.cwd(), timeout))


def _split_command(command: str) -> list[str]:
    try:
        # On Windows a backslash is a path separator, not an escape.
        arguments = shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command)
    except ValueError:
        raise LabError(f"The lab command has an unclosed quote: {command}") from None
    if operators := SHELL_OPERATORS.intersection(arguments):
        raise LabError(
            f'The lab command runs without a shell, so it cannot use "{min(operators)}". Put it in a script.'
        )
    return arguments


def _call_program(
    command: list[str], directory: Path, timeout: float | None, recipes: pd.DataFrame, response_path: Path
) -> bytes:
    interpreter = [sys.executable, "-P", "-X", "utf8", "-m", supervisor.__name__]
    with subprocess.Popen(
        [*interpreter, str(response_path), str(timeout or 0), *command],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        cwd=directory if directory.is_dir() else None,
        start_new_session=True,
    ) as process:
        try:
            response, stderr = process.communicate(_encode_csv(recipes))
        except BaseException:
            supervisor.stop_supervisor(process)
            raise
    if process.returncode:
        raise LabError(stderr.decode(errors="replace").strip() or "The lab program was killed.")
    return response


def _call_function(function: LabFunction, recipes: pd.DataFrame, response_path: Path) -> bytes:
    try:
        return _encode_csv(pd.DataFrame(function(recipes.copy())))
    except Exception as error:
        raise LabError(f"The lab function raised {type(error).__name__}: {error}") from error


def _encode_csv(table: pd.DataFrame) -> bytes:
    return str(table.to_csv(index="sample" in table.index.names, lineterminator="\n")).encode()
