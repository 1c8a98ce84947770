"""StormForge's Experiment, whose status has room only for a phase, a count and two conditions."""

from dataclasses import replace
from typing import Any

from .._kube.client import Client
from .._kube.conditions import set_condition
from .._kube.names import GROUP
from .._kube.objects import Object, annotations_of, dig
from .._kube.stored import in_annotation
from .._loop.attempt import Attempt
from .._loop.outcomes import Outcome
from .._loop.stores import ObjectStore
from .state import SEARCH_STATE

_KEY = f"{GROUP}/search"
_ANNOTATION = replace(SEARCH_STATE, place=in_annotation(_KEY))
FAILED_CONDITION = "stormforge.io/experiment-failed"
_CONDITIONS = {"done": "stormforge.io/experiment-complete", "failed": FAILED_CONDITION}


class AnnotatedSearchStore(ObjectStore):
    """Keeps the search in an annotation, and writes it and the status in one request."""

    def status_in(self, holder: Object | None) -> Object:
        status = dict(super().status_in(holder))
        SEARCH_STATE.put(status, _ANNOTATION.read(holder))
        return status

    def write(self, kube: Client, holder: Object | None, status: Object) -> Object | None:
        if holder is None:
            return None
        _ANNOTATION.read(holder)  # raises for what is damaged or newer, which the report of that must not replace
        state = SEARCH_STATE.read(status)
        annotations = annotations_of(holder) | ({_KEY: _ANNOTATION.encode(state)} if state else {})
        theirs = {"phase": "", "activeTrials": 0} | {key: status[key] for key in status if key != "search"}
        body = [
            {"op": "add", "path": "/metadata/annotations", "value": annotations},
            {"op": "add", "path": "/status", "value": theirs},
        ]
        return kube.patch(holder, body, "json", bookkeeping=True, detail="status")


def show_phase(status: Object, phase: str) -> None:
    is_active = bool(dig(status, "search", "current"))
    status |= {"phase": "Running" if is_active else phase, "activeTrials": int(is_active)}


def show_outcome(attempt: Attempt[Any], outcome: Outcome) -> None:
    status, wanted = attempt.status, _CONDITIONS.get(outcome.state)
    status["conditions"] = [each for each in status.get("conditions") or () if dig(each, "type") == wanted]
    if wanted:
        said = {"type": wanted, "status": "True", "reason": outcome.reason, "message": outcome.message}
        set_condition(status, said, attempt.now)
        # A time that moved would be a write on each pass.
        status["conditions"][0]["lastProbeTime"] = status["conditions"][0]["lastTransitionTime"]
    else:
        del status["conditions"]
