"""Plain lines for the person who watches a playbook, shown while a task is still running."""

import io
import sys
from collections.abc import Iterable

from ansible import constants
from ansible.utils.display import Display

# Any other callback may write JSON or XML to standard output, which a line of ours would spoil.
_CALLBACKS_FOR_PEOPLE = ("default", "minimal", "oneline", "debug", "yaml", "unixy", "awx_display")

# Ansible flushes a pipe only between tasks, so a long task would leave a pod's log empty. Its main process, which does
# the printing for the workers, loads this file before it starts one.
if isinstance(sys.stdout, io.TextIOWrapper):
    sys.stdout.reconfigure(line_buffering=True)


def printable(text: str) -> str:
    """Text from the cluster must not move the cursor, or begin a line of its own."""
    return "".join(each if each.isprintable() else " " for each in text)


def say(lines: Iterable[str], colour: str | None = None) -> None:
    if text := "\n".join(map(printable, lines)):
        is_for_people = constants.DEFAULT_STDOUT_CALLBACK.rpartition(".")[2] in _CALLBACKS_FOR_PEOPLE
        Display().display(text, color=colour, stderr=not is_for_people)
