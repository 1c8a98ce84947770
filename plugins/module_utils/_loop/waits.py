"""Shows that a long wait is alive: a line when something moves, and otherwise now and then."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from .._base.times import format_duration
from .subjects import SubjectReport

_LEAST_SECONDS_APART = 5
_MOST_SECONDS_APART = 30


@dataclass
class WaitTeller:
    """Decides, after each round of one wait, whether there is a line to show."""

    _told_at: float = 0
    _told: dict[str, str] = field(default_factory=dict)

    def line(self, pending: Sequence[SubjectReport], waited: float) -> str | None:
        """``waited`` is in seconds. Of many subjects, the line is about one that has moved, and counts the rest."""
        silence = waited - self._told_at
        if silence < _LEAST_SECONDS_APART:
            return None
        states = {each.subject.title: each.outcome.message for each in pending}
        if states == self._told and silence < _MOST_SECONDS_APART:
            return None
        about = next((title for title in states if states[title] != self._told.get(title)), next(iter(states)))
        self._told_at, self._told = waited, states
        others = f", with {len(states) - 1} more" if len(states) > 1 else ""
        return f"({format_duration(timedelta(seconds=int(waited)))}{others}) {about}: {states[about]}"
