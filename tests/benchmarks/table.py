"""What a run has found: each line as it comes, and at the end as tables for the manual."""

import collections
import contextlib
import time
import traceback

_VERDICTS = {True: "met", False: "MISSED", None: ""}


class Table:
    def __init__(self):
        self.missed = 0
        self._began, self._rows = time.monotonic(), collections.defaultdict(list)

    def row(self, text, holds=None):
        self.missed += holds is False
        print(f"{time.monotonic() - self._began:5.0f} s  {text}  {_VERDICTS[holds]}".rstrip(), flush=True)

    def add(self, cells, target="", holds=None):
        """Rows whose cells have the same names make one table."""
        self.row(", ".join([*(f"{name}: {value}" for name, value in cells.items()), target]).rstrip(", "), holds)
        self._rows[(*cells, "Target")].append([*cells.values(), f"{target}: {_VERDICTS[holds]}" if target else ""])

    @contextlib.contextmanager
    def going_on(self, what):
        """A failure counts as a miss, and loses no other figure."""
        try:
            yield
        except Exception:
            traceback.print_exc()
            self.row(f"{what} failed", holds=False)

    def markdown(self):
        lines = []
        for names, rows in self._rows.items():
            rule = "|---|" + "--:|" * (len(names) - 2) + "---|"
            lines += ["", _line(names), rule, *map(_line, rows)]
        return "\n".join(lines)


def _line(cells):
    return f"| {' | '.join(map(str, cells))} |"
