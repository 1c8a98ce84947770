"""Which ports of a Service the waker can stand in for, and which pods are behind them.

Only a Service's selector and the pods' status count. An ExternalName or a slice is whatever a tenant has typed, and
would let the tenant point the waker at any address.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from ..._kube.objects import Object, dig, is_terminating, labels_of, name_of
from ..._workloads.pods import is_ready
from .routes import RouteBackend

_PLAIN_PROTOCOLS = ("http", "kubernetes.io/ws")


class ServicePort(NamedTuple):
    service: Object
    port: Object

    @property
    def key(self) -> str:
        return f"{name_of(self.service)}:{self.port['port']}"

    def ready_addresses(self, pods: Iterable[Object]) -> Iterator[tuple[str, int]]:
        target = self.port.get("targetPort", self.port["port"])
        for pod in ready_pods(self.service, pods):
            declared = (port for container in pod["spec"]["containers"] for port in container.get("ports") or ())
            named = (port["containerPort"] for port in declared if port.get("name") == target)
            number = target if isinstance(target, int) else next(named, None)
            # On the host's network, the address is the node's, and any port there could be named.
            if number and dig(pod, "status", "podIP") and not pod["spec"].get("hostNetwork"):
                yield pod["status"]["podIP"], number


def service_port(services: Mapping[str, Object], backend: RouteBackend | None) -> ServicePort | str:
    """Return the port that a route leads to, or say why the waker cannot stand in for it."""
    if backend is None:
        return "a route is not plain HTTP to a Service of this namespace"
    service, title = services.get(backend.service), f"Service {backend.service}"
    if service is None or is_terminating(service):
        return f"{title} does not exist"
    spec = service["spec"]
    if spec.get("type") == "ExternalName" or not spec.get("selector"):
        return f"{title} selects no pods"
    if spec.get("clusterIP") == "None":  # DNS would give out the waker's addresses, also to the pods' own peers
        return f"{title} is headless"
    ports = (port for port in spec.get("ports") or () if port.get("protocol", "TCP") == "TCP")
    port = next((port for port in ports if backend.port in (port["port"], port.get("name"))), None)
    if port is None:
        return f"{title} has no port {backend.port}"
    return ServicePort(service, port) if _is_plain_http(port) else f"port {backend.port} of {title} is not plain HTTP"


def _is_plain_http(port: Object) -> bool:
    if protocol := port.get("appProtocol"):
        return protocol.lower() in _PLAIN_PROTOCOLS
    return port["port"] != 443 and not port.get("name", "").startswith(("https", "grpc"))


def ready_pods(service: Object, pods: Iterable[Object]) -> list[Object]:
    wanted = dig(service, "spec", "selector", default={}).items()
    return [pod for pod in pods if wanted <= labels_of(pod).items() and is_ready(pod)]
