"""How a rollout stands between passes. The spec is not read, since a patch may hold Secret data."""

from collections.abc import Iterator
from datetime import UTC, datetime

from .._experiments.spec import RETRY_ADVICE
from .._kube.conditions import find_condition, is_true
from .._overview.standing import DueWork, Health, Sighting, SubjectStanding
from . import upstream
from .decide.outcomes import cause, counts, sentence, tally
from .state import RolloutStage, RolloutState, read_rollout
from .targets import ROLLOUT_PAUSED, SOAKING, UNPROVED, TargetPhase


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
        due=[*_deadlines(state)] if verdict[0] == Health.WAITING and state.stage == RolloutStage.APPLYING else (),
        details={"stage": state.stage.value, "wave": state.wave, "waves": state.last_wave, "targets": counts(state)},
        is_left_alone=bool(ignored) or (was_skipped and not seen.is_record),
        claims_in=frozenset(ref.namespace for ref in (*state.having(TargetPhase.WAITING), *state.leftovers)),
    )


def _deadlines(state: RolloutState) -> Iterator[DueWork]:
    """A target has none while it sleeps, soaks, or rests at a planned step."""
    for ref in state.having(TargetPhase.WAITING):
        entry, proof = state.entries[ref], state.proofs.get(ref)
        if proof and proof.checks and entry.since and entry.reason not in (SOAKING, ROLLOUT_PAUSED):
            at = entry.since + max(max(check.timeout, check.delay) for check in proof.checks)
            action = f"{'roll back' if proof.rolls_back else 'give up on'} {ref.title}, unless it is ready"
            yield DueWork(datetime.fromtimestamp(int(at), UTC), action)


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
