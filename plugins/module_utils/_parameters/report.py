"""What a subject's status and the task's result say."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from .._base.errors import listing
from .._kube.names import PAUSE_ANNOTATION
from .._kube.objects import Object, title_of
from .._loop.attempt import Attempt
from .._loop.outcomes import Outcome, failed, skipped
from .._loop.subjects import SubjectReport
from .._workloads.lookups import Managers
from .polardbx import spec as polardbx
from .polardbx.state import read_work
from .state import PARAMETER_STATE, ParameterState, PendingPod, StoppedChange

_PHASES = {"done": "Finished", "failed": "Failed"}


@dataclass
class ParameterMemo:
    """What one task keeps about a subject from round to round."""

    pending_restart: list[PendingPod] = field(default_factory=list)
    """For the result, however the subject ends."""
    has_tried: bool = False
    """This task has tried the change itself, so ``retry_stopped`` is used up."""


def paused(attempt: Attempt[Any], objects: Iterable[Object]) -> Outcome | None:
    obj = next(filter(attempt.is_paused, objects), None)
    return skipped("Paused", f"{title_of(obj)} is paused by the annotation {PAUSE_ANNOTATION}.") if obj else None


def unfinished(attempt: Attempt[Any]) -> str:
    """Name the pods that have yet to start with a file that has been written."""
    if attempt.subject.kind == polardbx.PARAMETER.kind:
        work = read_work(attempt.subject.manifest if attempt.subject.has_own_status else None, attempt.status)
        owed = sorted({*work.updates, *work.restarts})
        return f"Its change has not reached {listing(owed)}, so the values may be mixed." if owed else ""
    state = PARAMETER_STATE.read(attempt.status) or ParameterState()
    pods = list(
        dict.fromkeys((*(state.restart.pods if state.restart else ()), *(e.pod for e in state.pending_restart)))
    )
    return f"Its change is not proved on {listing(pods)}, so the pods may have mixed values." if pods else ""


def settled(state: ParameterState, outcome: Outcome, change: Callable[[], str]) -> ParameterState:
    """Return the state with its phase. ``change`` gives the digest of the parameters, which may take a request."""
    if outcome.reason == "Idled" and state.phase == "Finished" and state.change in ("", change()):
        return state  # sleep takes nothing from servers that had these very values
    if outcome.state == "done" and state.phase != "Finished":
        state = replace(state, change=change())  # also where nothing was written, so that an edit in a sleep shows
    return replace(state, phase=_phase_of(state, outcome))


def _phase_of(state: ParameterState, outcome: Outcome) -> str:
    pending = "PendingRestart" if state.pending_restart and not state.reloading_since else "Modifying"
    return "Restarting" if state.restart else _PHASES.get(outcome.state, pending)


def taken_back(stop: StoppedChange, what: str = "file") -> Outcome:
    remedy = "Correct the parameters, or run once with retry_stopped."
    return failed(stop.reason, f"{stop.message} The change was stopped and the previous {what} put back. {remedy}")


def with_managers(attempt: Attempt[Any], outcome: Outcome, objects: Iterable[Object]) -> Outcome:
    managers = Managers(attempt.kube)
    found = {each for obj in objects for each in managers.of(obj)}
    return replace(outcome, extra={"managed_by": sorted(found)} if found else {}, omits_writes=True)


def pending_restarts(reports: Sequence[SubjectReport]) -> list[Object]:
    subjects = sorted((report.subject for report in reports), key=lambda each: (each.namespace, each.name))
    return [
        {"namespace": subject.namespace, "name": subject.name} | asdict(pod)
        for subject in subjects
        for pod in subject.memo(ParameterMemo).pending_restart
    ]
