"""One JSON request to the API server, with its retries.

Repeating a write is safe because each is a create under a fixed name or carries a precondition: if the first
attempt went through after all, the second one conflicts.
"""

import contextlib
import json
import random
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from .._base.budget import refuse_cut_off
from .._base.libraries import require
from .._base.log import log
from .._formats.deep_json import decode_json
from .connection import Connection
from .errors import Unreachable, api_error
from .replies import decode_objects

_ATTEMPTS = 5
_MORE_ATTEMPTS_IF_ASKED_BACK = 5
_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 60
_OUTAGE_MEMORY_SECONDS = 5
_LONGEST_WARNING = 1000
_WARNING = re.compile(r'299 \S+ "((?:[^"\\]|\\.)*)"')
_encode = json.JSONEncoder(separators=(",", ":"), default=refuse_cut_off).encode


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    purpose: str
    """What is being attempted, worded to follow "Cannot"."""
    query: Mapping[str, str] = field(default_factory=dict)
    body: Any = None
    content_type: str = "application/json"
    accept: str = "application/json"
    secret: bool = False
    retry_throttled: bool = True
    """False where 429 is an answer, as for an eviction that a disruption budget forbids."""
    kind: str = ""
    """The kind of the objects that it is about. They come with their ``managedFields`` packed."""
    is_list: bool = False
    """Its reply may come compressed, and is returned as bytes for ``decode``."""


class Transport:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._errors = require("urllib3").exceptions
        self.warnings: dict[str, str] = {}
        """What the server has warned of while it accepted a write: for each of its texts, one message."""
        self._outage: tuple[float, str] = (0.0, "")

    def send(self, request: Request) -> Any:
        attempts_left, invitations_left = _ATTEMPTS, _MORE_ATTEMPTS_IF_ASKED_BACK
        while True:
            attempts_left -= 1
            headers = self._headers(request)
            try:
                response = self._exchange(request, headers)
            except (self._errors.HTTPError, OSError) as error:
                if not attempts_left or "CERTIFICATE_VERIFY_FAILED" in str(error):
                    raise self._give_up(error) from error
                _pause(request, type(error).__name__, attempts_left)
                continue
            if response.status < 300:
                if request.method != "GET":
                    self._note_warnings(request, response.headers.getlist("Warning"))
                return response.data if request.is_list else self.decode(request, response.data)
            is_refusal, asked = _is_refusal(request, response.status), _seconds_asked(response)
            if is_refusal and asked and invitations_left:
                attempts_left, invitations_left = attempts_left + 1, invitations_left - 1
            if attempts_left and (is_refusal or response.status >= 500):
                with self.connection.throttle.stepping_aside() if is_refusal else contextlib.nullcontext():
                    _pause(request, str(response.status), attempts_left, asked)
            elif attempts_left and response.status == 401 and self.connection.renew(headers.get("Authorization")):
                log.debug("retry: %s after 401, with renewed credentials", request.purpose)
            else:
                raise api_error(response.status, response.data, request.purpose, secret=request.secret)

    def _note_warnings(self, request: Request, headers: list[str]) -> None:
        for quoted in (quoted for header in headers for quoted in _WARNING.findall(header)):
            text = "its words are withheld because they may quote Secret data" if request.secret else quoted
            text = re.sub(r"\\(.)", r"\1", text)[:_LONGEST_WARNING]
            self.warnings.setdefault(text, f"Asked to {request.purpose}, the API server warns: {text}")

    def _headers(self, request: Request) -> Any:
        headers = self.connection.headers()
        headers["Accept"] = request.accept
        if request.body is not None:
            headers["Content-Type"] = request.content_type
        if request.is_list and self.connection.compresses:
            headers["Accept-Encoding"] = "gzip"
        if request.method == "POST" and self.connection.behind_operator:
            # Told no owner, the operator's proxy adds no owner reference, so a child outlives its parent.
            headers.pop("Authorization", None)
        return headers

    def _exchange(self, request: Request, headers: Any) -> Any:
        target = request.path + (f"?{urlencode(request.query)}" if request.query else "")
        body = None if request.body is None else _encode(request.body).encode()
        throttle = self.connection.throttle
        departure = throttle.depart()
        try:
            # Once one request has given up, thousands of others need not each sit through the same retries.
            if departure.time < self._outage[0]:
                raise Unreachable(self._outage[1])
            response = self.connection.exchange(request.method, target, body, headers)
        except BaseException:
            throttle.arrive(departure)
            raise
        if _is_refusal(request, response.status):
            throttle.arrive(departure, refused=True)
        else:
            sort = request.method, request.kind, request.is_list, "dryRun" in request.query, response.status
            throttle.arrive(departure, served=sort if response.status < 500 else None)
        milliseconds = (time.monotonic() - departure.time) * 1e3
        log.debug("request: %s %s: %d in %d ms", request.method, target, response.status, milliseconds)
        return response

    def decode(self, request: Request, content: bytes) -> Any:
        try:
            return decode_objects(content, is_list=request.is_list) if request.kind else decode_json(content)
        except ValueError as error:
            raise Unreachable(
                f"{self.connection.address} does not answer like a Kubernetes API server. Check host or kubeconfig."
            ) from error

    def _give_up(self, error: Exception) -> Unreachable:
        text = str(error)
        if "CERTIFICATE_VERIFY_FAILED" in text:
            cause = "its certificate is not trusted. Set ca_cert to the cluster's CA"
        elif "timed out" in text:
            cause = f"no answer in {self.connection.timeout:g} s. Check the network, or raise request_timeout"
        else:
            cause = f"{text.rpartition(': ')[2]}. Check that the cluster is up, and kubeconfig, context and host"
        message = f"Cannot reach the API server at {self.connection.address}: {cause}."
        self._outage = time.monotonic() + _OUTAGE_MEMORY_SECONDS, message
        return Unreachable(message)


def _seconds_asked(response: Any) -> int:
    retry_after = response.headers.get("Retry-After", "")
    return int(retry_after) if retry_after.isdecimal() else 0


def _is_refusal(request: Request, status: int) -> bool:
    return status == 503 or (status == 429 and request.retry_throttled)


def _pause(request: Request, cause: str, attempts_left: int, asked: int = 0) -> None:
    back_off = _FIRST_PAUSE_SECONDS * 2 ** (_ATTEMPTS - 1 - attempts_left) * random.uniform(1, 1.5)
    seconds = min(max(back_off, asked), _LONGEST_PAUSE_SECONDS)
    log.debug("retry: %s after %s, in %.1f s, tries left: %d", request.purpose, cause, seconds, attempts_left)
    time.sleep(seconds)
