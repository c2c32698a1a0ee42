import subprocess
import sys
from types import SimpleNamespace
from unittest.mock import Mock

from designloop.labs import supervisor


def test_program_is_started_by_its_resolved_path(monkeypatch):
    # Stands in for Windows, where only `which` appends an extension from PATHEXT.
    monkeypatch.setattr(supervisor.shutil, "which", {"measure": sys.executable}.get)
    assert supervisor.run_program(["measure", "-S", "-c", "print(input())"], b"42", None).strip() == b"42"


def test_stopping_on_windows_kills_the_process_tree(monkeypatch):
    process, run = Mock(pid=1234, **{"poll.return_value": None}), Mock()
    monkeypatch.setattr(supervisor, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(subprocess, "run", run)
    supervisor.stop_supervisor(process)
    assert run.call_args.args == (["taskkill", "/F", "/T", "/PID", "1234"],)
    process.terminate.assert_not_called()


def test_response_is_returned_when_the_workspace_is_not_accessible(tmp_path):
    command = [sys.executable, "-m", supervisor.__name__, tmp_path / "absent" / "response.csv", "0"]
    result = subprocess.run(
        [*command, sys.executable, "-c", "print(input())"], input=b"42", capture_output=True
    )
    assert (result.returncode, result.stdout.strip()) == (0, b"42")
    assert not (tmp_path / "absent").exists()
