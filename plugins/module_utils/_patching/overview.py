"""How a rollout stands between passes. The spec is not read, since a patch may hold Secret data."""

from .._experiments.spec import RETRY_ADVICE
from .._kube.conditions import find_condition, is_true
from .._overview.standing import Health, Sighting, Standing
from . import upstream
from .decide.outcomes import cause, counts, sentence, tally, without_proof
from .state import RolloutStage, RolloutState, read_rollout
from .targets import UNPROVED, TargetPhase


def standing_of(seen: Sighting) -> Standing:
    state = read_rollout(seen.status)
    ignored = None if seen.is_record else upstream.ignored(seen.status, seen.holder)
    verdict = _verdict(state)
    if ignored:
        verdict = Health.WELL, ignored.reason, ignored.message, ""
    elif is_true(seen.status, upstream.FAILED) and verdict[0] != Health.FAILED:
        said = find_condition(seen.status, upstream.FAILED) or {}
        verdict = Health.FAILED, str(said.get("reason")), str(said.get("message")), ""
    is_all_skipped = bool(state.entries) and len(state.having(TargetPhase.SKIPPED)) == len(state.entries)
    return Standing(
        *verdict,
        details={"stage": state.stage.value, "wave": state.wave, "waves": state.last_wave, "targets": counts(state)},
        is_left_alone=bool(ignored) or is_all_skipped,
        claims_in=frozenset(ref.namespace for ref in (*state.having(TargetPhase.WAITING), *state.leftovers)),
    )


def _verdict(state: RolloutState) -> tuple[Health, str, str, str]:
    stage, targets = state.stage, tally(state)
    if stage == RolloutStage.FAILED or (stage == RolloutStage.APPLYING and state.reason):
        return Health.FAILED, state.reason, f"{sentence(state.message)} {targets}", RETRY_ADVICE
    if stage == RolloutStage.REVERTING:
        return Health.WAITING, "Reverting", targets, ""
    if stage == RolloutStage.APPLYING or state.leftovers:
        return Health.WAITING, "Waiting", targets, ""
    if stage == RolloutStage.DEFERRED:
        return Health.WAITING, "Idled", f"{targets} It goes on when they wake.", ""
    if stage == RolloutStage.REVERTED:
        return Health.WELL, "Reverted", targets, ""
    if state.unproved:
        return Health.UNKNOWN, UNPROVED, f"{targets} {without_proof(state)}", "Check those workloads yourself."
    if state.failures:
        return Health.WELL, "PartlyApplied", f"{targets} Within max_failures: {cause(state)[1]}", ""
    return Health.WELL, "Patched" if state.having(TargetPhase.PATCHED) else "Unchanged", targets, ""
