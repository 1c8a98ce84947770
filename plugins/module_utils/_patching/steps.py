"""The order of the steps for one change: render the plan, read its targets, roll it out or revert it, and report."""

from .._base.errors import Problem, Scope, listing
from .._kube.objects import SECRET, annotations_of, dig, labels_of
from .._kube.reach import OutOfReach
from .._loop.attempt import Attempt
from .._loop.outcomes import Outcome, failed, skipped
from .._loop.subjects import Subject
from .._loop.task import Task
from .._workloads.lookups import Managers
from . import report, upstream
from .act.leftovers import follow_leftovers
from .act.revert import RevertDriver
from .act.rollout import RolloutDriver
from .act.soak import SoakMemo
from .decide import leftovers
from .decide.revert import NOTHING_TO_REVERT
from .observe.experiments import ExperimentFinder
from .observe.metrics import GateMeter
from .observe.targets import TargetFinder
from .plan import PatchPlan
from .spec.options import PatchOptions, PatchSpec
from .spec.planning import make_plan
from .state import PatchMemo, put_rollout, read_rollout


class PatchSteps:
    """Holds what the subjects of one task share."""

    def __init__(self, task: Task[PatchOptions]) -> None:
        self.options = task.options
        self._experiments = ExperimentFinder()
        self._meter = GateMeter(task)
        self._managers = Managers(task.cluster.client())

    def reconcile(self, attempt: Attempt[PatchSpec]) -> Outcome:
        attempt.subject.memo(PatchMemo).is_rolling_out = False
        try:
            if "reverted" in (self.options.state, dig(attempt.subject.manifest, "spec", "state")):
                return self._revert(attempt)
            if ignored := upstream.ignored(attempt.status, attempt.subject.manifest):
                return self._without_a_plan(attempt, ignored)
            return self._apply(attempt)
        except Problem as problem:
            if problem.scope == Scope.TARGET and not problem.is_transient:
                self._follow_in_spite_of(attempt, problem)
            raise

    def _apply(self, attempt: Attempt[PatchSpec]) -> Outcome:
        subject, memo = attempt.subject, attempt.subject.memo(PatchMemo)
        plan = upstream.taking_over(attempt, _fit_to_store(attempt, self._plan(attempt)))
        self._refuse_a_tenants_queries(subject)
        retry = self.options.retry and not memo.has_begun
        if subject.has_upstream_status and not retry and upstream.has_failed_at(attempt.status, plan):
            return follow_leftovers(attempt, skipped("Failed", "The Trial has failed."))
        finder = TargetFinder(attempt, plan)
        driver = RolloutDriver(attempt, plan, finder, self._meter, read_rollout(attempt.status))
        outcome = driver.run(retry=retry)
        memo.has_begun = True
        if not driver.state.entries and any(change.selector or change.namespace_selector for change in plan.changes):
            attempt.warn("The selectors match nothing, so nothing was patched.")
        elif finder.unmatched:
            attempt.warn(f"A patch matches nothing: {listing(finder.unmatched, '; ')}. Check its target reference.")
        if subject.has_own_status:
            report.show_rollout(attempt, plan, driver.state, outcome, is_repair=driver.is_repair)
        findings = report.TargetFindings(
            driver.state, finder.targets, driver.remarks, plan.job_patches, subject.memo(SoakMemo).previews
        )
        outcome = report.with_targets(follow_leftovers(attempt, outcome), attempt, findings, self._managers)
        if not outcome.is_under_way:  # only a later round would use them, and a task may have 10,000 subjects
            memo.plan, memo.plan_inputs, memo.proposals = None, None, {}
        return outcome

    def _refuse_a_tenants_queries(self, subject: Subject[PatchSpec]) -> None:
        has_queries = any(gate.has_own_promql for gate in subject.spec.metric_gates or ())
        if has_queries and subject.reach.namespace and not self.options.allow_tenant_queries:
            raise OutOfReach(
                "spec.metricGates: a query can read about every namespace. Use a preset, create the Trial in "
                f"{subject.reach.admin_namespace}, or ask whoever runs kubeloop to set allow_tenant_queries."
            )

    def _without_a_plan(self, attempt: Attempt[PatchSpec], outcome: Outcome) -> Outcome:
        """Give up the rollout under way, if there is one, and follow what it has written."""
        state = read_rollout(attempt.status)
        if (aside := leftovers.set_aside(state)) is not state and not attempt.subject.memo(PatchMemo).is_rolling_out:
            put_rollout(attempt.status, aside)
        return follow_leftovers(attempt, outcome)

    def _follow_in_spite_of(self, attempt: Attempt[PatchSpec], problem: Problem) -> None:
        """Keep watching what was written before the spec went wrong, and add what comes of it to the problem."""
        attempt.drop_unsaved()
        try:
            outcome = self._without_a_plan(attempt, failed(problem.reason, problem.message))
            attempt.save()
        except Problem as second:
            if second.scope > Scope.TARGET:
                raise
            return  # the first is what there is to mend
        problem.message, problem.has_work_left = outcome.message, outcome.has_work_left

    def _revert(self, attempt: Attempt[PatchSpec]) -> Outcome:
        spec, state = attempt.spec, read_rollout(attempt.status)
        names_targets = attempt.subject.has_manifest or spec.patches or spec.experiment_ref
        needs_plan = names_targets and state.stage not in NOTHING_TO_REVERT
        driver = RevertDriver(attempt, TargetFinder(attempt, self._plan(attempt)) if needs_plan else None, state)
        outcome = driver.run()
        if attempt.subject.has_own_status and "rollout" in attempt.status:
            report.show_revert(attempt, outcome)
        findings = report.TargetFindings(driver.state, driver.targets, driver.remarks)
        return report.with_targets(outcome, attempt, findings, self._managers)

    def _plan(self, attempt: Attempt[PatchSpec]) -> PatchPlan:
        subject, memo, experiment = attempt.subject, attempt.subject.memo(PatchMemo), self._experiments.of(attempt)
        inputs = (attempt.spec, experiment, labels_of(subject.manifest), annotations_of(subject.manifest))
        if memo.plan is None or memo.plan_inputs != inputs:
            memo.plan, memo.plan_inputs = make_plan(subject, experiment), inputs
        return memo.plan


def _fit_to_store(attempt: Attempt[PatchSpec], plan: PatchPlan) -> PatchPlan:
    """Key a revision that derives from Secret data. One that is stored unkeyed stays, or it would seem an edit."""
    stored = (dig(attempt.status, key, "revision") for key in ("rollout", "takenOver"))
    if not (plan.revision_without_secrets and attempt.subject.name) or plan.revision in stored:
        return plan
    targets = TargetFinder(attempt, plan).targets.values()  # the round keeps what this reads
    return plan.keyed_by(each.live for each in targets if each.live and each.ref.kind == SECRET)
