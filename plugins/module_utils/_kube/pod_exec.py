"""Runs a command that only reads in a container. It passes no gate, so check mode runs it too."""

import contextlib
import json
from collections import defaultdict
from collections.abc import Sequence
from urllib.parse import urlencode

from .._base.errors import Problem, shown
from .client import Client
from .objects import POD, Object, dig, name_of, namespace_of, title_of
from .port_forward import open_websocket, websocket_library

_OUTPUT, _STATUS = b"\1", b"\3"
_MOST_BYTES = 1 << 16


def run_in_pod(kube: Client, pod: Object, container: str, command: Sequence[str]) -> str:
    """Return the command's output, or raise a Problem unless it is known to have succeeded."""
    kube.reach.check_namespace(POD, namespace_of(pod), name_of(pod))
    path = kube.resource(POD).path(namespace_of(pod), name_of(pod), "exec")
    query = urlencode({"container": container, "command": command, "stdout": "true"}, doseq=True)
    attempt, channels = f"run {command[0]} in {title_of(pod)}", defaultdict[bytes, bytes](bytes)
    with (
        kube.api.transport.connection.commands_in_pods,
        websocket_library(attempt) as library,
        contextlib.closing(open_websocket(library, kube.api.transport.connection, f"{path}?{query}")) as tunnel,
    ):
        while not channels[_STATUS]:
            opcode, frame = tunnel.recv_data()
            if opcode != library.ABNF.OPCODE_BINARY or sum(map(len, channels.values())) > _MOST_BYTES:
                break
            channels[frame[:1]] += frame[1:]
    status = None
    with contextlib.suppress(ValueError):
        status = json.loads(channels[_STATUS])
    if dig(status, "status") != "Success":
        raise Problem(f"Cannot {attempt}: {shown(dig(status, 'message', default='it did not end'), 200)}.")
    return channels[_OUTPUT].decode(errors="replace")
