"""When the event source asks for a pass."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.kubeloop.core.plugins.module_utils._receipts.state import PassEnding
from ansible_collections.kubeloop.core.plugins.plugin_utils._events.pacing import Pacer
from ansible_collections.kubeloop.core.plugins.plugin_utils._events.settings import read_settings


def play(until, changes=(), takes=1, ending=None, unanswered=(), **options):
    """Return the time and the event of each request. Passes run one after the other; with no ``takes`` they die."""
    pacer, asked, free_at = Pacer(read_settings({"quiet_for": "250ms", "receipts": True} | options, {}), 0), [], 0
    coming = [(at, pacer.note_change, {"name": str(at)}) for at in changes]
    now = 0
    while True:
        coming.sort(key=lambda each: each[0])
        if coming and coming[0][0] <= max(now, pacer.next_at):
            now, note, what = coming.pop(0)
            note(what, now)
        elif (now := max(now, pacer.next_at)) > until:
            return asked
        else:
            asked.append((now, pacer.ask(ticket := str(len(asked)), "ops", now)["kubeloop"]))
            if takes and int(ticket) not in unanswered:
                free_at = max(now, free_at) + takes
                coming.append((free_at, pacer.note_ending, PassEnding(ticket, **ending or {})))


def every(seconds, begin, end):
    return list(itertools.takewhile(lambda at: at < end, itertools.count(begin, seconds)))


SITUATIONS = {
    "quiet": ({"until": 700}, {301: "timer", 602: "timer"}),
    "one change": ({"until": 99, "changes": [10]}, {10.25: "change"}),
    "a burst": ({"until": 99, "changes": every(0.125, 10, 11)}, {11.125: "change"}),
    "steady change": ({"until": 15, "changes": every(0.125, 10, 99)}, {12: "change", 14.125: "change"}),
    "changes during a pass": ({"until": 99, "changes": [1, 5, 9], "takes": 20}, {20: "change"}),
    "a slot": ({"until": 50, "ending": {"requeue_after": 40}}, {41: "due"}),
    "a slot after the timer": ({"until": 400, "ending": {"requeue_after": 4000}}, {301: "timer"}),
    "a slot that is due already": ({"until": 4, "ending": {"requeue_after": 0}}, {2: "due", 4: "due"}),
    "passes that fail": (
        {"until": 950, "ending": {"has_failed": True}},
        dict.fromkeys([6, 17, 38, 79, 160, 321], "retry") | {622: "timer", 923: "timer"},
    ),
    "failures beside a slot": (
        {"until": 70, "ending": {"has_failed": True, "requeue_after": 15}},
        {6: "retry", 17: "retry", 33: "due", 49: "due", 65: "due"},
    ),
    "failures that ask to be repeated at once": (
        {"until": 20, "ending": {"has_failed": True, "requeue_after": 1}},
        dict.fromkeys([6, 12, 18], "due"),
    ),
    "a mend does not wait for the retry": (
        {"until": 30, "changes": [20], "ending": {"has_failed": True}},
        {6: "retry", 17: "retry", 20.25: "change"},
    ),
    "passes that die": (
        {"until": 1100, "takes": None, "changes": every(7, 1, 1100)},
        dict.fromkeys([60, 180, 420, 720, 1020], "retry"),
    ),
    "slow passes are learnt": ({"until": 1000, "takes": 100}, {60: "retry", 500: "timer", 900: "timer"}),
    "a rulebook that never answers": (
        {"until": 400, "takes": None, "changes": [1, 5, 70], "receipts": None},
        dict.fromkeys([1.25, 5.25, 70.25], "change") | {370.25: "timer"},
    ),
    "a rulebook that answers unasked": (
        {"until": 90, "takes": 20, "changes": [30, 35, 40], "receipts": None, "ending": {"requeue_after": 15}},
        {30.25: "change", 50.25: "change", 85.25: "due"},
    ),
    "a rulebook that stops answering": (
        {"until": 200, "changes": [10, 20, 80], "unanswered": range(1, 9), "receipts": None},
        {10.25: "change", 70.25: "retry", 80.25: "change"},
    ),
    "no receipts": (
        {"until": 400, "takes": None, "changes": [1], "receipts": False},
        {1.25: "change", 301.25: "timer"},
    ),
}


@pytest.mark.parametrize(("situation", "expected"), SITUATIONS.values(), ids=SITUATIONS)
def test_passes_are_asked_for(situation, expected):
    assert {at: event["cause"] for at, event in play(**situation)} == {0: "start"} | expected


def test_a_receipt_for_another_source_means_nothing():
    pacer = Pacer(read_settings({"receipts": True}, {}), 0)
    pacer.ask("mine", "ops", 0)
    pacer.note_ending(PassEnding("theirs", requeue_after=1), 1)
    assert pacer.next_at == 60


def test_the_first_receipt_ends_a_flood_however_late_it_is():
    asked = play(1000, changes=every(2, 1, 1000), takes=50, receipts=None)
    assert [at for at, _ in asked if 50 < at < 300] == []


def test_an_event_names_each_object_once_and_only_a_few():
    (_, (_, event)) = play(99, changes=[1, 1, *every(0.125, 2, 9)], takes=10)
    assert len(event["objects"]) == len({each["name"] for each in event["objects"]}) == 20


@given(st.lists(st.integers(1, 800).map(lambda eighths: eighths / 8), max_size=60), st.integers(1, 30), st.booleans())
def test_every_change_soon_gets_a_pass_and_passes_never_queue(changes, takes, has_failed):
    times = [at for at, _ in play(200, changes, takes, {"has_failed": has_failed})]
    assert all(any(change <= at <= change + max(takes, 2) for at in times) for change in changes)
    assert all(later - earlier >= takes for earlier, later in itertools.pairwise(times))
