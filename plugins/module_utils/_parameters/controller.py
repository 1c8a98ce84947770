"""parameter_sync: keeps database parameters as declared."""

import contextlib
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from .._base.errors import Invalid, Problem
from .._kube.objects import Kind
from .._kube.stored import NewerFormat
from .._loop.attempt import Attempt
from .._loop.controller import Controller
from .._loop.outcomes import Outcome, failed
from .._loop.results import MOST_ENTRIES
from .._loop.runner import naming_unfinished
from .._loop.subjects import Subject, SubjectReport
from .._workloads.holders import sweep_claims
from . import observe, report
from .act.restart import RestartSlots
from .observed import RESTARTABLE_KINDS
from .operators.table import OPERATORS
from .polardbx import spec as polardbx
from .spec import PARAMETER_SET, PARAMETER_TEMPLATE, ParameterOptions, ParameterSetSpec

_CLAIMED_KINDS = (*RESTARTABLE_KINDS, polardbx.CLUSTER)


class ParameterSync(Controller[Any, ParameterOptions]):
    module = "parameter_sync"
    options_type = ParameterOptions
    spec_type = ParameterSetSpec
    kinds = (PARAMETER_SET, polardbx.PARAMETER)
    companions = (PARAMETER_TEMPLATE, polardbx.TEMPLATE)

    def run(self, subjects: Sequence[Subject[Any]]) -> list[SubjectReport]:
        namespaces, ours = {subject.namespace for subject in subjects}, [managed.kind for managed in self.kinds]
        self._slots = RestartSlots(self.task, namespaces, (*_CLAIMED_KINDS, *(each.kind for each in OPERATORS)), ours)
        self._shared: tuple[datetime, observe.SharedSettings] = self.task.now, {}
        consequence = "Its restart is not finished, so the pods may have mixed values. Check them, and their file."
        # Each kind costs a request, so an operator's is swept only where some set names it.
        swept = (*_CLAIMED_KINDS, *sorted({kind for kind in map(_operator_kind, subjects) if kind}))
        return sweep_claims(self, subjects, swept, consequence) + super().run(subjects)

    def reconcile(self, attempt: Attempt[Any]) -> Outcome:
        if attempt.subject.kind == polardbx.PARAMETER.kind:
            from .polardbx.controller import PolarDBXSync

            return PolarDBXSync(attempt, self._slots).run()
        if self._shared[0] != attempt.now:
            self._shared = attempt.now, {}
        try:
            with contextlib.closing(observe.PodServers(attempt, self._shared[1])) as pods:
                if ref := attempt.spec.operator_ref:
                    from .operators.controller import OperatorSync

                    return OperatorSync(attempt, ref, pods, self._slots).run()
                from .steps import ParameterSetSync

                return ParameterSetSync(attempt, pods, self._slots).run()
        except Invalid as fault:
            fault.message = naming_unfinished(attempt, failed(fault.reason, fault.message), self.unfinished).message
            raise

    def remove(self, attempt: Attempt[Any]) -> Outcome:
        if attempt.holder:
            self._slots.release_all(attempt)
        return super().remove(attempt)

    def unfinished(self, attempt: Attempt[Any]) -> str:
        return report.unfinished(attempt)

    def show_problem(self, attempt: Attempt[Any], problem: Problem) -> None:
        if attempt.subject.has_ready_condition and not isinstance(problem, NewerFormat):
            attempt.set_status({"phase": "Failed"})

    def returns(self, reports: Sequence[SubjectReport]) -> dict[str, Any]:
        pending = report.pending_restarts(reports)
        return {"pending_restart": pending if self.options.report == "all" else pending[:MOST_ENTRIES]}


def _operator_kind(subject: Subject[Any]) -> Kind | None:
    with contextlib.suppress(Problem):  # the subject's own attempt reports that
        if subject.has_own_status and subject.kind == PARAMETER_SET.kind and (ref := subject.spec.operator_ref):
            return Kind(ref.api_version, ref.kind)
    return None
