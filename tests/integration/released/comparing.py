"""Reads all that a namespace holds, and makes the histories of twin namespaces comparable."""

import base64
import contextlib
import difflib
import json
import re
import time
import zlib
from datetime import datetime
from itertools import zip_longest

from tests.sandbox.processes import eventually

_UID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_HASH = re.compile(r"(?<![0-9A-Za-z])(?:[0-9a-f]{10}|[0-9a-f]{8})(?![0-9A-Za-z])")
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z")
_UNIX_TIME = re.compile(r"\b1\d{9}\b")
_YEAR_OF_THE_STORIES = 2025
_POD_SUFFIX = re.compile(r"-[bcdf4-9]{5,10}-[b-df-hj-np-tv-xz24-9]{5}\b")
_ADDRESS = re.compile(r"\b127(?:\.\d+){3}\b")
_EVENT_SUFFIX = re.compile(r'\.[0-9a-f]{16}"')
_COMPRESSED = "eJ"  # zlib's header, in base64
_SERVERS_OWN = {"resourceVersion", "deletionTimestamp", "creationTimestamp"}
# What is stored beside the released fields, by a key that shows where. The release passes over all of it.
_ADDED_MARKS = {f"{prefix}kubeloop.io/{name}" for prefix in ("", "f:") for name in ("layers", "claimed", "owners")}
# The release left this label on what it woke.
_ADDED_MARKS |= {"idling.amazee.io/watch", "f:idling.amazee.io/watch"}
_ADDED_MARKS |= {"kubeloop.io/idling-status", "f:kubeloop.io/idling-status"}
_ADDED_FIELDS = {
    "asleepFor": {"asleepFor", "asleepUntil"},
    "savings": {"savings"},
    "wokeFor": {"awaited"},
    "expires": {"home"},
    "stage": {"asked", "hasWritten", "following"},
    "earlier": {"hasLayers"},
    "fates": {"unproved"},
    "modifiedAt": {"change", "crashingBefore", "workloads", "values", "entryChanges"},
    "previousFile": {"file"},
    "scheduleDigest": {"nextScheduleTime", "lastSuccesses", "failures"},
    "next_schedule_time": {"kept", "last_successes", "failures"},
}
_SECTIONS = ("annotations", "labels", "metadata", "f:annotations", "f:labels", "f:metadata")
# Kubernetes' controllers write the status of these, and we never do.
_BUILT_IN = ("apps/v1/", "batch/v1/")
_TARGETS = (*_BUILT_IN, "networking.k8s.io/", "v1/ConfigMap", "v1/Secret")


def stored_in(cluster, namespace, kinds):
    """The namespace and its objects of these kinds, whole, with the fields that our field managers own."""
    found = [("v1/Namespace", cluster.get("Namespace", None, namespace))]
    found += [(kind, obj) for kind in kinds for obj in cluster.list(kind, namespace)]
    for kind, obj in found:
        obj["kind"] = kind.rpartition("/")[2]
        managers = obj["metadata"].get("managedFields", ())
        own = [each for each in managers if each["manager"].startswith("kubeloop")]
        # The release kept the fields that it had restored. Today they go back, in a write of their own.
        if kind.startswith(_TARGETS) and len(own) < len(managers):
            own = []
            obj["metadata"].pop("generation", None)
        obj["metadata"]["managedFields"] = sorted(own, key=lambda each: (each["manager"], each.get("subresource", "")))
        if kind.startswith(_BUILT_IN):
            obj.pop("status", None)
    return sorted((obj for kind, obj in found), key=_place)


def _place(obj):
    return obj["kind"], _HASH.sub("", obj["metadata"]["name"]), str(obj.get("spec", {}).get("targetRef"))


def settle(cluster, namespace):
    """Wait until Kubernetes has done all that it can for the namespace's workloads."""

    def is_settled():
        workloads = [each for kind in ("Deployment", "StatefulSet") for each in cluster.list(kind, namespace)]
        pods = cluster.list("Pod", namespace)
        going = [each for each in pods + cluster.list("ConfigMap", namespace) if _is_going(each["metadata"])]
        reported = all(pod["status"].get("containerStatuses") for pod in pods)
        return reported and not going and all(_has_come_to_rest(each, pods) for each in workloads)

    eventually(is_settled, f"the workloads of {namespace} to settle", 180)


def _is_going(metadata):
    """A finalizer of the scene's own holds an object until the story lets it go."""
    return "deletionTimestamp" in metadata and metadata.get("finalizers") != ["example.org/hold"]


