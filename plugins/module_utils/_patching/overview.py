"""How a rollout stands between passes. The spec is not read, since a patch may hold Secret data."""

from .._experiments.spec import RETRY_ADVICE
from .._kube.conditions import find_condition, is_true
from .._overview.standing import Health, Sighting, SubjectStanding
from . import upstream
from .decide.outcomes import cause, counts, sentence, tally
from .state import RolloutStage, RolloutState, read_rollout
from .targets import UNPROVED, TargetPhase


def standing_of(seen: Sighting) -> SubjectStanding:
    state = read_rollout(seen.status)
    ignored = None if seen.is_record else upstream.ignored(seen.status, seen.holder)
    verdict = _verdict(state)
    if ignored:
        verdict = Health.WELL, ignored.reason, ignored.message, ""
    elif is_true(seen.status, upstream.FAILED) and verdict[0] != Health.FAILED:
        said = find_condition(seen.status, upstream.FAILED) or {}
        verdict = Health.FAILED, str(said.get("reason")), str(said.get("message")), ""
    elif (proof := find_condition(seen.status, upstream.READY)) and proof.get("reason") == UNPROVED:
        verdict = Health.UNKNOWN, UNPROVED, str(proof.get("message")), "Check those workloads yourself."
    was_skipped = state.stage == RolloutStage.APPLIED and not find_condition(seen.status, "Ready")
    return SubjectStanding(
        *verdict,
        details={"stage": state.stage.value, "wave": state.wave, "waves": state.last_wave, "targets": counts(state)},
        is_left_alone=bool(ignored) or (was_skipped and not seen.is_record),
        claims_in=frozenset(ref.namespace for ref in (*state.having(TargetPhase.WAITING), *state.leftovers)),
    )


def _verdict(state: RolloutState) -> tuple[Health, str, str, str]:
    """Only a rollout that is under way, or has failed, still lists all its targets."""
    stage = state.stage
    if stage == RolloutStage.FAILED or (stage == RolloutStage.APPLYING and state.reason):
        return Health.FAILED, state.reason, f"{sentence(state.message)} {tally(state)}", RETRY_ADVICE
    if stage == RolloutStage.APPLYING or state.leftovers:
        return Health.WAITING, "Waiting", tally(state) if state.entries else "An earlier change is not yet proved.", ""
    if stage == RolloutStage.REVERTING:
        return Health.WAITING, "Reverting", tally(state), ""
    if stage == RolloutStage.DEFERRED:
        return Health.WAITING, "Idled", "It goes on when its targets wake.", ""
    if stage == RolloutStage.REVERTED:
        return Health.WELL, "Reverted", "Its change is taken back.", ""
    if state.failures:
        return Health.WELL, "PartlyApplied", f"Within max_failures: {cause(state)[1]}", ""
    if stage == RolloutStage.APPLIED:
        return Health.WELL, "Patched", "At its last pass, nothing was left to patch.", ""
    return Health.WELL, "Unchanged", "It has patched nothing.", ""
