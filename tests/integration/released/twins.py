"""Plays a story in twin namespaces, pass by pass, each with the released code or with today's."""

import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from tests.integration.released.comparing import History, settle, stored_in
from tools.generate import controller_of

_NAMED_WRITES = re.compile(r"^(patched|reverted|created|deleted|evicted|set|reset|reloaded) .*?\. ")
KINDS = ("v1/ConfigMap", "v1/Secret", "apps/v1/Deployment", "apps/v1/StatefulSet")


@dataclass
class Pass:
    """One run with ``wait: false``. ``reason`` is what the release reports, which keeps the story true to its name."""

    reason: str
    options: dict = field(default_factory=dict)
    before: Callable | None = None
    """What somebody else does to the twin first."""


@dataclass
class Story:
    module: str
    set_scene: Callable
    """Fills a twin's namespace, and returns the options that all its passes share."""
    passes: list[Pass]
    stores: list[str]
    """Names of the stored state that the story is there to cover."""
    kinds: tuple = ()


class Twin:
    """The release runs the passes before number ``handover``, and today's code the rest. None is never."""

    def __init__(self, stage, story, handover=None):
        self.stage, self.cluster, self.handover = stage, stage.cluster, handover
        self.namespace = stage.new_namespace()
        self.history, self.reasons, self.write_counts = History(self.namespace), [], []
        self.catch_up = lambda: None
        """A scene sets this to wait for, or play, whatever else reacts to a pass."""
        self.options = story.set_scene(self)

    def create(self, *objects):
        return [self.cluster.create(obj, self.namespace) for obj in objects]

    def patch(self, kind, name, body, **how):
        self.cluster.patch(kind, self.namespace, name, body, **how)

    def settle(self):
        self.catch_up()
        settle(self.cluster, self.namespace)


@dataclass
class Cut:
    """The release is killed at a write of a pass, which is then run again."""

    number: int
    write: int
    stored: bool


class Stage:
    def __init__(self, request, release):
        self.release, self.fixture = release, request.getfixturevalue
        self.control_plane, self.run = self.fixture("control_plane"), self.fixture("run")
        self.cluster, self.new_namespace = self.control_plane.cluster, self.fixture("new_namespace")

    def play(self, story, twins, cut=None):
        for number, step in enumerate(story.passes):
            if step.before:
                for twin in twins:
                    twin.settle()
                    step.before(twin)
            if cut and cut.number == number:
                self._run_in_all(story, twins, number, cut)
            self._run_in_all(story, twins, number)

    def _run_in_all(self, story, twins, number, cut=None):
        for twin in twins:
            twin.settle()
        with self.control_plane.standing_still():
            for twin in twins:
                self._run(story, twin, number, cut)

    def _run(self, story, twin, number, cut):
        is_todays = not cut and twin.handover is not None and number >= twin.handover
        controller = (controller_of if is_todays else self.release.controller_of)(story.module)
        proxy = self.run.proxy
        proxy.reset()
        if cut:
            proxy.cut_at_write(cut.write, stored=cut.stored)
        options = {"wait": False, "concurrency": 1, "allow_future_now": True, "fails": None}
        result = self.run(controller, **(options | twin.options | story.passes[number].options))
        if not cut:
            twin.reasons.append(" ".join(each["reason"] for each in result.get("reconciled", ())) or result.get("msg"))
            writes = [each for each in proxy.writes if "managedFields" not in str(each.body)]
            twin.write_counts.append(len(proxy.writes))
            twin.history.note(f"the result of pass {number}", _without_named_writes(result))
            twin.history.note(f"the writes of pass {number}", [_described(each) for each in writes])
        twin.history.note(
            f"the state after pass {number}", stored_in(self.cluster, twin.namespace, KINDS + story.kinds)
        )


def cuts_of(twin):
    """Every place at which the twin's run could have been killed."""
    return [
        Cut(number, write, stored)
        for number, count in enumerate(twin.write_counts)
        for write, stored in itertools.product(range(1, count + 1), (False, True))
    ]


def _without_named_writes(result):
    """Today, some messages begin with what was written. The release's words follow."""
    entries = [each | {"message": _NAMED_WRITES.sub("", each["message"])} for each in result.get("reconciled", ())]
    return result | {"reconciled": entries}


def _described(request):
    return {
        "request": f"{request.method} {request.path}",
        "query": request.query,
        "type": request.headers["Content-Type"],
        "body": request.body or None,
    }
