"""A connection pool to one API server, with credentials that are kept fresh."""

import base64
import binascii
import json
import os
import threading
import time
from dataclasses import replace
from typing import Any

from .._base.errors import Problem
from .._base.libraries import require
from .._base.log import log
from .._base.pools import close_connections
from .connection_options import ConnectionOptions
from .destination import find_destination
from .login import ApiCredential, impersonation, obtain_credential
from .pacing import USUAL_CONCURRENCY
from .route import ApiRoute
from .throttle import Throttle

_FAILURE_MEMORY_SECONDS = 5


class Connection:
    def __init__(self, options: ConnectionOptions, concurrency: int | None) -> None:
        self._options = options
        self.throttle = Throttle(concurrency)
        self.commands_in_pods = threading.Semaphore(concurrency or USUAL_CONCURRENCY)
        """They load nodes and containers, of which the API server's answers say nothing."""
        self._lock = threading.Lock()
        self._destination = destination = find_destination(options, os.environ)
        self._route = ApiRoute(destination, options, os.environ)
        # A header is sent as Latin-1, and the server reads it as UTF-8.
        self._impersonation = [
            (name, text.encode().decode("latin-1")) for name, text in impersonation(destination.user)
        ]
        self._credential = obtain_credential(destination, persist=bool(options.persist_config))
        self._failure: tuple[float, Problem] | None = None
        self.timeout = options.request_timeout
        self.host = self._route.url
        self.address = str(self._route)
        """The server and any proxy before it, for messages."""
        self._open_pool(self._credential.certificate)
        urllib3 = require("urllib3")
        self._only_once = {
            "timeout": urllib3.Timeout(connect=self.timeout, read=self.timeout),
            "retries": urllib3.Retry(False),
            "redirect": False,
        }
        self.compresses = not destination.cluster.get("disable-compression", bool)
        self.behind_operator = _names_an_owner(self._credential.authorization)
        log.debug("cluster: %s, with the login of %s", self.address, destination.user.title)

    @property
    def warnings(self) -> list[str]:
        """Say where the cluster or the user may be another than was meant."""
        blank = [
            f"{name} is blank, as from a variable that is not set, so it does not count. This task acts on "
            f"{self.host}, with the login of {self._destination.user.title}. To leave it out, use omit."
            for name in self._options.left_blank
        ]
        return [*filter(None, [self._destination.warning]), *blank]

    def headers(self) -> Any:
        headers = {"Accept": "application/json", "User-Agent": "kubeloop"}
        if authorization := self._current().authorization:
            headers["Authorization"] = authorization
        if self._impersonation:  # which may repeat a header
            return require("urllib3").response.HTTPHeaderDict([*headers.items(), *self._impersonation])
        return headers

    def exchange(self, method: str, target: str, body: bytes | None, headers: Any) -> Any:
        """Send one request, once, and return the whole response."""
        sender, prefix = self._sender
        return sender.request(method, prefix + target, body=body, headers=headers, **self._only_once)

    def open_socket(self) -> Any:
        """Return a socket of its own to the server, for a protocol that begins with an HTTP upgrade."""
        self._current()
        return self._route.open_socket(self.pool, self.timeout)

    def renew(self, refused: str | None) -> bool:
        """Load the credentials again after a 401, and say whether that gave other ones."""
        before = self._credential
        with self._lock:
            if self._credential is before and before.authorization == refused:
                self._read_user_again()
                self._obtain()
            return self._credential != before or before.authorization != refused

    def _open_pool(self, certificate: bytes) -> None:
        self.pool = self._route.new_pool(self.throttle.pace.ceiling, certificate)
        self._sender = self._route.sender(self.pool)

    def _read_user_again(self) -> None:
        """Somebody may switch contexts while a task runs. Another cluster's login must never be sent to ours."""
        options, known = self._options, self._destination
        pinned = replace(options, context=known.context, host=None) if known.context else options
        found = find_destination(pinned, os.environ)
        if found.context == known.context and (options.host or found.server == known.server):
            self._destination = replace(known, user=found.user)

    def _current(self) -> ApiCredential:
        # Getting a credential may run an exec plugin, which must not be started by every thread at once.
        with self._lock:
            if time.time() >= self._credential.expires:
                self._obtain()
            return self._credential

    def _obtain(self) -> None:
        if self._failure and time.monotonic() < self._failure[0]:
            raise self._failure[1]
        try:
            credential = obtain_credential(self._destination, persist=bool(self._options.persist_config))
        except Problem as problem:
            self._failure = time.monotonic() + _FAILURE_MEMORY_SECONDS, problem
            raise
        if credential.certificate != self._credential.certificate:
            outdated = self.pool
            self._open_pool(credential.certificate)
            close_connections(outdated)
        self._credential = credential


def _names_an_owner(authorization: str | None) -> bool:
    """The Ansible operator's proxy is told the owner of a run through the user name of a Basic header."""
    try:
        user = base64.b64decode((authorization or "").removeprefix("Basic "), validate=True).partition(b":")[0]
        owner = json.loads(base64.urlsafe_b64decode(user))
    except (binascii.Error, ValueError):
        return False
    return isinstance(owner, dict) and "uid" in owner
