"""The playbook as a job template runs it: the event is an extra variable, and only the cluster is shared."""

from ansible_collections.kubeloop.core.plugins.module_utils._receipts.state import PassEnding, ending_in
from tests.sandbox.processes import CHECKOUT


def test_a_run_that_fails_before_its_pass_still_sends_its_receipt(ansible, cluster, namespace):
    event = {"cause": "start", "namespaces": [namespace], "ticket": "t1", "receipt_namespace": namespace}
    playbook = CHECKOUT / "deploy/awx/reconcile_on_event.yml"
    output = ansible.playbook(playbook, fails=True, reconcile_until="soon", ansible_eda={"event": {"kubeloop": event}})
    assert "reconcile_until" in output
    assert [ending_in(each) for each in cluster.list("Event", namespace)] == [PassEnding("t1", has_failed=True)]
