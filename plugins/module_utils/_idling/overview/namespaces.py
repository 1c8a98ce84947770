"""Finds the namespaces that sleep, have slept or will. Workloads are listed only where a sleep seems overdue."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ..._kube.objects import NAMESPACE, Kind, Object, annotations_of, name_of, namespace_of
from ..._loop.options import FromCluster
from ..._loop.pauses import pauses
from ..._loop.subjects import Subject
from ..._overview.lookout import Lookout
from ..._overview.standing import Sighting, StatusLine, StatusPart, SubjectStanding
from ..._overview.verdicts import paused_by, unless_unreadable
from ..._workloads.idled import is_marked_idled
from ..controller import IdleNamespace
from ..decide.policies import PolicyAssigner
from ..observe import read_policy
from ..observed import IdlePolicy, IdleWorkload, ObservedNamespace, PolicyAssignment
from ..spec import IDLE_POLICY, SLEEPING_KINDS, IdleOptions
from ..state import AWAKE_UNTIL, NAMESPACE_NOTE, NOTE_ANNOTATION, REQUEST_LABEL, TRIGGERS, NamespaceNote, true_labels
from .decide import namespace_standing, owed_since, sleep_time

# The built-in role view may read these.
_BUILT_IN = {kind: row for kind, row in SLEEPING_KINDS.items() if not row.is_custom_resource}


def namespace_lines(lookout: Lookout, policies: Sequence[Sighting]) -> list[StatusLine]:
    options = IdleOptions(admin_namespace=lookout.admin_namespace, from_cluster=FromCluster())
    objects = [each for seen in policies if (each := seen.own_object)]
    if not lookout.covers(options.admin_namespace):
        objects += lookout.select(StatusPart.SLEEP, IDLE_POLICY.kind, [options.admin_namespace])
    assigner = PolicyAssigner(options, [_policy(each, options) for each in objects], [], set())
    assignments = (assigner.assign(each) for name, each in lookout.namespaces.items() if not options.protects(name))
    concerned = [each for each in assignments if each.is_covered or _has_marks(each.namespace)]
    asking = defaultdict(list)
    for kind in _BUILT_IN if concerned else ():
        for workload in lookout.select(StatusPart.SLEEP, kind, having=REQUEST_LABEL):
            if not pauses(workload, IdleNamespace.module):
                asking[namespace_of(workload)].append(workload)

    def line_of(assignment: PolicyAssignment) -> StatusLine:
        obj, name = assignment.namespace, name_of(assignment.namespace)
        standing = unless_unreadable(lambda: _standing(lookout, assignment, asking.get(name, [])))
        policy = assignment.policy if assignment.is_covered else None
        pausers = (obj, *((policy.manifest, lookout.namespaces.get(policy.namespace)) if policy else ()))
        standing = paused_by(standing, pausers, IdleNamespace.module)
        return StatusLine(
            part=StatusPart.SLEEP, holder=obj, kind=NAMESPACE.kind, namespace="", name=name, standing=standing
        )

    return lookout.workers.map(line_of, concerned)


def _policy(obj: Object, options: IdleOptions) -> IdlePolicy:
    (managed,) = (each for each in IdleNamespace.kinds if each.kind == Kind.of(obj))
    subject = Subject.standing_for(obj, None, options.reach_of(namespace_of(obj)))
    return read_policy(replace(subject, origin="cluster", read_spec=managed.read_spec))  # type: ignore[arg-type]


def _has_marks(namespace: Object) -> bool:
    is_noted = NOTE_ANNOTATION in annotations_of(namespace)
    return is_noted or is_marked_idled(namespace) or bool(true_labels(namespace, *TRIGGERS))


def _standing(lookout: Lookout, assignment: PolicyAssignment, asking: Sequence[Object]) -> SubjectStanding:
    obj = assignment.namespace
    seen = ObservedNamespace(
        assignment=assignment,
        obj=obj,
        now=lookout.now,
        real_time=lookout.now,
        marker_prefix="",
        note=NAMESPACE_NOTE.read(obj) or NamespaceNote(),
        awake_until=annotations_of(obj).get(AWAKE_UNTIL),
        workloads=(),
        paused=(),
    )
    if (sleeps_at := sleep_time(seen)) and sleeps_at <= seen.now:
        sleeps_at = owed_since(seen, _workloads(lookout, name_of(obj)), sleeps_at)
    return namespace_standing(seen, sleeps_at, asking)


def _workloads(lookout: Lookout, namespace: str) -> list[IdleWorkload]:
    return [
        IdleWorkload(obj, kind, row, f"{kind.kind}/{name_of(obj)}", row.size(obj), None)
        for kind, row in _BUILT_IN.items()
        if row.has_replicas
        for obj in lookout.select(StatusPart.SLEEP, kind, [namespace])
        if not pauses(obj, IdleNamespace.module)
    ]
