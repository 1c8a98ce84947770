"""Finds every subject, and asks its controller how it stands."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from .._analytics import overview as analytics
from .._analytics.controller import AnalyticsRound
from .._cron import overview as cron
from .._cron.controller import CronAnything
from .._idling.controller import IdleNamespace
from .._idling.overview import namespaces, policies
from .._kube.names import CLAIM_LABEL
from .._kube.objects import CONFIG_MAP, Object, dig, labels_of, name_of, namespace_of
from .._loop.controller import Controller
from .._loop.kinds import ManagedKind
from .._loop.stores import RECORD_LABEL, ObjectStore, read_record
from .._overview.lookout import Lookout
from .._overview.standing import Sighting, StatusLine, StatusPart, SubjectStanding
from .._overview.verdicts import paused_by, unless_unreadable
from .._overview.writes import last_written_by_us
from .._parameters import overview as parameters
from .._parameters.controller import ParameterSync
from .._patching import overview as patching
from .._patching.controller import PatchApply
from .._searching import overview as searching
from .._searching.controller import ExperimentSearch
from .._workloads.kinds import WORKLOAD_KINDS
from .decide.subjects import with_ready_condition

_CLAIMED_KINDS = [kind for kind, row in WORKLOAD_KINDS.items() if row.rolls_out and not row.is_custom_resource]


class ControllerView(NamedTuple):
    part: StatusPart
    controller: type[Controller[Any, Any]]
    standing_of: Callable[[Sighting], SubjectStanding | None]
    more_lines: Callable[[Lookout, Sequence[Sighting]], Any] = lambda lookout, subjects: ()
    """For what is no subject, such as the namespaces of policies."""
    further_part: StatusPart | None = None
    """The part that those lines make up."""
    has_records: bool = True


VIEWS = (
    ControllerView(
        StatusPart.POLICIES, IdleNamespace, policies.standing_of, namespaces.namespace_lines, StatusPart.SLEEP, False
    ),
    ControllerView(StatusPart.SCHEDULES, CronAnything, cron.standing_of),
    ControllerView(StatusPart.ROLLOUTS, PatchApply, patching.standing_of),
    ControllerView(StatusPart.EXPERIMENTS, ExperimentSearch, searching.standing_of),
    ControllerView(StatusPart.PARAMETERS, ParameterSync, parameters.standing_of),
    ControllerView(
        StatusPart.ANALYTICS, AnalyticsRound, analytics.standing_of, analytics.advice_lines, StatusPart.ADVICE
    ),
)


def status_lines(lookout: Lookout) -> list[StatusLine]:
    return [line for lines in lookout.workers.map(lambda view: _lines_of(lookout, view), VIEWS) for line in lines]


def _lines_of(lookout: Lookout, view: ControllerView) -> list[StatusLine]:
    subjects = [*_objects(lookout, view), *(_records(lookout, view) if view.has_records else ())]
    lines = [line for seen in subjects if (line := _line_of(lookout, view, seen))]
    if view.further_part:  # what hides the subjects also hides what they lead to
        hidden = [spot for spot in lookout.blind_spots.copy() if spot.part == view.part]
        lookout.blind_spots.update([spot._replace(part=view.further_part) for spot in hidden])
    return [*lines, *view.more_lines(lookout, subjects)]


def _objects(lookout: Lookout, view: ControllerView) -> Iterator[Sighting]:
    for managed in view.controller.kinds:
        for obj in lookout.select(view.part, managed.kind):
            # An upstream object that we have never written is its own controller's.
            if managed.is_ours or last_written_by_us(obj):
                yield _sighting(lookout, managed, obj, namespace_of(obj), name_of(obj))


def _records(lookout: Lookout, view: ControllerView) -> Iterator[Sighting]:
    """A record that no longer says whose it is goes by its label and its own name, and then shows as damaged."""
    kinds = view.controller.kinds
    for record in lookout.select(view.part, CONFIG_MAP, having=RECORD_LABEL):
        kind, *place = dig(record, "data", "subject", default="").split("/")
        labelled = [each for each in kinds if each.kind.kind.lower() == labels_of(record)[RECORD_LABEL]]
        if managed := next((each for each in labelled if each.kind.qualified == kind), next(iter(labelled), None)):
            namespace, name = place if len(place) == 2 else (namespace_of(record), name_of(record))
            yield replace(_sighting(lookout, managed, record, namespace, name), is_record=True)


def _sighting(lookout: Lookout, managed: ManagedKind, holder: Object, namespace: str, name: str) -> Sighting:
    """Its status is read later, where a fault is its own alone."""
    return Sighting(
        managed=managed, namespace=namespace, name=name, holder=holder, status={}, is_record=False, now=lookout.now
    )


def _line_of(lookout: Lookout, view: ControllerView, seen: Sighting) -> StatusLine | None:
    def read() -> SubjectStanding | None:
        store = view.controller.status_stores.get(kind, ObjectStore)(kind, seen.namespace, seen.name)
        status = read_record(seen.holder)[1] if seen.is_record else store.status_in(seen.holder)
        whole = replace(seen, status=status)
        return (standing := view.standing_of(whole)) and with_ready_condition(standing, whole)

    kind = seen.managed.kind
    if (standing := unless_unreadable(read)) is None:
        return None
    homes = map(lookout.namespaces.get, (seen.namespace, namespace_of(seen.holder)))
    return StatusLine(
        part=view.part,
        holder=seen.holder,
        kind=kind.qualified,
        namespace=seen.namespace,
        name=seen.name,
        standing=paused_by(standing, (seen.holder, *homes), view.controller.module),
        is_record=seen.is_record,
    )


def claimed_workloads(lookout: Lookout, lines: Sequence[StatusLine]) -> list[Object]:
    """List the workloads that may have a claim. That of a record has no label, so it takes a whole list to find."""
    at_work = {name for line in lines if line.is_record for name in line.standing.claims_in if lookout.covers(name)}
    return [
        workload
        for kind in _CLAIMED_KINDS
        for workload in (
            *lookout.select(StatusPart.LOOP, kind, having=CLAIM_LABEL),
            *lookout.select(StatusPart.LOOP, kind, sorted(filter(None, at_work))),
        )
    ]
