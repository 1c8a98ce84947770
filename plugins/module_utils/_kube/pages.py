"""The pages of a list. The server prepares the next one while this one is being decoded."""

import re
import threading
from collections.abc import Iterator
from concurrent.futures import Future, wait
from dataclasses import replace

from .errors import ApiError
from .objects import Object
from .transport import Request, Transport

_RESTARTS = 3
_NO_MORE_PAGES = (None, "", "continue-not-supported")
# A list's own metadata stands before the items of a built-in kind, and after those of a custom one.
_TOKEN_AT_START = re.compile(rb'\{[^{}]*"metadata":\{[^{}]*"continue":"(\w[-\w]+)"')
_TOKEN_AT_END = re.compile(rb'"metadata":\{"continue":"(\w[-\w]+)"[^{}]*"resourceVersion":"\d+"\}\}\s*\Z')
_LONGEST_METADATA = 2000
_SECONDS_TO_SEND = 0.003


def pages_of(transport: Transport, request: Request) -> Iterator[list[Object]]:
    """Yield the items of each page. A list whose token has expired starts over, so items may come twice."""
    token, restarts_left = None, _RESTARTS
    ahead: Future[bytes] | None = None
    while True:
        try:
            content = ahead.result() if ahead else transport.send(_continued(request, token))
        except ApiError as error:
            if error.status != 410 or not restarts_left:
                raise
            token, ahead, restarts_left = None, None, restarts_left - 1
            continue
        glimpsed = _glimpsed_token(content)
        ahead = _send_ahead(transport, _continued(request, glimpsed)) if glimpsed else None
        page = transport.decode(request, content)
        token = (page.get("metadata") or {}).get("continue")
        ahead = ahead if glimpsed == token else None
        yield page.pop("items", None) or []
        if token in _NO_MORE_PAGES:
            return


def _continued(request: Request, token: str | None) -> Request:
    return replace(request, query={**request.query, "continue": token}) if token else request


def _glimpsed_token(content: bytes) -> str | None:
    found = _TOKEN_AT_START.match(content[:_LONGEST_METADATA]) or _TOKEN_AT_END.search(content[-_LONGEST_METADATA:])
    token = found[1].decode() if found else None
    return None if token in _NO_MORE_PAGES else token


def _send_ahead(transport: Transport, request: Request) -> Future[bytes]:
    reply: Future[bytes] = Future()

    def send() -> None:
        try:
            reply.set_result(transport.send(request))
        except Exception as error:  # it belongs to the caller's thread
            reply.set_exception(error)

    threading.Thread(target=send, daemon=True).start()
    # Decoding holds the interpreter from start to end, so the request must be on its way before.
    wait([reply], _SECONDS_TO_SEND)
    return reply
