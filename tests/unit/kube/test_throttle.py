import threading
import time

import pytest

from ansible_collections.kubeloop.core.plugins.module_utils._kube.throttle import Throttle


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    return now


def send_all_at_once(throttle, clock, seconds, sort):
    departures = [throttle.depart() for _place in range(throttle.pace.limit)]
    clock[0] += seconds
    for departure in departures:
        throttle.arrive(departure, sort)


def threads_during_a_pause(throttle, monkeypatch):
    seen = []
    monkeypatch.setattr(time, "sleep", lambda seconds: seen.append(throttle.useful_threads()))
    throttle.pause(1)
    return seen[0]


@pytest.mark.parametrize(("slow_sort", "grows"), [("Deployment", True), ("Event", False)])
def test_a_time_is_compared_only_with_those_of_its_sort(clock, slow_sort, grows):
    throttle = Throttle(None)
    throttle.arrive(throttle.depart(), "Event")
    for _turn in range(4):
        send_all_at_once(throttle, clock, 0.05, slow_sort)
    assert (throttle.pace.limit > 10) == grows


def test_one_burst_of_refusals_is_one_cut(clock):
    throttle = Throttle(60)
    send_all_at_once(throttle, clock, 0.01, None)
    assert throttle.pace.limit == 30


def test_a_pause_frees_a_thread_unless_the_server_is_overloaded(clock, monkeypatch):
    throttle = Throttle(None)
    assert (threads_during_a_pause(throttle, monkeypatch), throttle.useful_threads()) == (11, 10)
    send_all_at_once(throttle, clock, 0.01, None)
    assert threads_during_a_pause(throttle, monkeypatch) == 10


def test_no_request_departs_beyond_the_limit():
    throttle = Throttle(1)
    first, second = throttle.depart(), threading.Thread(target=throttle.depart)
    second.start()
    second.join(0.02)
    assert second.is_alive()
    throttle.arrive(first, "any")
    second.join()
