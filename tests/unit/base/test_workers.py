import threading
import time

import pytest

from ansible_collections.kubeloop.core.plugins.module_utils._base.errors import Invalid, Problem, Scope
from ansible_collections.kubeloop.core.plugins.module_utils._base.workers import Workers
from ansible_collections.kubeloop.core.plugins.module_utils._kube.errors import Conflict, Unreachable


@pytest.mark.parametrize("bound", [1, 2, 5])
def test_nested_work_keeps_its_order_and_one_bound(bound):
    workers, lock, at_work, most = Workers(bound), threading.Lock(), set(), []

    def leaf(item):
        with lock:
            at_work.add(item)
            most.append(len(at_work))
        time.sleep(0.001)
        with lock:
            at_work.remove(item)
        return item

    def branch(path):
        return leaf(path) if len(path) == 3 else workers.map(branch, [path + digit for digit in "0123"])

    assert branch("") == [[[a + b + c for c in "0123"] for b in "0123"] for a in "0123"]
    assert max(most) <= bound


@pytest.mark.parametrize("subjects", [["large"], ["small", "large"], ["large", "small"]])
def test_a_large_subject_gets_every_place_that_the_others_leave(subjects):
    workers, at_work, all_at_once = Workers(4), [], threading.Event()

    def target(number):
        at_work.append(number)
        if len(at_work) == 4:
            all_at_once.set()
        all_at_once.wait(0.05)
        at_work.remove(number)

    workers.map(lambda subject: workers.map(target, range(1000 if subject == "large" else 0)), subjects)
    assert all_at_once.is_set()


TARGET, SUBJECT, TASK, BUG = Invalid("target"), Conflict("subject", 409), Unreachable("task"), KeyError("bug")


@pytest.mark.parametrize(
    ("errors", "tolerate", "raised"),
    [
        pytest.param([TARGET], Scope.TARGET, None, id="a bad target stops no other"),
        pytest.param([TARGET, SUBJECT], Scope.TARGET, SUBJECT, id="a conflict ends the subject"),
        pytest.param([TARGET, SUBJECT], Scope.SUBJECT, None, id="unless the caller deals with it"),
        pytest.param([SUBJECT, TASK, TARGET], Scope.SUBJECT, TASK, id="the widest is raised"),
        pytest.param([TARGET, Invalid("later")], None, TARGET, id="of equals the first"),
        pytest.param([TASK, BUG], Scope.TASK, BUG, id="a bug is never tolerated"),
    ],
)
def test_every_item_is_tried_and_the_scope_says_what_an_error_ends(errors, tolerate, raised):
    tried = []

    def work(item):
        tried.append(item)
        if item != "good":
            raise item
        return item

    try:
        outcome = Workers(3).try_each(work, [*errors, "good"], tolerate=tolerate)
    except (Problem, KeyError) as error:
        outcome = error
    assert outcome == (raised or [*errors, "good"])
    assert len(tried) == len(errors) + 1


def test_the_threads_follow_a_bound_that_moves():
    bound, all_at_once, late_threads = [1], threading.Barrier(4, timeout=60), set()

    def work(number):
        if number == 0:
            bound[0] = 4
        elif number <= 4:
            all_at_once.wait()
            bound[0] = 1
        else:
            late_threads.add(threading.current_thread())

    Workers(lambda: bound[0]).map(work, range(50))
    assert late_threads == {threading.current_thread()}
