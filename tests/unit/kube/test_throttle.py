import threading
import time

import pytest

from ansible_collections.kubeloop.core.plugins.module_utils._kube.throttle import Throttle
from tests.sandbox.processes import eventually


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    return now


def send_all_at_once(throttle, clock, seconds, **outcome):
    departures = [throttle.depart() for _place in range(throttle.pace.limit)]
    clock[0] += seconds
    for departure in departures:
        throttle.arrive(departure, **outcome)


@pytest.mark.parametrize(("slow_sort", "grows"), [("Deployment", True), ("Event", False)])
def test_a_time_is_compared_only_with_those_of_its_sort(clock, slow_sort, grows):
    throttle = Throttle(None)
    throttle.arrive(throttle.depart(), served="Event")
    for _turn in range(4):
        send_all_at_once(throttle, clock, 0.05, served=slow_sort)
    assert (throttle.pace.limit > 10) == grows


def test_one_burst_of_refusals_is_one_cut(clock):
    throttle = Throttle(60)
    send_all_at_once(throttle, clock, 0.01, refused=True)
    assert throttle.pace.limit == 30


def test_requests_without_an_answer_leave_the_limit_alone(clock):
    throttle = Throttle(None)
    for _turn in range(4):
        send_all_at_once(throttle, clock, 30)
    assert throttle.pace.limit == 10


def test_a_pause_frees_a_thread_unless_the_server_is_overloaded(clock):
    throttle = Throttle(None)
    with throttle.stepping_aside():
        assert throttle.useful_threads() == 11
    assert throttle.useful_threads() == 10
    send_all_at_once(throttle, clock, 0.01, refused=True)
    with throttle.stepping_aside():
        assert throttle.useful_threads() == 10


def test_a_place_goes_to_the_request_that_has_waited_for_it():
    throttle, order = Throttle(1), []

    def send(name):
        departure = throttle.depart()
        order.append(name)
        throttle.arrive(departure)

    first = throttle.depart()
    threading.Thread(target=send, args=["waiting"]).start()
    eventually(lambda: throttle._waiting, "a request to wait")
    assert order == []
    throttle.arrive(first)
    send("newcomer")
    assert order == ["waiting", "newcomer"]
