"""resize_trial: turn a plan for pod templates into one for a running pod of each workload. Nothing is written."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..._base.errors import InvalidField
from ..._base.schema import fields, option, option_group
from ..._kube.errors import Forbidden
from ..._kube.objects import POD, Object
from ..._loop.attempt import Attempt
from ..._loop.controller import Controller
from ..._loop.options import TaskOptions
from ..._loop.outcomes import Outcome, done
from ..._loop.subjects import SubjectReport
from ..._workloads.holders import ClaimHolders
from ..._workloads.kinds import workload_kind
from ..._workloads.lookups import pods_of
from ..decide.proposals import as_patched
from ..observe.dry_runs import proposals_for
from ..observe.experiments import ExperimentFinder
from ..observe.targets import TargetFinder
from ..plan import Change, PatchPlan
from ..spec.options import EXPERIMENT, TRIAL, PatchSpec
from ..spec.planning import make_plan
from ..targets import PatchTarget, Ref, TargetPhase
from . import decide
from .decide import PodChoice

_ADDRESS = ("api_version", "kind", "namespace", "name")


@option_group
class ResizeTrialOptions(TaskOptions):
    retry: bool = option("Also try the workloads that are marked as rolled back.", default=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.src is None and self.definition is None:
            raise InvalidField("src", "required, unless definition has the plan. Give one of them.")


class ResizeTrial(Controller[PatchSpec, ResizeTrialOptions]):
    module = "resize_trial"
    options_type = ResizeTrialOptions
    spec_type = PatchSpec
    kinds = (TRIAL,)
    companions = (EXPERIMENT,)
    not_offered = (
        *("from_cluster", "name", "state_namespace", "shard", "admin_namespace", "allowed_kinds"),
        *(field.name for field in fields(PatchSpec)),
    )

    def reconcile(self, attempt: Attempt[PatchSpec]) -> Outcome:
        plan = make_plan(attempt.subject, ExperimentFinder().of(attempt))
        targets = TargetFinder(attempt, plan).targets.values()
        workloads = [target for target in targets if workload_kind(target.ref.kind).has_template]
        choices = _PodChooser(attempt, plan, retry=self.options.retry).choices(workloads)
        patches = [choice.patch for choice in choices.values() if choice.patch]
        positions = decide.positions_by_target(attempt.spec, attempt.subject.namespace)
        payload = {
            "trial": decide.pod_trial(attempt.subject.manifest, patches),
            "namespaces": sorted({target.ref.namespace for target in workloads}),
            "workloads": [_entry(ref, choice, positions.get(ref[1:], [])) for ref, choice in choices.items()],
        }
        return done("Unchanged", f"{len(patches)} of {len(choices)} workloads can be tried in place.", payload=payload)

    def returns(self, reports: Sequence[SubjectReport]) -> dict[str, Any]:
        def entry(report: SubjectReport) -> Object:
            address = {"name": report.subject.name, "namespace": report.subject.namespace}
            return address | {"trial": None, "namespaces": [], "workloads": [], **(report.outcome.payload or {})}

        return {"plans": list(map(entry, reports))}


def _entry(ref: Ref, choice: PodChoice, positions: list[int]) -> Object:
    return {
        "target_ref": dict(zip(_ADDRESS, ref, strict=True)),
        "patches": positions,
        "pod": choice.patch and choice.patch["targetRef"]["name"],
        "held_back": choice.is_held_back,
        "message": choice.message,
    }


class _PodChooser:
    def __init__(self, attempt: Attempt[PatchSpec], plan: PatchPlan, *, retry: bool) -> None:
        self._attempt, self._plan, self._retry = attempt, plan, retry
        self._asked = f"{attempt.task.started:%Y-%m-%dT%H:%M:%S.%fZ}"
        self._positions = decide.positions_by_target(attempt.spec, attempt.subject.namespace)
        self._holders = ClaimHolders(attempt.task)
        self._holder = replace(attempt.subject, name=decide.trial_name(attempt.subject.name)).identity

    def choices(self, workloads: list[PatchTarget]) -> dict[Ref, PodChoice]:
        """Return a choice for each workload whose template is about to be patched."""
        proposed = proposals_for(self._attempt, self._plan, workloads, self._asked)
        due = [each for each in workloads if proposed[each.ref].phase == TargetPhase.PENDING]
        return dict(zip((each.ref for each in due), self._attempt.task.workers.map(self._choose, due), strict=True))

    def _choose(self, target: PatchTarget) -> PodChoice:
        live, patched = target.live, as_patched(target)
        # One that fails must be taken out of the plan, and nothing else with it.
        if not (live and patched) or len(self._positions.get(target.ref[1:], ())) != len(target.own_changes):
            return PodChoice(message="the plan has no patch for it alone")
        if not self._retry and (held := decide.held_back(patched)):
            return held
        if claim := self._holders.binding_claim(live, unless_of=self._attempt.subject.identity):
            return PodChoice(message=f"it is claimed by {claim.holder}")
        try:
            pod, choice = decide.choose(live, patched, pods_of(self._attempt.kube, live), self._holder)
        except Forbidden as error:
            return PodChoice(message=error.message)
        return self._after_dry_run(pod, choice.patch["patch"]) or choice if pod and choice.patch else choice

    def _after_dry_run(self, pod: Object, body: Object) -> PodChoice | None:
        """Say why patch_apply would not resize the pod, if it would not."""
        target = PatchTarget(Ref.of(pod), pod, [Change(kind=POD, type="strategic", body=body, check=None)])
        plan = replace(self._plan, spec=replace(self._plan.spec, on_failure="rollback", on_managed="patch"))
        proposal = proposals_for(self._attempt, plan, [target], self._asked)[target.ref]
        if proposal.phase in (TargetPhase.PENDING, TargetPhase.UNCHANGED):
            return None
        return PodChoice(message=f"{target.ref.title}: {proposal.message}")
