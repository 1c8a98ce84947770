"""Reads every kind that the cluster serves, since a patch or a schedule may have touched any of them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ..._base.errors import Problem
from ..._formats.packing import compact_json
from ..._kube.client import Client
from ..._kube.errors import Forbidden, NotFound, UnknownKind
from ..._kube.names import API_VERSION, GROUP
from ..._kube.objects import NAMESPACE, Kind, Object, is_terminating, name_of, namespace_of, uid_of
from ..._kube.transport import Request
from ..._loop.known_kinds import OUR_KINDS
from ..._loop.task import Task
from .decide.scope import SET_LABEL, ReleaseArea, may_hold_ours, served_by_others
from .decide.topics import place_of

_CRD = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition")
_BINDINGS = [Kind("rbac.authorization.k8s.io/v1", kind) for kind in ("ClusterRoleBinding", "RoleBinding")]


@dataclass(frozen=True)
class Inventory:
    area: ReleaseArea
    namespaces: dict[str, Object]
    objects: list[Object]
    """Those in the area in which our name occurs at all."""
    unread: list[Problem]


def take_inventory(task: Task[Any], named: Sequence[str] | None, only: str | None = None) -> Inventory:
    """Read the namespaces that are named, or else the cluster. ``only`` reads one of them, and no more."""
    kube, home, unread = task.cluster.client(), task.options.admin_namespace, list[Problem]()
    wanted: Sequence[str | None] = [only] if only else named or [None]

    def gathered(read: Any, items: Sequence[Any]) -> list[Any]:
        results = task.workers.try_each(read, items)
        unread.extend(each for each in results if isinstance(each, Problem))
        return [found for each in results if not isinstance(each, Problem) for found in each]

    bindings = gathered(lambda kind: list(kube.scan(kind, None, SET_LABEL)), _BINDINGS)
    area = ReleaseArea(home, named, served_by_others(bindings, home))
    found = gathered(lambda name: _namespaces(kube, name), wanted)
    namespaces = {name_of(each): each for each in found}
    kinds: dict[str, tuple[Kind, bool]] = {}
    for kind, is_namespaced in gathered(lambda version: list(_kinds_in(kube, version)), _api_versions(kube)):
        kinds.setdefault(kind.qualified, (kind, is_namespaced))
    places = [
        (kind, each)
        for kind, is_namespaced in kinds.values()
        if kind != NAMESPACE and (is_namespaced or None in wanted)
        for each in wanted
    ]
    # Some objects are served under two kinds, of which the first is the real one.
    distinct: dict[str, Object] = {}
    for obj in (*filter(_names_us, found), *gathered(lambda place: _ours_among(kube, *place), places)):
        distinct.setdefault(uid_of(obj), obj)
    kube.api.transport.warnings.clear()  # that some of these kinds are deprecated is no news of ours
    living = {"", *(name for name, each in namespaces.items() if not is_terminating(each))}
    objects = [obj for obj in distinct.values() if place_of(obj) in living and area.covers(place_of(obj))]
    return Inventory(area, namespaces, [obj for obj in objects if not is_terminating(obj)], unread)


def objects_outside(kube: Client, area: ReleaseArea) -> list[Object]:
    """List the objects of our kinds that a release does not cover."""
    kinds = () if area.is_everything else (Kind(API_VERSION, kind) for kind in OUR_KINDS)
    return [obj for kind in kinds for obj in _ours_among(kube, kind, None) if not area.covers(namespace_of(obj))]


def crds_of_others(kube: Client) -> list[Object]:
    """List the CRDs of our kinds that the role did not install, and so does not delete."""
    with contextlib.suppress(Forbidden):  # the deletion then says so
        return [crd for crd in kube.scan(_CRD, None, f"!{SET_LABEL}") if crd["spec"]["group"] == GROUP]
    return []


def _namespaces(kube: Client, name: str | None) -> list[Object]:
    return list(filter(None, [kube.get(NAMESPACE, None, name)] if name else kube.scan(NAMESPACE, None)))


def _api_versions(kube: Client) -> list[str]:
    """List each group's preferred version before its others."""
    groups = kube.api.transport.send(Request("GET", "/apis", "list the API groups"))["groups"]
    versions = (each["groupVersion"] for group in groups for each in (group["preferredVersion"], *group["versions"]))
    return ["v1", *(each for each in dict.fromkeys(versions) if may_hold_ours(each))]


def _kinds_in(kube: Client, version: str) -> Iterator[tuple[Kind, bool]]:
    path = f"/apis/{version}" if "/" in version else f"/api/{version}"
    try:
        resources = kube.api.transport.send(Request("GET", path, f"discover {version}"))["resources"]
    except NotFound:  # its CRDs have just gone
        return
    for each in resources or ():
        if "/" not in each["name"] and {"list", "patch"} <= set(each.get("verbs") or ()):
            yield Kind(version, each["kind"]), each["namespaced"]


def _ours_among(kube: Client, kind: Kind, namespace: str | None) -> list[Object]:
    try:
        return list(filter(_names_us, kube.scan(kind, namespace)))
    except (NotFound, UnknownKind):
        return []


def _names_us(obj: Object) -> bool:
    return "kubeloop" in compact_json(obj)
