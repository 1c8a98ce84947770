"""Makes a server on loopback seem far away, or overloaded. Each relay is a process of its own, with one thread."""

import asyncio
import collections
import contextlib
import itertools
import re
import socket
import ssl
import sys
from urllib.parse import urlsplit

from tests.sandbox.processes import CHECKOUT, free_port

ROUND_TRIP_SECONDS = 0.04
_HOST = "127.0.0.1"
_BACKLOG = 1024
_REFUSE_EVERY = 10
_WORDS = b"Too many requests, please try again later.\n"
_REFUSAL = b"HTTP/1.1 429 Too Many Requests\r\nRetry-After: 1\r\nContent-Length: %d\r\n\r\n%s" % (len(_WORDS), _WORDS)


def far_away(processes, url):
    """Return an address of the server at which each round trip takes 40 ms, those of TCP and TLS included."""
    return _start(processes, url)


def overloaded(control_plane):
    """Return an address of the API server that answers every tenth request as its priority and fairness would."""
    return _start(control_plane, control_plane.cluster.url, control_plane.folder / "certificates")


def _start(processes, url, *certificates):
    server, port = urlsplit(url), free_port()

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex((_HOST, port)) == 0

    command = [sys.executable, "-m", __name__, str(port), str(server.port), *certificates]
    processes.wait_until_up(processes.start(f"relay-{port}", command, cwd=CHECKOUT), listens)
    return f"{server.scheme}://{_HOST}:{port}"


class _DelayedEnd(asyncio.Protocol):
    """Passes what it receives to the other end, half a round trip later. An empty chunk closes that end."""

    def __init__(self, other=None):
        self.other, self.transport = other, None
        self.not_before, self._chunks, self._loop = 0, collections.deque(), asyncio.get_running_loop()

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self._chunks.append(data)
        self._loop.call_at(max(self._loop.time(), self.not_before) + ROUND_TRIP_SECONDS / 2, self._pass_on)

    def connection_lost(self, error):
        self.data_received(b"")

    def _pass_on(self):
        chunk, onward = self._chunks.popleft(), self.other.transport
        if onward is None:  # the server has not accepted yet
            self._chunks.appendleft(chunk)
            self._loop.call_later(0.001, self._pass_on)
        elif not chunk:
            onward.close()
        elif not onward.is_closing():
            onward.write(chunk)


async def _delay(port, server_port):
    loop, connecting = asyncio.get_running_loop(), set()

    def accept():
        client = _DelayedEnd()
        client.other, client.not_before = _DelayedEnd(client), loop.time() + ROUND_TRIP_SECONDS
        connecting.add(task := loop.create_task(loop.create_connection(lambda: client.other, _HOST, server_port)))
        task.add_done_callback(connecting.discard)
        return client

    await (await loop.create_server(accept, _HOST, port, backlog=_BACKLOG)).serve_forever()


async def _refuse_some(port, server_port, certificates):
    own, trust = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context(cafile=f"{certificates}.crt")
    own.load_cert_chain(f"{certificates}.crt", f"{certificates}.key")
    count = itertools.count(1)

    async def pass_replies(from_server, to_client):
        with contextlib.suppress(OSError), contextlib.closing(to_client):
            while data := await from_server.read(1 << 20):
                to_client.write(data)

    async def serve(from_client, to_client):
        from_server, to_server = await asyncio.open_connection(_HOST, server_port, ssl=trust, limit=1 << 20)
        replies = asyncio.create_task(pass_replies(from_server, to_client))
        with contextlib.suppress(OSError, asyncio.IncompleteReadError), contextlib.closing(to_server):
            while head := await from_client.readuntil(b"\r\n\r\n"):
                length = re.search(rb"\ncontent-length: *(\d+)", head.lower())
                body = await from_client.readexactly(int(length[1]) if length else 0)
                if next(count) % _REFUSE_EVERY:
                    to_server.write(head + body)
                else:
                    to_client.write(_REFUSAL)
        await replies

    await (await asyncio.start_server(serve, _HOST, port, ssl=own, backlog=_BACKLOG)).serve_forever()


if __name__ == "__main__":
    ports, folder = map(int, sys.argv[1:3]), sys.argv[3:]
    asyncio.run(_refuse_some(*ports, f"{folder[0]}/apiserver") if folder else _delay(*ports))
