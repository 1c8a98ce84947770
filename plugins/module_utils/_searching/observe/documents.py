"""Fetching the JSON of a jsonpath metric.

A Service is reached by a port forward to one of its pods. That works from outside the cluster, and cannot be pointed
at another host by a name, an endpoint or a redirect.
"""

import contextlib
import http.client
import socket
import threading
from typing import Any

from ..._base.errors import Problem
from ..._formats.deep_json import decode_json
from ..._kube.client import Client
from ..._kube.objects import POD, SERVICE, Object, dig, title
from ..._kube.port_forward import forward_port
from ..._kube.selectors import from_label_selector
from ..._workloads.pods import is_ready
from ..decide.addresses import MetricAddress

_SECONDS = 10
_MOST_BYTES = 1 << 20


class NoValueYet(Problem):
    """A metric has no value now, and may have one in a moment."""

    reason = "MetricFailed"


def fetch_document(kube: Client, address: MetricAddress) -> Any:
    connect = http.client.HTTPSConnection if address.is_secure else http.client.HTTPConnection
    try:
        with contextlib.closing(connect(address.host, address.port, timeout=_SECONDS)) as connection:
            if address.namespace:
                connection.sock = forward_port(kube, *_behind_service(kube, address))
            else:
                connection.connect()
            status, body = _get(connection, address.path)
    except (OSError, UnicodeError, http.client.HTTPException) as error:
        raise NoValueYet(f"{address.host} gave no answer ({type(error).__name__}). Check the url.") from error
    if status != http.client.OK or len(body) > _MOST_BYTES:
        said = f"answered {status}" if status != http.client.OK else "sent more than 1 MiB"
        raise NoValueYet(f"{address.host} {said}. Check the url.")
    try:
        return decode_json(body)
    except ValueError as error:
        raise NoValueYet(f"{address.host} sent no JSON. Check the url.") from error


def _get(connection: http.client.HTTPConnection, path: str) -> tuple[int, bytes]:
    """The time limit is for the whole exchange, so that a server which trickles cannot hold the runner."""
    line = connection.sock

    def hang_up() -> None:
        with contextlib.suppress(OSError):
            line.shutdown(socket.SHUT_RDWR)

    timer = threading.Timer(_SECONDS, hang_up)
    timer.start()
    try:
        connection.request("GET", path, headers={"Accept": "application/json"})
        with connection.getresponse() as response:
            return response.status, response.read(_MOST_BYTES + 1)
    finally:
        timer.cancel()


def _behind_service(kube: Client, address: MetricAddress) -> tuple[Object, int]:
    """Return a ready pod of the Service, and the port at which it serves."""
    service = kube.find(SERVICE, address.namespace, address.host)
    labels = dig(service, "spec", "selector")
    pods = kube.select(POD, address.namespace, from_label_selector({"matchLabels": labels})) if labels else []
    ports = [each["targetPort"] for each in dig(service, "spec", "ports", default=[]) if each["port"] == address.port]
    for pod in filter(is_ready, pods if ports else []):
        declared = (port for each in pod["spec"]["containers"] for port in each.get("ports", ()))
        number = next((each["containerPort"] for each in declared if each.get("name") == ports[0]), ports[0])
        if isinstance(number, int):
            return pod, number
    named = title(SERVICE.kind, address.namespace, address.host)
    raise NoValueYet(f"{named} has no ready pod for port {address.port}. Check the url.")
