"""Requests to a sink. Its URL is a secret, so no error repeats it, nor what the library or the server has said."""

import contextlib
import time
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import SplitResult, unquote

from ...module_utils._base.errors import Problem
from ...module_utils._base.libraries import require
from ...module_utils._base.pools import close_connections
from ...module_utils._base.workers import in_background
from ...module_utils._prometheus.proxies import proxy_for

TOO_SLOW = "it gave no answer in time. Check it, or raise reconcile_sink_timeout."
_CHUNK_BYTES = 1024


class SinkRefused(Problem):
    """The sink has answered, with anything but success."""


@dataclass(frozen=True)
class Deadline:
    at: float

    @property
    def seconds_left(self) -> float:
        return max(self.at - time.monotonic(), 0.001)

    def part(self, share: float) -> "Deadline":
        """Return one that leaves time for the steps after it."""
        return Deadline(time.monotonic() + self.seconds_left * share)


@dataclass(frozen=True)
class Endpoint:
    url: SplitResult = field(repr=False)

    @property
    def without_login(self) -> SplitResult:
        return self.url._replace(netloc=self.url.netloc.rpartition("@")[2], fragment="")

    def send(self, method: str, deadline: Deadline, path: str = "", body: str | None = None, media: str = "") -> bytes:
        """Make one attempt. The next pass is the retry. Only a GET of a path has an answer that is worth reading."""
        # The library's time limit holds neither for a name server nor for an answer that trickles in.
        answer = in_background(lambda: self._ask(method, deadline, path, body, media))
        try:
            return answer.result(deadline.seconds_left)
        except TimeoutError:
            raise Problem(TOO_SLOW) from None

    def _ask(self, method: str, deadline: Deadline, path: str, body: str | None, media: str) -> bytes:
        urllib3, target = require("urllib3"), self.without_login
        if path:
            target = target._replace(path=target.path.rstrip("/") + path)
        login = self.url.username and f"{unquote(self.url.username)}:{unquote(self.url.password or '')}"
        headers = urllib3.make_headers(user_agent="kubeloop", accept_encoding="gzip", basic_auth=_as_latin_1(login))
        pool = self._new_pool(urllib3)
        try:
            response = pool.request(
                method,
                target.geturl(),
                body=body and body.encode(errors="replace"),
                headers=headers | ({"Content-Type": media} if media else {}),
                timeout=urllib3.Timeout(total=deadline.seconds_left),
                retries=False,
                redirect=False,
                preload_content=False,
            )
            with contextlib.closing(response):
                content = _read(response, deadline) if method == "GET" and path else b""
        except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
            raise Problem(_cause(error, urllib3.exceptions)) from None
        finally:
            close_connections(pool)
        if response.status >= 300:
            remedy = "Give the URL that it redirects to" if response.status < 400 else "Check the URL, and the server"
            raise SinkRefused(f"it answered {response.status}. {remedy}.")
        return content

    def _new_pool(self, urllib3: Any) -> Any:
        try:
            proxy = proxy_for(self.url.geturl())
        except Problem:
            raise Problem(f"{self.url.scheme.upper()}_PROXY is not like http://host:port. Correct it.") from None
        if proxy is None:
            return urllib3.PoolManager()
        login = urllib3.make_headers(proxy_basic_auth=_as_latin_1(proxy.login))
        return urllib3.ProxyManager(proxy.url, proxy_headers=login)


def _read(response: Any, deadline: Deadline) -> bytes:
    chunks = []
    for chunk in response.stream(_CHUNK_BYTES):
        if time.monotonic() > deadline.at:
            raise Problem(TOO_SLOW)
        chunks.append(chunk)
    return b"".join(chunks)


def _as_latin_1(login: str | None) -> str | None:
    """The library sends a login as Latin-1, and servers read it as UTF-8."""
    return login.encode().decode("latin-1") if login else None


def _cause(error: Exception, errors: Any) -> str:
    if isinstance(error, errors.ProxyError):
        return "the proxy does not let it through. Check HTTPS_PROXY, HTTP_PROXY and NO_PROXY."
    if isinstance(error, errors.SSLError):
        return "there is no trusted TLS connection. Check the scheme, or name the CA's file in SSL_CERT_FILE."
    if isinstance(error, errors.TimeoutError) and not isinstance(error, errors.NewConnectionError):
        return TOO_SLOW
    cause = error.__cause__.strerror if isinstance(error.__cause__, OSError) else None
    return f"it cannot be reached ({cause or 'the connection broke'}). Check the URL, and the server."
