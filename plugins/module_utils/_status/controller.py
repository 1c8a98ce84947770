"""status_info: reads what every controller has stored, and says how things stand. It stands above them all."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

from .._base.argument_spec import argument_spec
from .._kube.connection_options import ConnectionOptions
from .._kube.objects import Kind
from .._loop.attempt import Attempt
from .._loop.controller import Controller
from .._loop.outcomes import Outcome, done
from .._loop.subjects import SubjectReport
from .._overview.lookout import Lookout
from .._overview.standing import StatusPart
from .decide import loop
from .decide.subjects import with_expired_claims, with_lateness
from .observe import VIEWS, claimed_workloads, status_lines
from .report import status_document
from .spec import StatusOptions, StatusScope

# As the role install names and makes them.
_RUNNER = "kubeloop"
_CRON_JOB, _OPERATOR = Kind("batch/v1", "CronJob"), Kind("apps/v1", "Deployment")


class StatusInfo(Controller[StatusScope, StatusOptions]):
    module = "status_info"
    options_type = StatusOptions
    spec_type = StatusScope
    kinds = tuple(managed for view in VIEWS for managed in view.controller.kinds)
    needs_name = False

    @classmethod
    def argument_spec(cls) -> dict[str, Any]:
        offered = {*argument_spec(ConnectionOptions), *argument_spec(StatusScope), "admin_namespace", "now", "report"}
        return {name: argument for name, argument in super().argument_spec().items() if name in offered}

    def reconcile(self, attempt: Attempt[StatusScope]) -> Outcome:
        scope, now, excluded = attempt.spec, attempt.now.replace(microsecond=0), attempt.spec.exclude_groups or ()
        lookout = Lookout(self.task.cluster, scope.namespaces, self.options.admin_namespace, excluded, now)
        lines = status_lines(lookout)
        lines = with_expired_claims(lines, claimed_workloads(lookout, lines), now)
        evidence = [*_from_the_runner(lookout, scope.late_after), *loop.from_subjects(lines, now, scope.late_after)]
        lines = [replace(line, standing=with_lateness(line.standing, now, scope.late_after)) for line in lines]
        status = status_document(lines, evidence, lookout.blind_spots, now, scope.namespaces, excluded)
        return done("Unchanged", status["message"], payload=status)

    def returns(self, reports: Sequence[SubjectReport]) -> dict[str, Any]:
        return {"status": status} if (status := reports[0].outcome.payload) else {}


def _from_the_runner(lookout: Lookout, late_after: timedelta) -> Iterator[loop.LoopEvidence]:
    if job := lookout.find(StatusPart.LOOP, _CRON_JOB, lookout.admin_namespace, _RUNNER):
        yield loop.from_cron_job(job, lookout.now, late_after)
    if operator := lookout.find(StatusPart.LOOP, _OPERATOR, lookout.admin_namespace, _RUNNER):
        yield loop.from_operator(operator)
