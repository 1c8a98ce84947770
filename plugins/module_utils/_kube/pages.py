"""The pages of a list. The server prepares the next one while this one is being decoded."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from typing import NamedTuple

from .._base.workers import in_background
from .errors import ApiError
from .objects import Object, dig
from .transport import Request, Transport

_RESTARTS = 3
_NO_MORE_PAGES = (None, "", "continue-not-supported")
# A list's own metadata stands before the items of a built-in kind, and after those of a custom one.
_TOKEN_AT_START = re.compile(rb'\{[^{}]*"metadata":\{[^{}]*"continue":"(\w[-\w]+)"')
_TOKEN_AT_END = re.compile(rb'"metadata":\{"continue":"(\w[-\w]+)"[^{}]*"resourceVersion":"\d+"\}\}\s*\Z')
_LONGEST_METADATA = 2000
_SECONDS_TO_SEND = 0.003


class Page(NamedTuple):
    items: list[Object]
    remaining: int
    """How many follow. Under a selector the server does not say, and this is 0."""


@dataclass(frozen=True)
class PageReply:
    content: bytes
    following: Future[PageReply] | None = None


def fetch_pages(transport: Transport, request: Request, most: int = 1) -> PageReply:
    """Return the reply to a request, and go on in the background until there are so many pages."""
    content = transport.send(request)
    if most > 1 and (token := _glimpsed_token(content)):
        return PageReply(content, in_background(lambda: fetch_pages(transport, _continued(request, token), most - 1)))
    return PageReply(content)


def pages_of(transport: Transport, request: Request, ahead: Future[PageReply] | None = None) -> Iterator[Page]:
    """Yield each page. A list whose token has expired starts over, so items may come twice."""
    token, restarts_left = None, _RESTARTS
    while True:
        try:
            reply = ahead.result() if ahead else fetch_pages(transport, _continued(request, token))
        except ApiError as error:
            if error.status != 410 or not restarts_left:
                raise
            token, ahead, restarts_left = None, None, restarts_left - 1
            continue
        if (glimpsed := _glimpsed_token(reply.content)) and not (ahead := reply.following):
            ahead = in_background(functools.partial(fetch_pages, transport, _continued(request, glimpsed)))
            # Decoding holds the interpreter from start to end, so the request must be on its way before.
            wait([ahead], _SECONDS_TO_SEND)
        page = transport.decode(request, reply.content)
        del reply  # megabytes, which would stay for as long as the items are being used
        token = (page.get("metadata") or {}).get("continue")
        ahead = ahead if glimpsed and glimpsed == token else None
        yield Page(page.pop("items", None) or [], dig(page, "metadata", "remainingItemCount", default=0))
        if token in _NO_MORE_PAGES:
            return


def _continued(request: Request, token: str | None) -> Request:
    return replace(request, query={**request.query, "continue": token}) if token else request


def _glimpsed_token(content: bytes) -> str | None:
    found = _TOKEN_AT_START.match(content[:_LONGEST_METADATA]) or _TOKEN_AT_END.search(content[-_LONGEST_METADATA:])
    token = found[1].decode() if found else None
    return None if token in _NO_MORE_PAGES else token
