"""rightsize_info: reads the record of the role rightsize, and holds it against the workloads as they are."""

import contextlib
from collections.abc import Sequence
from typing import Any

from ..._base.errors import Invalid
from ..._base.schema import option, option_group
from ..._kube.errors import Forbidden
from ..._kube.names import NamespaceNames
from ..._kube.objects import NAMESPACE, Kind, Object, dig
from ..._kube.selectors import Selectors
from ..._layers.stack import visible_content
from ..._loop.attempt import Attempt
from ..._loop.controller import Controller
from ..._loop.options import SOURCES, TaskOptions
from ..._loop.outcomes import Outcome, done
from ..._loop.stores import RecordStore
from ..._loop.subjects import SubjectReport
from ..._workloads.kinds import workload_kind
from ..act.undo import UndoStore
from ..spec.options import TRIAL
from ..state import ReversePatch, UndoState, identity_of
from ..targets import Ref
from .decide import only_resizes, requests_around

_LIMIT_RANGE = Kind("v1", "LimitRange")


@option_group
class ResizeScope:
    namespaces: NamespaceNames | None = option(
        "Where to look at workloads. Without it or O(namespace_selectors), in the record's own namespace; "
        "for a record in the admin namespace, in all that it names."
    )
    namespace_selectors: Selectors | None = option("Choose those namespaces by label.")


class RightsizeInfo(Controller[ResizeScope, TaskOptions]):
    """Only reads. The record is untrusted, so it leads to no workload outside the namespaces that the task gives."""

    module = "rightsize_info"
    spec_type = ResizeScope
    kinds = (TRIAL,)
    not_offered = (*SOURCES, "state_namespace", "shard")

    def reconcile(self, attempt: Attempt[ResizeScope]) -> Outcome:
        spec, home, workers = attempt.spec, attempt.subject.namespace, self.task.workers
        undo = UndoStore(attempt).state
        stored, is_trusted = undo.of_all_time(), home == self.options.admin_namespace
        touched = sorted({ref.namespace for ref in stored})
        if spec.namespaces or spec.namespace_selectors or not is_trusted:
            scope = attempt.namespaces(spec.namespaces, spec.namespace_selectors)
        else:
            scope = touched
        inside = [name for name in touched if name in scope]
        beyond = [name for name in touched if name not in scope and not _is_gone(attempt, name)]
        others = [name for name in scope if name != home]
        has_record = workers.map(lambda name: _has_record(attempt, name), others)
        found = workers.map(lambda name: _resized(attempt, undo, [r for r in stored if r.namespace == name]), inside)
        crossing = (ref for ref in stored if ref.namespace != home and not is_trusted)
        facts = {
            "has_record": attempt.holder is not None,
            "other_records": [name for name, has_one in zip(others, has_record, strict=True) if has_one],
            "touched_namespaces": touched,
            "beyond_namespaces": beyond,
            "other_changes": [ref.title for ref in crossing if not only_resizes(ref, stored[ref].edits)],
            "resized": [entry for entries in found for entry in entries],
        }
        return done("Unchanged", f"The record holds old values for {len(stored)} workloads.", payload=facts)

    def returns(self, reports: Sequence[SubjectReport]) -> dict[str, Any]:
        return {key: value for report in reports for key, value in (report.outcome.payload or {}).items()}


def _is_gone(attempt: Attempt[ResizeScope], namespace: str) -> bool:
    with contextlib.suppress(Forbidden, Invalid):
        return attempt.kube.find(NAMESPACE, None, namespace) is None
    return False


def _has_record(attempt: Attempt[ResizeScope], namespace: str) -> bool:
    with contextlib.suppress(Forbidden):
        return RecordStore(TRIAL.kind, namespace, attempt.subject.name, namespace).read(attempt.kube) is not None
    return False


def _resized(attempt: Attempt[ResizeScope], undo: UndoState, refs: list[Ref]) -> list[Object]:
    """Describe the workloads of one namespace."""
    kube, namespace, limit_ranges, entries = attempt.kube, refs[0].namespace, list[Object](), []
    with contextlib.suppress(Forbidden):
        limit_ranges = kube.select(_LIMIT_RANGE, namespace)
    for kind in sorted({ref.kind for ref in refs if workload_kind(ref.kind).has_template}):
        own = sorted(ref for ref in refs if ref.kind == kind)
        lives = kube.find_all(kind, namespace, [ref.name for ref in own]) if kube.serves(kind) else {}
        entries += [_entry(ref, lives.get(ref.name), undo, limit_ranges) for ref in own]
    return entries


def _entry(ref: Ref, live: Object | None, undo: UndoState, limit_ranges: list[Object]) -> Object:
    latest: ReversePatch | None = undo.latest.get(ref)
    entry = {
        "target_ref": dict(zip(("api_version", "kind", "namespace", "name"), ref, strict=True)),
        "in_last_run": latest is not None,
    }
    if live is None:
        return entry | {"pods": 0, "last_run": None, "all_runs": None}
    last_edits = latest.edits if latest and latest.identity == identity_of(live) else []
    scheduled = dig(live, "status", "desiredNumberScheduled", default=0)
    return entry | {
        "pods": dig(visible_content(live), "spec", "replicas", default=scheduled),
        "last_run": requests_around(live, last_edits, limit_ranges),
        "all_runs": requests_around(live, undo.edits_on(live), limit_ranges),
    }
