"""A small file that overlapping runs on one machine read and replace in turn."""

import contextlib
import fcntl
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from ...module_utils._base.errors import Problem
from .web import Deadline

_LOOK_AGAIN_SECONDS = 0.01


@contextlib.contextmanager
def folder_locked(path: Path, deadline: Deadline) -> Iterator[None]:
    """The lock is on the folder, because the file is replaced. Keep it briefly: every cluster of a play needs it."""
    try:
        with contextlib.suppress(FileExistsError):  # if it is a file, the next line says so better
            path.parent.mkdir(parents=True)
        folder = os.open(path.parent, os.O_RDONLY | os.O_DIRECTORY)
        try:
            while not _took_lock(folder):
                if time.monotonic() > deadline.at:
                    raise Problem(f"another run holds the lock on {path.parent}.")
                time.sleep(_LOOK_AGAIN_SECONDS)
            yield
        finally:
            os.close(folder)
    except OSError as error:
        raise Problem(f"cannot write {path}: {error.strerror}. Check the path and its rights.") from None


def _took_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def text_in(path: Path) -> str:
    return path.read_bytes().decode(errors="replace") if path.exists() else ""


def replace_file(path: Path, text: str, mode: int) -> None:
    """A reader sees the old text or the new. The draft's name does not end in .prom, so no exporter reads it."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.", suffix=".tmp")
    try:
        with open(descriptor, "wb") as stream:
            os.fchmod(descriptor, mode)
            stream.write(text.encode(errors="replace"))
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
