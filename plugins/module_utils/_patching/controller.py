"""patch_apply: applies patches as one transaction."""

from collections.abc import Sequence
from typing import ClassVar

from .._base.errors import Problem
from .._layers.stack import make_final
from .._loop.attempt import Attempt
from .._loop.controller import Controller
from .._loop.outcomes import Outcome
from .._loop.subjects import Subject, SubjectReport
from .._workloads.holders import sweep_claims
from .._workloads.kinds import WORKLOAD_KINDS
from . import upstream
from .spec.options import EXPERIMENT, TRIAL, UPSTREAM_EXPERIMENT, UPSTREAM_TRIAL, PatchOptions, PatchSpec
from .state import read_rollout

_CLAIMED_KINDS = [kind for kind, row in WORKLOAD_KINDS.items() if row.rolls_out]


class PatchApply(Controller[PatchSpec, PatchOptions]):
    """Applies patches as one transaction, waits for readiness, and rolls back what fails."""

    module = "patch_apply"
    options_type = PatchOptions
    spec_type = PatchSpec
    kinds = (TRIAL, UPSTREAM_TRIAL)
    companions = (EXPERIMENT, UPSTREAM_EXPERIMENT)
    status_stores: ClassVar = {UPSTREAM_TRIAL.kind: upstream.AnnotatedStatusStore}
    needs_name = False

    def run(self, subjects: Sequence[Subject[PatchSpec]]) -> list[SubjectReport]:
        consequence = "Its patch stays, is not proved, and cannot be rolled back. Check the workload."
        if subjects:
            from .spec.planning import without_secret_data
            from .steps import PatchSteps

            subjects, self._steps = [without_secret_data(subject) for subject in subjects], PatchSteps(self.task)
        return sweep_claims(self, subjects, _CLAIMED_KINDS, consequence, make_final) + super().run(subjects)

    def reconcile(self, attempt: Attempt[PatchSpec]) -> Outcome:
        return self._steps.reconcile(attempt)

    def unfinished(self, attempt: Attempt[PatchSpec]) -> str:
        from .decide import leftovers

        return leftovers.unfinished(read_rollout(attempt.status))

    def remove(self, attempt: Attempt[PatchSpec]) -> Outcome:
        from .act.undo import find_secret, let_go

        if attempt.holder:
            let_go(attempt)
        if secret := find_secret(attempt):
            attempt.kube.delete(secret, detail="reverse patches")
        return super().remove(attempt)

    def show_problem(self, attempt: Attempt[PatchSpec], problem: Problem) -> None:
        from . import report

        report.show_problem(attempt, problem)
