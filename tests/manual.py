"""Executing the code blocks of the manual."""

import io
import re
import shlex
from contextlib import chdir, redirect_stdout
from itertools import takewhile
from pathlib import Path

from tests.support import invoke_command, open_campaign

ROOT = Path(__file__).parents[1]
CODE_BLOCK = re.compile(r"^```(\w*) ?(\S*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def read_page(page):
    return (ROOT / page).read_text(encoding="utf-8")


def parse_commands(block):
    """Yield the arguments of each designloop command, up to any pipe or redirection."""
    for line in re.findall(r"^(?:\$ )?designloop (.*)", block.replace("\\\n", " "), re.MULTILINE):
        lexer = shlex.shlex(line, posix=True, punctuation_chars="|<>")
        lexer.whitespace_split = True
        yield list(takewhile(lambda token: token not in ("|", "<", ">"), lexer))


def execute_page(page, workspace, extra_options=None, namespace=None, variables=None):
    """Save each block that names a file, and run the shell, SQL and Python blocks, in order.

    Each line of an `output` block must occur in the output of the preceding block, ignoring spacing.
    `extra_options` maps a command to options that shorten its run time. The Python blocks share `namespace`.
    `variables` maps a shell variable, such as "$BEST", to a function that returns its value.

    Returns:
        The concatenated output of each command, and of "python", by name.
    """
    namespace = {} if namespace is None else namespace
    outputs, block_output = {}, ""
    for language, file_name, text in CODE_BLOCK.findall(read_page(page)):
        results = []
        if file_name:
            (workspace / file_name).write_text(text, encoding="utf-8")
        elif language == "output":
            for line in text.splitlines():
                assert line.split() in [actual.split() for actual in block_output.splitlines()], block_output
        elif language == "python":
            with chdir(workspace), redirect_stdout(io.StringIO()) as stdout:
                exec(text, namespace)
            results.append(("python", stdout.getvalue()))
        elif language == "sql":
            results.append(("sql", invoke_command(workspace, "sql", text).output))
        elif language == "toml":
            assert len(open_campaign(workspace, text).propose(2)) == 2
        elif language == "sh":
            for name, *arguments in parse_commands(text):
                arguments = [variables[each]() if each in (variables or {}) else each for each in arguments]
                options = (extra_options or {}).get(name, ())
                results.append((name, invoke_command(workspace, name, *arguments, *options).output))
        block_output = "".join(output for _, output in results)
        for name, output in results:
            outputs[name] = outputs.get(name, "") + output
    return outputs
