"""What becomes of a rollout whose spec will never be seen again."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

from ..state import RolloutStage, RolloutState, UndoState
from ..targets import Ref, TargetPhase

Settlement = Literal["follow", "take back", "revert"]


def settlement(state: RolloutState, *, is_experimental: bool) -> Settlement:
    """Follow it to its end if all is written and readiness is all that it has to show. Otherwise it goes back."""
    if is_experimental or state.stage == RolloutStage.REVERTING:
        return "revert"
    is_partial = state.reason or state.open_gates or state.having(TargetPhase.PENDING, TargetPhase.ROLLING_BACK)
    awaits_metrics = state.soak.readings and (_is_under_way(state) or state.leftovers)
    return "take back" if awaits_metrics or (_is_under_way(state) and is_partial) else "follow"


def unproved_changes(state: RolloutState, undo: UndoState) -> list[Ref]:
    """Return the targets to take back. Under another token, the latest edits are those of a rollout that is over."""
    is_this_one = _is_under_way(state) and undo.token == state.token
    return [ref for ref in undo.latest if is_this_one or ref in state.leftovers]


def has_written(state: RolloutState) -> bool:
    return any(entry.is_written for entry in (*state.entries.values(), *state.leftovers.values()))


def after_taking_back(state: RolloutState) -> RolloutState:
    rest = replace(state, leftovers={})
    return rest.lasting(state.stage) if _is_under_way(state) else rest


def _is_under_way(state: RolloutState) -> bool:
    return state.stage == RolloutStage.APPLYING and bool(state.revision)
