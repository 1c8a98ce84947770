"""Reads and writes the sandbox's etcd, as a backup and a restore do. That sets a scene in seconds, not minutes."""

import base64
import itertools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import urllib3

from tests.sandbox.control_plane import ControlPlane

_ROOT = "/registry/"
_KEYS_AT_ONCE = 20_000
_WRITES_AT_ONCE, _REQUESTS_AT_ONCE, _BATCHES = 50, 3, 30


class OpenControlPlane(ControlPlane):
    """One whose ``storage`` can be reached."""

    def _start_etcd(self):
        self.storage = Storage(super()._start_etcd())
        return self.storage.url


@dataclass
class Storage:
    """A key is given without its root, such as deployments/shop/web."""

    url: str

    def all_keys(self):
        """A page at a time, since a large scene has more than fit one message."""
        wanted = _range_of("") | {"keys_only": True, "limit": _KEYS_AT_ONCE}
        while keys := [base64.b64decode(each["key"]).decode() for each in self._call("range", wanted).get("kvs", ())]:
            yield from (key.removeprefix(_ROOT) for key in keys)
            wanted["key"] = _encoded_key(keys[-1].removeprefix(_ROOT) + "\0")

    def get(self, key):
        return base64.b64decode(self._call("range", {"key": _encoded_key(key)})["kvs"][0]["value"])

    def put_all(self, pairs):
        puts = ({"key": _encoded_key(key), "value": base64.b64encode(value).decode()} for key, value in pairs)
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            while batches := [each for _ in range(_BATCHES) if (each := list(itertools.islice(puts, _WRITES_AT_ONCE)))]:
                list(pool.map(self._put_together, batches))

    def _put_together(self, puts):
        self._call("txn", {"success": [{"request_put": each} for each in puts]})

    def delete_all(self, prefix):
        self._call("deleterange", _range_of(prefix))

    def _call(self, method, body):
        response = urllib3.request("POST", f"{self.url}/v3/kv/{method}", json=body, timeout=120)
        assert response.status == 200, response.data
        return response.json()


def _encoded_key(key):
    return base64.b64encode(f"{_ROOT}{key}".encode()).decode()


def _range_of(prefix):
    return {"key": _encoded_key(prefix), "range_end": _encoded_key(f"{prefix}\x7f")}
