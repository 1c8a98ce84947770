"""What ``--diff`` shows of a write: the fields that differ, without what we and the server keep for ourselves."""

import json
import re
from collections.abc import Collection
from typing import Any

from .names import GROUP
from .objects import CONFIG_MAP, SECRET, Object, dig

_HIDDEN = "(hidden)"
_DOMAINS = (GROUP, "idling.amazee.io", "idling.lagoon.sh", "stormforge.io", "db.anthosapis.com", "analysis.crane.io")
_MARK = re.compile(rf"(?:[a-z]+\.)?(?:{'|'.join(map(re.escape, _DOMAINS))})/([\w.-]+)")
# As the key of a mapping, also within a template's text, or at the end of a JSON patch's path.
_MARK_AS_A_KEY = re.compile(r"""(?:\\[nt]|\b)([a-z.]{1,40}(?:/[\w.-]{1,63}(?=\\?["']?\s*:)|~1[\w.-]{1,63}))""")
# The marks that people set to tell us something, by their names after the slash.
_PEOPLES_MARKS = {
    "annotations": {
        *("paused", "retry", "run-now", "awake-until", "uptime", "downtime"),
        *("idle-exclude", "idle-replicas", "quiet-for", "min-pod-age"),
    },
    "labels": {"credentials", "request", "force-idled", "force-scaled", "unidle"},
}
_SERVERS_METADATA = ("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields")
_ADVICE = "recommendedValue"


def marks_set_by(spec: Any) -> set[str]:
    """Find the labels and annotations that look like ours, and that a user's patches or templates set."""
    keys = (key.replace("~1", "/") for key in _MARK_AS_A_KEY.findall(json.dumps(spec, default=str)))
    return {key for key in keys if _MARK.fullmatch(key)}


def diffs_of(
    kind: str, header: str, before: Object | None, after: Object | None, asked: Collection[str]
) -> list[Object]:
    """Return Ansible's diffs for one write: one for its fields, and one for each file of a ConfigMap.

    ``asked`` holds the marks that the user has set, which therefore are no bookkeeping.
    """
    old, new = (_content(each, asked) for each in (before, after))
    if before and after is None:
        old = _identity(old)
    if before is None and "metadata" in new:
        new["metadata"].pop("ownerReferences", None)
    old, new = _differing(old, new)
    if kind == SECRET.kind:
        old, new = _masked(old, _HIDDEN), _masked(new, "(hidden, changed)" if before else _HIDDEN)
    files = {key: (_take(old, key), _take(new, key)) for key in _files_in(old, new)} if kind == CONFIG_MAP.kind else {}
    sides = {header: (old, new)} | {f"{header}: {key}": texts for key, texts in files.items()}
    return [
        {"before_header": title, "after_header": title, "before": was, "after": becomes}
        for title, (was, becomes) in sides.items()
        if was != becomes
    ]


def _content(obj: Object | None, asked: Collection[str]) -> Object:
    if not (obj and isinstance(obj.get("metadata"), dict)):
        return obj or {}
    metadata = {key: value for key, value in obj["metadata"].items() if key not in _SERVERS_METADATA}
    content = {key: value for key, value in obj.items() if key != "status"} | {"metadata": metadata}
    # A Recommendation's advice is the one thing that people read in a status, and the reason for the write.
    if advice := dig(obj, "status", _ADVICE):
        content["status"] = {_ADVICE: advice}
    return _unmarked(content, asked)


def _unmarked(value: Object, asked: Collection[str]) -> Object:
    """Take our marks off the object and off the templates in it."""
    kept = {key: _unmarked(each, asked) if isinstance(each, dict) else each for key, each in value.items()}
    if isinstance(metadata := kept.get("metadata"), dict):
        for section, peoples in _PEOPLES_MARKS.items():
            if isinstance(marks := metadata.pop(section, None), dict) and (
                shown := {key: each for key, each in marks.items() if key in asked or not _is_ours(key, peoples)}
            ):
                metadata[section] = shown
        if not metadata:
            del kept["metadata"]
    return kept


def _is_ours(key: str, peoples: Collection[str]) -> bool:
    mark = _MARK.fullmatch(key)
    return mark is not None and mark[1] not in peoples


def _identity(obj: Object) -> Object:
    """Of an object that goes, it is enough to know which."""
    place = {key: value for key in ("name", "namespace") if (value := dig(obj, "metadata", key))}
    return {key: obj[key] for key in ("apiVersion", "kind") if key in obj} | {"metadata": place}


def _differing(before: Any, after: Any) -> tuple[Any, Any]:
    """Drop from both sides all that is the same in both."""
    if isinstance(before, list) and isinstance(after, list):
        return _differing_items(before, after)
    if not (isinstance(before, dict) and isinstance(after, dict)):
        return before, after
    old, new = {}, {}
    for key in sorted(before.keys() | after.keys()):
        if key in before and key in after:
            if before[key] != after[key]:
                old[key], new[key] = _differing(before[key], after[key])
        elif key in before:
            old[key] = before[key]
        else:
            new[key] = after[key]
    return old, new


def _differing_items(before: list[Any], after: list[Any]) -> tuple[list[Any], list[Any]]:
    """Keep the items that differ, each with its name. A list whose items have no names of their own stays whole."""
    old, new = _by_name(before), _by_name(after)
    if old is None or new is None:
        return before, after
    has_moved = [name for name in old if name in new] != [name for name in new if name in old]
    for name in old.keys() & new.keys():
        if has_moved or old[name] != new[name]:
            old[name], new[name] = ({"name": name} | side for side in _differing(old[name], new[name]))
        else:
            del old[name], new[name]
    return list(old.values()), list(new.values())


def _by_name(items: list[Any]) -> dict[str, Object] | None:
    named = {item["name"]: item for item in items if isinstance(dig(item, "name"), str)}
    return named if len(named) == len(items) else None


def _files_in(*config_maps: Object) -> list[str]:
    sections = (each["data"] for each in config_maps if isinstance(each.get("data"), dict))
    return sorted({key for data in sections for key, text in data.items() if isinstance(text, str) and "\n" in text})


def _take(config_map: Object, key: str) -> str:
    """Take a file out, since Ansible shows only text line by line."""
    data = dict(config_map.pop("data", None) or {})
    text = str(data.pop(key, ""))
    config_map.update({"data": data} if data else {})
    # Unlike JSON, text reaches the terminal as it is.
    return "".join(char if char.isprintable() or char in "\n\t" else ascii(char)[1:-1] for char in text)


def _masked(secret: Object, mask: str) -> Object:
    """Annotations are masked too: kubectl keeps a copy of the data in one."""
    masked = {
        key: dict.fromkeys(value, mask) if key in ("data", "stringData") and isinstance(value, dict) else value
        for key, value in secret.items()
    }
    if annotations := dig(secret, "metadata", "annotations"):
        masked["metadata"] = secret["metadata"] | {"annotations": dict.fromkeys(annotations, mask)}
    return masked
