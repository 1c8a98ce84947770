"""idle_namespace: the subjects that do the work are namespaces, so that no two policies ever act on one."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from .._kube.objects import NAMESPACE, is_terminating, name_of
from .._kube.snapshot import NARROW_READS
from .._loop.controller import Controller
from .._loop.kinds import ManagedKind
from .._loop.runner import Runner
from .._loop.subjects import Subject, SubjectReport
from .decide.policies import PolicyAssigner, check_policies, namespaces_to_read, sees_all_of
from .decide.scope import MatchMemo, unmatched_namespaces, unmatched_workloads
from .kube_green import SLEEP_INFO
from .metering import TrafficMeter
from .observe import read_namespaces, read_policy, read_rivals
from .observed import IdlePolicy, PolicyAssignment
from .report import PolicyReporter, task_totals
from .spec import IDLE_POLICY, SLEEPING_KINDS, IdleOptions, IdleSpec


class IdleNamespace(Controller[IdleSpec, IdleOptions]):
    """Gives each namespace to one policy, reconciles the namespaces, then reports on the policies."""

    module = "idle_namespace"
    options_type = IdleOptions
    spec_type = IdleSpec
    kinds = (IDLE_POLICY, SLEEP_INFO)
    needs_name = False

    @classmethod
    def kinds_for(cls, options: Any) -> tuple[ManagedKind, ...]:
        """A folder of manifests may hold SleepInfos that are meant for kube-green alone."""
        return cls.kinds if options.from_cluster or options.takes_over("kube-green") else (IDLE_POLICY,)

    def run(self, subjects: Sequence[Subject[IdleSpec]]) -> list[SubjectReport]:
        subjects = [subject for subject in subjects if not is_terminating(subject.manifest)]
        policies = [read_policy(subject) for subject in subjects]
        assignments = self._assign(policies)
        namespaces = [Subject.standing_for(each.namespace, each, each.reach) for each in assignments if each.is_ours]
        reports = self._reconcile_all(namespaces) if (namespaces := self.in_shard(namespaces)) else []
        if any(report.fatal for report in reports):
            return reports
        self._warn_of_idle_filters(policies, reports)
        # Objects have a status, which the shard of their own namespace keeps. Manifests only have faults.
        shard = self.options.shard
        reporting = [
            subject.without_record()
            for subject, policy in zip(subjects, policies, strict=True)
            if (policy.is_object or policy.fault) and (shard is None or shard.holds("", policy.namespace))
        ]
        return reports + Runner(self.task, PolicyReporter(policies, assignments, reports).report).run(reporting)

    def _reconcile_all(self, namespaces: list[Subject[PolicyAssignment]]) -> list[SubjectReport]:
        with self.task.cluster.reading_ahead(SLEEPING_KINDS if len(namespaces) > NARROW_READS else ()):
            from .steps import reconcile_namespace

        meter = TrafficMeter(self.task)
        return Runner(self.task, lambda attempt: reconcile_namespace(attempt, meter)).run(namespaces)

    def _assign(self, policies: list[IdlePolicy]) -> list[PolicyAssignment]:
        for warning in check_policies(policies, self.options):
            self.task.warn(warning)
        if policies:
            self.task.cluster.discover_ahead([NAMESPACE, *SLEEPING_KINDS])
        namespaces = read_namespaces(self.task, namespaces_to_read(policies, self.options))
        names = [name_of(namespace) for namespace, problem in namespaces]
        rivals, hidden = read_rivals(self.task, {(policy.namespace, policy.name) for policy in policies}, names)
        assigner = PolicyAssigner(self.options, policies, rivals, hidden)
        assignments = [assigner.assign(namespace, problem) for namespace, problem in namespaces]
        for warning in unmatched_namespaces(policies, assignments, self.options):
            self.task.warn(warning)
        return assignments

    def _warn_of_idle_filters(self, policies: list[IdlePolicy], reports: list[SubjectReport]) -> None:
        """Name the filters that fit no workload. A run that saw only some of a policy's namespaces cannot tell."""
        found = defaultdict(list)
        for report in reports:
            if (matches := report.subject.memo(MatchMemo).workloads) and report.subject.spec.has_rules:
                found[report.subject.spec.policy.key].append(matches)
        for policy in policies:
            if self.options.shard is None and sees_all_of(policy, self.options):
                for warning in unmatched_workloads(policy, found[policy.key]):
                    self.task.warn(warning)

    def returns(self, reports: Sequence[SubjectReport]) -> dict[str, Any]:
        return task_totals(reports)
