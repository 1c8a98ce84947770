"""How a set of parameters stands between passes. It names parameters, and never gives their values."""

from dataclasses import asdict

from .._base.errors import listing
from .._overview.standing import Health, Sighting, SubjectStanding, time_shown
from .polardbx import spec as polardbx
from .polardbx.state import read_work
from .report import taken_back
from .state import PARAMETER_STATE, ParameterState, PendingPod

_TO_RESTART = "Replace the pods in this order, unless the role's restart will."


def standing_of(seen: Sighting) -> SubjectStanding:
    state = _of_polardbx(seen) if seen.managed == polardbx.PARAMETER else PARAMETER_STATE.read(seen.status)
    state = state or ParameterState()
    details = {
        "phase": state.phase,
        "modified_at": time_shown(state.modified_at),
        "pending_restart": [asdict(each) for each in state.pending_restart],
    }
    claims_in = frozenset([seen.namespace] if state.restart else ())
    return SubjectStanding(*_verdict(state), details=details, claims_in=claims_in)


def _of_polardbx(seen: Sighting) -> ParameterState:
    work, phase = read_work(seen.own_object, seen.status), seen.status.get("phase")
    owed = [PendingPod(role=it.role, pod=name, parameters=it.parameters) for name, it in sorted(work.restarts.items())]
    return ParameterState(phase="Restarting" if owed else phase and str(phase), pending_restart=owed)


def _verdict(state: ParameterState) -> tuple[Health, str, str, str]:
    names = listing(sorted({name for each in state.pending_restart for name in each.parameters}))
    pods = listing(list(dict.fromkeys(each.pod for each in state.pending_restart)))
    if state.stopped:
        return Health.FAILED, state.stopped.reason, taken_back(state.stopped, "values").message, ""
    if state.phase == "Failed":
        return Health.FAILED, "Failed", "Its last pass failed.", "Run it again: the task says why."
    if state.phase == "Restarting":
        return Health.WAITING, "Restarting", f"Still to restart: {pods}." if pods else "Pods are restarting.", ""
    if pods:
        return Health.WAITING, "PendingRestart", f"{pods} must restart for {names}.", _TO_RESTART
    if state.phase == "Finished":
        return Health.WELL, "InSync", "At its last pass, every server had its values.", ""
    return Health.WAITING, "Pending", "Its values are not yet in force.", ""
