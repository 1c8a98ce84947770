"""Sends requests as cheaply as Python can: no library above http.client, and no reply parsed but the lists."""

import contextlib
import gc
import gzip
import http.client
import json
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple
from urllib.parse import urlsplit

_JSON = "application/json"
_ONLY_METADATA = f"{_JSON};as=PartialObjectMetadata;g=meta.k8s.io;v=v1"


class BareWrite(NamedTuple):
    method: str
    path: str
    body: dict
    content_type: str = _JSON


class BareClient:
    """Each thread has a connection of its own, which it opens when it first needs it."""

    def __init__(self, stage, link, threads):
        self._server, self._token = urlsplit(link.url), stage.token
        self._trust = ssl.create_default_context(cafile=stage.ca_file)
        self._own, self._open = threading.local(), contextlib.ExitStack()
        self._pool = ThreadPoolExecutor(threads)

    def __enter__(self):
        gc.disable()  # parsed JSON has no cycles
        return self

    def __exit__(self, *exception):
        self._pool.shutdown()
        self._open.close()
        gc.enable()

    def read_lists(self, paths, compressed):
        """Side by side, and each in one piece."""

        def read(path):
            reply, data = self._send("GET", path, None, {"Accept-Encoding": "gzip" if compressed else "identity"})
            json.loads(gzip.decompress(data) if reply.getheader("Content-Encoding") else data)

        list(self._pool.map(read, paths))

    def write(self, chains):
        """The writes of a chain follow one another. Only a dry run asks for more than metadata in return."""

        def send(chain):
            for each in chain:
                headers = {
                    "Content-Type": each.content_type,
                    "Accept": _JSON if "dryRun" in each.path else _ONLY_METADATA,
                }
                self._send(each.method, each.path, json.dumps(each.body).encode(), headers)

        list(self._pool.map(send, chains))

    def _send(self, method, path, body, headers):
        if not hasattr(self._own, "connection"):
            opened = http.client.HTTPSConnection(self._server.hostname, self._server.port, context=self._trust)
            self._own.connection = self._open.enter_context(contextlib.closing(opened))
        while True:
            self._own.connection.request(method, path, body, headers | {"Authorization": f"Bearer {self._token}"})
            reply = self._own.connection.getresponse()
            data = reply.read()
            if reply.status != 429:
                assert reply.status < 300, data
                return reply, data
            time.sleep(int(reply.getheader("Retry-After")))
