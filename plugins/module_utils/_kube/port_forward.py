"""A socket to a port of a pod, through the API server.

The client library's own port-forward has no time limit, drops the headers that impersonate a user, and finds its own
way past proxies.
"""

import contextlib
import selectors
import socket
import ssl
import threading
from collections.abc import Iterator
from typing import Any

from .._base.errors import Problem
from .._base.libraries import require
from .._base.log import log
from .client import Client
from .connection import Connection
from .connection_options import KUBERNETES
from .errors import api_error
from .objects import POD, Object, name_of, namespace_of, title_of

_PROTOCOL = "v4.channel.k8s.io"
_DATA_CHANNEL = b"\0"
_CHANNELS = 2


class ForwardFailed(Problem):
    reason = "PortForwardFailed"


def forward_port(kube: Client, pod: Object, port: int) -> socket.socket:
    """Closing the socket ends the forward. A port on which nothing listens shows as a socket that closes at once."""
    kube.reach.check_namespace(POD, namespace_of(pod), name_of(pod))
    path = kube.resource(POD).path(namespace_of(pod), name_of(pod), "portforward")
    with websocket_library(f"forward port {port} of {title_of(pod)}") as library:
        tunnel = open_websocket(library, kube.api.transport.connection, f"{path}?ports={port}")
        for _channel in range(_CHANNELS):
            tunnel.recv()  # each channel opens with the number of its port
    ours, theirs = socket.socketpair()
    threading.Thread(target=_relay, args=(library, tunnel, ours), daemon=True).start()
    return theirs


@contextlib.contextmanager
def websocket_library(attempt: str) -> Iterator[Any]:
    """Give the library, and turn its errors into ours."""
    log.debug("request: %s", attempt)
    library = require("websocket", KUBERNETES)
    try:
        yield library
    except library.WebSocketBadStatusException as error:
        raise api_error(error.status_code, error.resp_body or b"", attempt, secret=False) from error
    except (library.WebSocketException, require("urllib3").exceptions.HTTPError, OSError) as error:
        raise ForwardFailed(
            f"Cannot {attempt}: {error}. Check that every proxy before the API server lets websockets through."
        ) from error


def open_websocket(library: Any, connection: Connection, path: str) -> Any:
    headers = [f"{name}: {value.encode('latin-1').decode()}" for name, value in connection.headers().items()]
    return library.create_connection(
        "ws" + connection.host.removeprefix("http") + path,
        socket=connection.open_socket(),
        timeout=connection.timeout,
        header=headers,
        subprotocols=[_PROTOCOL],
        redirect_limit=0,
    )


def _has_read_ahead(remote: Any) -> bool:
    """Whether TLS holds data of which ``select`` knows nothing. Through an HTTPS proxy there are two layers of it."""
    if hasattr(remote, "sslobj"):
        return bool(remote.sslobj.pending() or remote.incoming.pending or _has_read_ahead(remote.socket))
    return isinstance(remote, ssl.SSLSocket) and remote.pending() > 0


def _relay(library: Any, tunnel: Any, local: socket.socket) -> None:
    """One thread serves both directions, because a TLS socket must not be used by two at once."""
    remote = tunnel.sock
    with selectors.DefaultSelector() as selector, contextlib.suppress(library.WebSocketException, OSError):
        selector.register(remote, selectors.EVENT_READ)
        selector.register(local, selectors.EVENT_READ)
        while True:
            if _has_read_ahead(remote) or selector.select()[0][0].fileobj is remote:
                opcode, frame = tunnel.recv_data(control_frame=True)
                if opcode in (library.ABNF.OPCODE_PING, library.ABNF.OPCODE_PONG):
                    continue
                if opcode != library.ABNF.OPCODE_BINARY or not frame.startswith(_DATA_CHANNEL):
                    break
                local.sendall(frame[1:])
            elif data := local.recv(1 << 15):
                tunnel.send_binary(_DATA_CHANNEL + data)
            else:
                tunnel.send_close()
                break
    tunnel.shutdown()
    # A driver says goodbye after a refused login. On a closed socket, that would raise in place of the refusal.
    with local, contextlib.suppress(OSError):
        local.shutdown(socket.SHUT_WR)
        while local.recv(1 << 15):
            pass
