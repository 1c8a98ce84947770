"""Plain lines for the person who watches a playbook, shown while a task is still running."""

from collections.abc import Iterable

from ansible import constants
from ansible.utils.display import Display

# Any other callback may write JSON or XML to standard output, which a line of ours would spoil.
_CALLBACKS_FOR_PEOPLE = ("default", "minimal", "oneline", "debug", "yaml", "unixy", "awx_display")


def printable(text: str) -> str:
    """Text from the cluster must not move the cursor, or begin a line of its own."""
    return "".join(each if each.isprintable() else " " for each in text)


def say(lines: Iterable[str], colour: str | None = None) -> None:
    if text := "\n".join(map(printable, lines)):
        is_for_people = constants.DEFAULT_STDOUT_CALLBACK.rpartition(".")[2] in _CALLBACKS_FOR_PEOPLE
        Display().display(text, color=colour, stderr=not is_for_people)
