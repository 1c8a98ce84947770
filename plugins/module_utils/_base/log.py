"""The lines that ``-vvv`` shows, and those that show the progress of a wait.

Log names, verbs and outcomes only: never a body, a header or a user's value.
"""

import contextlib
import logging
from collections.abc import Callable, Iterator

VERBOSITY = 3
log = logging.getLogger("kubeloop")
progress = logging.getLogger("kubeloop.progress")
log.propagate = progress.propagate = False


class _LineHandler(logging.Handler):
    def __init__(self, write: Callable[[str], object]) -> None:
        super().__init__()
        self._write = write

    def emit(self, record: logging.LogRecord) -> None:
        self._write(" ".join(record.getMessage().split()))


@contextlib.contextmanager
def logging_to(write: Callable[[str], object], channel: logging.Logger = log) -> Iterator[None]:
    """Hand each line to ``write``, from whichever thread logs it."""
    handler, level = _LineHandler(write), channel.level
    channel.addHandler(handler)
    channel.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        channel.setLevel(level)
        channel.removeHandler(handler)
