"""How writes are put into words, and when a wait is worth a line."""

from dataclasses import replace

import pytest

from ansible_collections.kubeloop.core.plugins.module_utils._kube.journal import Action, Journal
from ansible_collections.kubeloop.core.plugins.module_utils._kube.objects import Kind
from ansible_collections.kubeloop.core.plugins.module_utils._loop.outcomes import deferred, done, failed, waiting
from ansible_collections.kubeloop.core.plugins.module_utils._loop.subjects import Subject, SubjectReport
from ansible_collections.kubeloop.core.plugins.module_utils._loop.waits import WaitTeller
from ansible_collections.kubeloop.core.plugins.module_utils._loop.wording import as_made, as_rehearsed


def report(outcome, *actions, name="x"):
    place = {"kind": Kind("v1", "Trial"), "namespace": "shop", "name": name}
    subject = Subject(**place, origin="task", manifest={}, read_spec=None)
    return SubjectReport(subject, Journal(actions=list(actions)), outcome)


def write(verb, kind, name, detail="", namespace="shop", **more):
    return Action(verb, kind, namespace, name, detail, **more)


DONE = done("Done", "All is done.")
WEB = write("patch", "Deployment", "web")
STATUS = write("patch", "Trial", "x", "status", bookkeeping=True)
REHEARSALS = {
    "nothing to do": (DONE, [], "All is done."),
    "one write": (DONE, [write("create", "Job", "a"), STATUS], "would create Job a."),
    "with its cause": (replace(DONE, why="It is due."), [WEB], "would patch Deployment web. It is due."),
    "many of a kind": (
        DONE,
        [write("patch", "Deployment", name, f"replicas {n} to 0") for n, name in enumerate("abc", 1)],
        "would scale 3 Deployments.",
    ),
    "two, one of them elsewhere": (
        DONE,
        [write("delete", "Ingress", "a"), write("delete", "Ingress", "b", namespace="other")],
        "would delete Ingresses a and other/b.",
    ),
    "a new object counts once": (
        DONE,
        [write("create", "Job", "a"), write("patch", "Job", "a")],
        "would create Job a.",
    ),
    "statements": (
        DONE,
        [write("patch", "ConfigMap", "c", "my.cnf"), write("set", "Pod", "db-0", "a=1")],
        "would patch ConfigMap c (my.cnf), set a=1 on Pod db-0.",
    ),
    "notes on the subject give way": (DONE, [write("patch", "Trial", "x"), WEB], "would patch Deployment web."),
    "a wait": (waiting("W", "No pod yet."), [WEB], "would patch Deployment web, and then wait: No pod yet."),
    "only the status": (deferred("D", "It sleeps."), [STATUS], "would update its status. It sleeps."),
    "a removal": (
        replace(DONE, why=""),
        [write("delete", "ConfigMap", "r", is_on_a_store=True)],
        "would remove its record.",
    ),
    "a refusal": (failed("F", "It is wrong."), [STATUS], "It is wrong."),
    "a failure after a write": (
        failed("F", "It broke."),
        [write("patch", "Deployment", "web", "reverse patch")],
        "would revert Deployment web, and then fail: It broke.",
    ),
    "what rests on the writes of others": (replace(DONE, why="Two are due."), [], "Two are due."),
}


@pytest.mark.parametrize(("outcome", "actions", "message"), REHEARSALS.values(), ids=REHEARSALS)
def test_a_rehearsal_says_would(outcome, actions, message):
    assert as_rehearsed(report(outcome, *actions)) == replace(outcome, message=message)


def test_a_real_run_names_its_writes_where_the_message_does_not():
    actions = WEB, write("evict", "Pod", "db-0"), write("set", "Pod", "db-1", "a=1")
    said = as_made(report(replace(DONE, omits_writes=True), *actions)).message
    assert said == "patched Deployment web, evicted Pod db-0, set a=1 on Pod db-1. All is done."
    assert as_made(report(DONE, *actions)) == DONE


def seconds_with_a_line(message_at, length):
    teller = WaitTeller()
    return [at for at in range(length) if teller.line([report(waiting("W", message_at(at)))], at)]


def test_a_wait_is_told_when_it_moves_and_otherwise_now_and_then():
    assert seconds_with_a_line(str, 5) == []
    assert seconds_with_a_line(str, 21) == [5, 10, 15, 20]
    assert seconds_with_a_line(lambda at: "the same", 70) == [5, 35, 65]
    assert seconds_with_a_line(lambda at: f"wave {at // 12}", 30) == [5, 12, 24]


def test_of_many_subjects_the_line_is_about_one_that_has_moved():
    teller, still = WaitTeller(), report(waiting("W", "Still."), name="a")
    teller.line([still, report(waiting("W", "Wave 1."))], 5)
    assert teller.line([still, report(waiting("W", "Wave 2."))], 12.5) == "(12s, with 1 more) Trial shop/x: Wave 2."
