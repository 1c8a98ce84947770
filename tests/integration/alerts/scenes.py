"""Subjects in trouble, and what a webhook has heard of them."""

from tests.sandbox.objects import ours

MARKER = {"apiVersion": "v1", "kind": "ConfigMap"}


def schedule(name, namespace, text="@yearly", **spec):
    return ours("CronAnything", name, namespace, {"schedule": text, "template": MARKER, **spec})


def broken(name, namespace):
    return schedule(name, namespace, "61 * * * *")


def mend(cluster, namespace, name):
    cluster.patch("CronAnything", namespace, name, {"spec": {"schedule": "@yearly"}})


def heard(receiver):
    """For each message since the last call, its events."""
    messages = (request.body["events"] for request in receiver.take() if request.method == "POST")
    return [[f"{each['type']} {each['name'] or each['controller'] or 'cluster'}" for each in m] for m in messages]
