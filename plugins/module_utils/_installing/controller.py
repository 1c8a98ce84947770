"""Applies a set of objects on the server side, and removes those that an earlier set had and this one lacks."""

import contextlib
from collections.abc import Sequence
from typing import Any

from .._base.errors import InvalidField
from .._base.schema import option, option_group
from .._kube.client import Client
from .._kube.conditions import is_true
from .._kube.errors import Forbidden, NotFound
from .._kube.names import NamespaceNames, is_label_value
from .._kube.objects import NAMESPACE, Kind, Object, content_of, dig, merged, name_of, namespace_of
from .._loop.attempt import Attempt
from .._loop.controller import Controller
from .._loop.kinds import ManagedKind
from .._loop.options import SOURCES, TaskOptions
from .._loop.outcomes import Outcome, done, failed, waiting
from .._loop.subjects import SubjectReport
from .releasing.decide.scope import SET_LABEL

_CLUSTER_ROLE = Kind("rbac.authorization.k8s.io/v1", "ClusterRole")


@option_group
class PrunedKind:
    api_version: str = option("The kind's API version.", required=True)
    kind: str = option("The kind.", required=True)


@option_group
class DroppedFinalizer(PrunedKind):
    finalizer: str = option("The finalizer's name.", required=True)


@option_group
class ObjectSetSpec:
    label: str = option(f"Names the set. It is put on every object, as the label C({SET_LABEL}).", required=True)
    objects: list[dict[str, Any]] = option("The manifests, applied in this order.", required=True)
    prune: list[PrunedKind] = option(
        "Objects of these kinds that carry the label but are not in O(objects) are deleted, in any namespace.",
        default=[],
    )
    drop_finalizers: list[DroppedFinalizer] = option(
        "Finalizers whose controller has left the set. Each is taken off every object of its kind, in any namespace. "
        "It stays while another set has a ClusterRole with a rule just to update that kind.",
        default=[],
    )
    needs_namespaces: NamespaceNames | None = option(
        "Namespaces that the set does not make. If one does not exist, the set fails and nothing is applied. "
        "One that may not be read counts as existing."
    )

    def __post_init__(self) -> None:
        if not self.label or not is_label_value(self.label):
            raise InvalidField("label", "not a legal label value. Use at most 63 letters, digits, '-', '_' and '.'.")
        for index, obj in enumerate(self.objects):
            needed = (obj.get("apiVersion"), obj.get("kind"), dig(obj, "metadata", "name"))
            if not all(each and isinstance(each, str) for each in needed):
                raise InvalidField("objects", f"item {index} lacks apiVersion, kind or metadata.name. Add it.")


class ObjectSet(Controller[ObjectSetSpec, TaskOptions]):
    module = "object_set"
    spec_type = ObjectSetSpec
    kinds = (ManagedKind(Kind("", "ObjectSet"), "", ObjectSetSpec),)
    needs_name = False
    # The set is always the task's own, and has no record.
    not_offered = (*SOURCES, "name", "namespace", "state_namespace", "shard")

    def reconcile(self, attempt: Attempt[ObjectSetSpec]) -> Outcome:
        spec, kube = attempt.spec, attempt.kube
        needed = spec.needs_namespaces or []
        absent = self.task.workers.map(lambda name: _is_absent(kube, name), needed)
        if missing := [name for name, is_absent in zip(needed, absent, strict=True) if is_absent]:
            message = f"No such namespace: {', '.join(missing)}. Check the name, or create it."
            return failed("NotFound", message, payload=missing)
        labelled = {"metadata": {"labels": {SET_LABEL: spec.label}}}
        applied = [_apply(kube, merged(obj, labelled)) for obj in spec.objects]
        kept = {_address(obj) for obj in applied}
        for pruned in spec.prune:
            for obj in kube.scan(Kind(pruned.api_version, pruned.kind), None, f"{SET_LABEL}={spec.label}"):
                if _address(obj) not in kept and not obj["metadata"].get("deletionTimestamp"):
                    kube.delete(obj)
        for dropped in spec.drop_finalizers:
            _drop_finalizer(kube, Kind(dropped.api_version, dropped.kind), dropped.finalizer, spec.label)
        for obj in applied:
            if obj["kind"] == "CustomResourceDefinition" and not is_true(obj.get("status"), "Established"):
                return waiting("NotEstablished", f"The API server does not serve {name_of(obj)} yet.")
        return done("Applied", f"{len(applied)} objects are as declared.")

    def returns(self, reports: Sequence[SubjectReport]) -> dict[str, Any]:
        return {"missing_namespaces": [name for report in reports for name in report.outcome.payload or ()]}


def _is_absent(kube: Client, namespace: str) -> bool:
    try:
        return kube.get(NAMESPACE, None, namespace) is None
    except Forbidden:
        return False


def _drop_finalizer(kube: Client, kind: Kind, finalizer: str, label: str) -> None:
    def without_it(obj: Object) -> Object | None:
        held = dig(obj, "metadata", "finalizers", default=[])
        kept = [each for each in held if each != finalizer]
        return None if kept == held else {"metadata": {"finalizers": kept or None}}

    if not kube.serves(kind) or _is_finalized_by_another(kube, kind, label):
        return
    for obj in kube.scan(kind, None):
        with contextlib.suppress(NotFound):
            kube.change(obj, without_it)


def _is_finalized_by_another(kube: Client, kind: Kind, label: str) -> bool:
    rule = {"apiGroups": [kind.group], "resources": [kube.api.resource(kind).plural], "verbs": ["update"]}
    roles = kube.scan(_CLUSTER_ROLE, None, f"{SET_LABEL},{SET_LABEL}!={label}")
    return any(rule in (role.get("rules") or ()) for role in roles)


def _address(obj: Object) -> tuple[str, str, str]:
    return obj["kind"], namespace_of(obj), name_of(obj)


def _apply(kube: Client, obj: Object) -> Object:
    live = kube.get(Kind.of(obj), namespace_of(obj), name_of(obj))
    if live is not None and content_of(kube.preview_apply(obj)) == content_of(live):
        return live
    return kube.apply(obj, live)
