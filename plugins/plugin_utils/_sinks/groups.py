"""Decides which groups of metrics a pass writes, and which it removes because no run will write them again."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from .gauges import Sample, samples_of
from .passes import FinishedPass
from .scopes import RunScope

# In seconds. The first is longer than the operator rests, and shorter than KubeloopLoopStopped waits.
_SUPERSEDED_AFTER = 20 * 60
_FORGOTTEN_AFTER = 7 * 24 * 3600


class Group(NamedTuple):
    """The labels that all series of one controller in one loop share."""

    cluster: str
    controller: str
    scope: str
    trigger: str

    @classmethod
    def among(cls, labels: Mapping[str, str]) -> Group | None:
        return cls(*(labels[name] for name in cls._fields)) if labels.keys() >= set(cls._fields) else None


@dataclass(frozen=True)
class GroupUpdate:
    group: Group
    samples: list[Sample]
    is_whole: bool
    """The samples take the place of all that the group holds, not only of the metrics of their names."""


def updates_of(finished: FinishedPass, cluster: str, trigger: str) -> list[GroupUpdate]:
    return [
        GroupUpdate(
            Group(cluster, run.controller, run.scope.label, trigger),
            list(samples_of(finished, run, is_timer=trigger == "timer")),
            is_whole=run.breakdown is None,
        )
        for run in finished.runs
    ]


def is_wanted(own: Group, last_passes: Mapping[Group, float]) -> bool:
    """A run for an event leaves the figures to a timer that has them too, so that nothing counts twice."""
    scope = RunScope.from_label(own.scope)
    return own.trigger == "timer" or not any(
        other.trigger == "timer" and RunScope.from_label(other.scope).covers(scope)
        for other in last_passes
        if (other.cluster, other.controller) == (own.cluster, own.controller)
    )


def retired(updates: list[GroupUpdate], last_passes: Mapping[Group, float], now: float) -> list[Group]:
    """Only a run that has succeeded removes anything, so the last sign of a loop never goes."""
    written = {update.group for update in updates}
    alive = [update.group for update in updates if update.is_whole]
    return [
        other
        for other, at in last_passes.items()
        if other not in written and any(_retires(own, other, now - at) for own in alive)
    ]


def _retires(own: Group, other: Group, silence: float) -> bool:
    if own.cluster != other.cluster or silence <= _SUPERSEDED_AFTER:
        return False
    if other.trigger == "event" or own.trigger == "event":
        return other.trigger == "event"
    took_over = RunScope.from_label(own.scope).takes_over(RunScope.from_label(other.scope))
    return silence > _FORGOTTEN_AFTER or (took_over and own.controller == other.controller)
