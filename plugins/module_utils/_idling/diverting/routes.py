"""Ingresses and HTTPRoutes, read as one list of routes from a host to a port of a Service."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from ..._kube.objects import INGRESS, Kind, Object, annotations_of, dig, namespace_of

HTTP_ROUTE = Kind("gateway.networking.k8s.io/v1", "HTTPRoute")
_NGINX = "nginx.ingress.kubernetes.io/"

PathMatch = Literal["exact", "prefix", "other"]


class RouteBackend(NamedTuple):
    service: str
    port: int | str
    """The number or the name of a port of the Service."""


class HostRoute(NamedTuple):
    host: str
    """It may begin with ``*.``, and is empty where the route names none."""
    path: str
    match: PathMatch
    """``other`` is for patterns, and for conditions on more than the path."""
    backend: RouteBackend | None
    """None for all but plain HTTP to a Service in the route's own namespace."""


def routes_of(obj: Object) -> list[HostRoute]:
    return list(_of_ingress(obj) if obj["kind"] == INGRESS.kind else _of_http_route(obj))


def _of_ingress(ingress: Object) -> Iterator[HostRoute]:
    annotations = annotations_of(ingress)
    is_plain = annotations.get(f"{_NGINX}backend-protocol", "HTTP").upper() in ("HTTP", "AUTO_HTTP")
    is_plain = is_plain and annotations.get(f"{_NGINX}ssl-passthrough") != "true"

    def backend(written: Object) -> RouteBackend | None:
        name, port = dig(written, "service", "name"), dig(written, "service", "port", default={})
        return RouteBackend(name, port.get("number") or port.get("name")) if name and is_plain else None

    rules = dig(ingress, "spec", "rules", default=[])
    for rule in rules:
        for path in dig(rule, "http", "paths", default=[]):
            match: PathMatch = "exact" if path.get("pathType") == "Exact" else "prefix"
            yield HostRoute(rule.get("host", ""), path.get("path") or "/", match, backend(path["backend"]))
    if default := dig(ingress, "spec", "defaultBackend"):
        for host in sorted({rule.get("host", "") for rule in rules}) or [""]:
            yield HostRoute(host, "", "prefix", backend(default))


def _of_http_route(route: Object) -> Iterator[HostRoute]:
    if _is_refused(route):
        return
    for rule in dig(route, "spec", "rules", default=[]):
        refs = (ref for ref in rule.get("backendRefs") or () if ref.get("weight") != 0)
        backends = [_backend_of(ref, namespace_of(route)) for ref in refs]
        for written in rule.get("matches") or [{}]:
            path, match = dig(written, "path", "value", default="/"), _match_of(written)
            for host in dig(route, "spec", "hostnames") or [""]:
                yield from (HostRoute(host, path, match, backend) for backend in backends)


def _is_refused(route: Object) -> bool:
    """Whether Gateways have judged it, and none has taken it."""
    conditions = (each for parent in dig(route, "status", "parents", default=[]) for each in parent["conditions"])
    return {each["status"] for each in conditions if each["type"] == "Accepted"} == {"False"}


def _backend_of(ref: Object, namespace: str) -> RouteBackend | None:
    is_service = not ref.get("group") and ref.get("kind", "Service") == "Service"
    is_own = ref.get("namespace", namespace) == namespace
    return RouteBackend(ref["name"], ref.get("port", 0)) if is_service and is_own else None


def _match_of(written: Object) -> PathMatch:
    kind = dig(written, "path", "type", default="PathPrefix")
    if kind == "RegularExpression" or any(written.get(key) for key in ("headers", "queryParams", "method")):
        return "other"
    return "exact" if kind == "Exact" else "prefix"
