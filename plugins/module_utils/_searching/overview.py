"""How a search stands between passes."""

from datetime import timedelta

from .._base.times import format_time
from .._kube.conditions import find_condition, is_true
from .._kube.objects import dig
from .._overview.standing import Health, Sighting, SubjectStanding
from .report import TO_RETRY, pairs, phase_of
from .state import SEARCH_STATE, SearchState
from .upstream import FAILED_CONDITION

_LONGEST_TRIAL = timedelta(days=1)


def standing_of(seen: Sighting) -> SubjectStanding | None:
    """An Experiment without metrics only holds the patches of Trials, and is no subject."""
    stored = SEARCH_STATE.read(seen.status)
    if not (stored or seen.is_record or dig(seen.holder, "spec", "metrics")):
        return None
    state, spec = stored or SearchState(), seen.read_spec()
    details = {
        "phase": phase_of(state),
        "trials": len(state.searched),
        "budget": spec.budget if spec else state.conclusion and state.conclusion.budget,
        "winner": state.winner and state.winner.assignments,
        "applied": bool(state.applied),
    }
    return SubjectStanding(*_verdict(seen, state), details=details)


def _verdict(seen: Sighting, state: SearchState) -> tuple[Health, str, str, str]:
    phase, trial = phase_of(state), state.current
    if dig(seen.own_object, "spec", "replicas") == 0:
        return Health.PAUSED, "Paused", "Paused by replicas: 0.", "Set replicas to 1."
    if state.stop:
        return Health.FAILED, state.stop.reason, state.stop.message, TO_RETRY
    if phase == "Failed":
        return Health.FAILED, "NoWinner", "No Trial ran and kept every bound.", "Widen those, or raise the budget."
    if is_true(seen.status, FAILED_CONDITION):
        said = find_condition(seen.status, FAILED_CONDITION) or {}
        return Health.FAILED, str(said.get("reason")), str(said.get("message")), ""
    if phase == "Completed" and state.winner and state.conclusion:
        verdict = dig(state.conclusion.verdict, "message", default="")
        return Health.WELL, "Completed", f"Winner: {pairs(state.winner.assignments)}. {verdict}", ""
    if trial is None:
        return Health.WAITING, "Pending", "No Trial is under way.", ""
    message = f"The Trial begun at {format_time(trial.started_at)} has {pairs(trial.assignments)}."
    if seen.now - trial.started_at > _LONGEST_TRIAL:
        return Health.UNKNOWN, trial.stage.value, message, "If its run was stopped, run it again: the Trial is applied."
    return Health.WAITING, trial.stage.value, message, ""
