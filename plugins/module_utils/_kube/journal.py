"""What was written on behalf of one subject, in the form that results and --diff show."""

from dataclasses import dataclass, field, replace
from typing import Any

from .diffs import diffs_of, marks_set_by
from .names import GROUP
from .objects import Object, dig, title

_STORE_LABELS = (f"{GROUP}/record", f"{GROUP}/undo")


@dataclass(frozen=True)
class Action:
    verb: str
    kind: str
    namespace: str
    name: str
    detail: str = ""
    unverified: bool = False
    """Check mode could not try it, or not on the state that earlier steps would have left."""
    bookkeeping: bool = False
    """Status, records and claims: a change, but listed only when nothing else happened."""
    is_on_a_store: bool = False
    """It is written to a record or an undo Secret."""

    def as_result(self) -> dict[str, Any]:
        extras = {"detail": self.detail, "unverified": self.unverified}
        return {"verb": self.verb, "kind": self.kind, "namespace": self.namespace, "name": self.name} | {
            key: value for key, value in extras.items() if value
        }


@dataclass
class Journal:
    keeps_diffs: bool = False
    actions: list[Action] = field(default_factory=list)
    diffs: list[dict[str, Any]] = field(default_factory=list)
    _asked_marks: set[str] = field(default_factory=set)

    def note_spec(self, manifest: Object | None) -> None:
        """Take in what the user has written. Whatever that sets shows in a diff, even if it looks like our own."""
        if self.keeps_diffs:
            self._asked_marks |= marks_set_by(dig(manifest, "spec"))

    def add(self, action: Action, before: Object | None = None, after: Object | None = None) -> None:
        if any(dig(before or after, "metadata", "labels", label) for label in _STORE_LABELS):
            action = replace(action, is_on_a_store=True)
        self.actions.append(action)
        if self.keeps_diffs and not (action.bookkeeping or action.is_on_a_store):
            header = title(action.kind, action.namespace, action.name)
            self.diffs += diffs_of(action.kind, header, before, after, self._asked_marks)

    def listed(self) -> list[Action]:
        return [action for action in self.actions if not action.bookkeeping] or self.actions[-1:]
