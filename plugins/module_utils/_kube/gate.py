"""The one way out for writes, and so the only code that knows about check mode."""

import dataclasses
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from .._base.log import log
from .api import Api
from .errors import NotFound
from .field_managers import FIELD_MANAGER
from .journal import Action, Journal
from .objects import NAMESPACE, SECRET, Kind, Object, content_of, merged, title
from .snapshot import Snapshot
from .transport import Request

_METHODS = {"create": "POST", "evict": "POST", "patch": "PATCH", "apply": "PATCH", "delete": "DELETE"}
# Where a request carries DeleteOptions, the server reads the dry run from there and not from the URL.
_DRY_RUN_IN_BODY = {"delete": {"dryRun": ["All"]}, "evict": {"deleteOptions": {"dryRun": ["All"]}}}


@dataclass(frozen=True, kw_only=True)
class Write:
    verb: str
    kind: Kind
    namespace: str
    name: str
    body: Any
    before: Object | None = None
    content_type: str = "application/json"
    subresource: str | None = None
    strict: bool = False
    bookkeeping: bool = False
    detail: str = ""


class WriteGate:
    def __init__(self, api: Api, snapshot: Snapshot, *, check_mode: bool) -> None:
        self._api = api
        self._snapshot = snapshot
        self._check_mode = check_mode
        self.has_written = False
        """Whether anything was stored or, in check mode, would have been."""
        self.may_have_stored = False
        """Whether a real write was sent, whatever came of it."""
        self._rehearsed: dict[tuple[Kind, str, str], str] = {}

    def send(self, write: Write, journal: Journal) -> Object:
        unverified = False
        if self._check_mode:
            after, unverified = self._rehearse(write)
        else:
            self.may_have_stored = True
            self._api.forget_asked_ahead(write.kind)
            after = self._request(write, dry_run=False)
            self._remember(write, after)
        if write.verb == "patch" and not unverified and _is_no_op(write, after):
            return after
        self.has_written = True
        action = Action(write.verb, write.kind.kind, write.namespace, write.name, write.detail, unverified)
        shown = after if write.verb in ("create", "patch", "apply") else None
        if shown is not None and write.before is None and journal.keeps_diffs:
            shown = {key: write.body[key] for key in write.body if key in after}  # without the server's defaults
        if write.subresource == "scale" and isinstance(write.body, dict):
            shown = merged(write.before, {"spec": write.body.get("spec", {})})
        journal.add(dataclasses.replace(action, bookkeeping=write.bookkeeping), write.before, shown)
        return after

    def dry_run(self, write: Write) -> Object:
        return self._request(write, dry_run=True)

    def perform(self, action: Action, effect: Callable[[], object], journal: Journal, *diff: Object | None) -> None:
        """Carry out a write that does not go to the API server, such as a SQL statement."""
        if not self._check_mode:
            log.debug("request: %s %s", action.verb, title(action.kind, action.namespace, action.name))
            self.may_have_stored = True
            effect()
        self.has_written = True
        journal.add(action, *diff)

    def foretell(self, later: Callable[[], Iterable[Action]], journal: Journal) -> None:
        """List the writes that would follow a wait. A real run makes them when it gets there, and does not ask."""
        for action in later() if self._check_mode else ():
            self.has_written = True
            journal.add(dataclasses.replace(action, unverified=True))

    def _rehearse(self, write: Write) -> tuple[Object, bool]:
        key = (write.kind, write.namespace, write.name)
        earlier = self._rehearsed.get(key)
        if earlier in (None, "patch"):
            created = write.verb == "apply" and write.before is None
            self._rehearsed[key] = "create" if created else write.verb
        in_new_namespace = self._rehearsed.get((NAMESPACE, "", write.namespace)) == "create"
        # A dry run would begin from the stored object, so its reply would lose what was rehearsed before.
        only_follows_up = earlier == "patch" and write.bookkeeping and isinstance(write.body, dict)
        if earlier in (None, "patch") and not (in_new_namespace or only_follows_up):
            return self._request(write, dry_run=True), earlier is not None
        # The server cannot try a write to something that exists, or is gone, only in this rehearsal.
        return merged(write.before, write.body if isinstance(write.body, dict) else {}), True

    def _request(self, write: Write, *, dry_run: bool) -> Object:
        resource = self._api.resource(write.kind)
        body = write.body
        query = {} if write.verb == "delete" else {"fieldManager": FIELD_MANAGER}
        if write.strict:
            query["fieldValidation"] = "Strict"
        if write.verb == "apply":
            query["force"] = "true"
        if dry_run:
            query["dryRun"] = "All"
            if write.verb in _DRY_RUN_IN_BODY:
                body = merged(body, _DRY_RUN_IN_BODY[write.verb])
        request = Request(
            _METHODS[write.verb],
            resource.path(write.namespace, None if write.verb == "create" else write.name, write.subresource),
            f"{write.verb} {title(write.kind.kind, write.namespace, write.name)}",
            query,
            body,
            write.content_type,
            secret=write.kind == SECRET,
            retry_throttled=write.verb != "evict",
            kind=write.kind.kind,
        )
        try:
            return self._api.compactor.compact(write.kind, self._api.transport.send(request), write.before)
        except NotFound:
            if write.verb != "create":
                self._snapshot.note(write.kind, write.namespace, write.name, None)
            raise

    def _remember(self, write: Write, reply: Object) -> None:
        is_the_object = reply.get("kind") == write.kind.kind
        if write.verb == "delete":
            lingers = is_the_object and reply["metadata"].get("deletionTimestamp")
            self._snapshot.note(write.kind, write.namespace, write.name, reply if lingers else None)
        elif is_the_object:
            self._snapshot.note(write.kind, write.namespace, write.name, reply)


def _is_no_op(write: Write, after: Object) -> bool:
    before = write.before
    if before is None or after.get("kind") != before.get("kind"):
        return False
    if after["metadata"].get("resourceVersion") != before["metadata"].get("resourceVersion"):
        return False
    return content_of(before) == content_of(after) and before.get("status") == after.get("status")