def _has_come_to_rest(workload, pods):
    status, spec = workload["status"], workload["spec"]
    if status.get("observedGeneration") != workload["metadata"]["generation"]:
        return False
    own = [pod for pod in pods if spec["selector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()]
    ready = sum(pod["status"]["containerStatuses"][0]["ready"] for pod in own)
    if (status.get("replicas", 0), status.get("readyReplicas", 0)) != (len(own), ready):
        return False
    is_stuck = spec["template"]["spec"]["containers"][0]["image"].endswith((":crash", ":unready"))
    if is_stuck and spec["replicas"]:
        return status.get("updatedReplicas", 0) == len(own) - ready == 1
    return status.get("updatedReplicas", 0) == ready == len(own) == spec["replicas"]


class History:
    """All that was seen of one twin: results, writes and stored objects, as (title, value) in order."""

    def __init__(self, namespace, keeps_given_times=True):
        self.namespaces, self.entries = [namespace], []
        # In a run that waits, even a time given as `now` moves on.
        self._time = _unless_real if keeps_given_times else "<time>"

    def note(self, title, value):
        self.entries.append((title, value))

    def text(self):
        """Without what the server and the real clock chose. Hashes are still in it."""
        text = "".join(f"{title}: {json.dumps(_opened(value), indent=1)}\n" for title, value in self.entries)
        for number, namespace in enumerate(self.namespaces):
            text = text.replace(namespace, f"<namespace {number}>")
        text = _ADDRESS.sub("<address>", _TIME.sub(self._time, _UNIX_TIME.sub(_unless_real, text)))
        text = _EVENT_SUFFIX.sub('.<real time>"', _POD_SUFFIX.sub("-<random>", text))
        return _numbered(_UID, "uid", text)

    def hashes(self):
        return set(_HASH.findall(self.text()))


def assert_same(released, today, control=None):
    """Compare two twins. ``control`` is a third, which tells the hashes that differ by namespace from the rest."""
    constant = released.hashes() & control.hashes() if control else ()
    expected, actual = (_numbered(_HASH, "hash", each.text(), constant).splitlines() for each in (released, today))
    if expected != actual:
        lines = difflib.unified_diff(expected, actual, "released", "today", n=8, lineterm="")
        first = next(number for number, pair in enumerate(zip_longest(expected, actual)) if pair[0] != pair[1])
        title = next(line for line in reversed(expected[: first + 1]) if line[0].isalpha())
        raise AssertionError(f"They part at {title}\n" + "\n".join(list(lines)[:120]))


def _numbered(pattern, word, text, kept=()):
    """Number the matches as they first appear, so that it still shows which of them are equal."""
    seen = {}
    return pattern.sub(
        lambda found: found[0] if found[0] in kept else f"<{word} {seen.setdefault(found[0], len(seen))}>", text
    )


def _unless_real(found):
    """A time that comes from the option `now` is the same in all twins, and stays."""
    seconds = int(found[0]) if found[0].isdigit() else datetime.fromisoformat(found[0]).timestamp()
    if abs(seconds - time.time()) < 6 * 3600:
        return "<real time>"
    # A write is stamped with `now` plus the seconds that the task has run by then. Other digits are a hash.
    is_stamp = found[0].isdigit() and time.gmtime(seconds).tm_year == _YEAR_OF_THE_STORIES
    return f"<minute {seconds // 60:,}>" if is_stamp else found[0]


def _without_repeated_edits(items):
    """Killed between its undo Secret and its patch, the release noted the same old values again. They undo alike."""
    are_edits = all(isinstance(each, list) and len(each) == 4 and isinstance(each[0], list) for each in items)
    return [each for at, each in enumerate(items) if not (are_edits and each in items[:at])]


def _opened(value, key=None):
    """The value with its keys in order, and with what is packed into strings laid open."""
    if key in _SERVERS_OWN and value:
        return "<set>"
    if isinstance(value, list) and value[1:2] == ["waiting"]:  # a target's row, which ends with its generation
        return [*value[:9], "<generation>"]
    if isinstance(value, list):
        return [_opened(each) for each in _without_repeated_edits(value)]
    if isinstance(value, str) and value.startswith(("{", "[")):
        with contextlib.suppress(ValueError):
            return {"<JSON>": _opened(json.loads(value))}
    if isinstance(value, str) and value.startswith(_COMPRESSED):
        return {"<compressed>": _opened(zlib.decompress(base64.b64decode(value)).decode())}
    if not isinstance(value, dict):
        return value
    if value.get("path") == "/metadata/resourceVersion":
        return value | {"value": "<set>"}
    if key == "preconditions":  # the release deleted an unfinished child by its UID alone
        return {name: each for name, each in value.items() if name != "resourceVersion"}
    added = _ADDED_MARKS | {
        prefix + name
        for prefix in ("", "f:")
        for sign, fields in _ADDED_FIELDS.items()
        if prefix + sign in value
        for name in fields
    }
    names = sorted(value.keys() - added, key=lambda name: (_HASH.sub("", name), name))
    opened = {name: _opened(value[name], name) for name in names}
    return {name: each for name, each in opened.items() if name not in _SECTIONS or each not in ({}, {".": {}})}
