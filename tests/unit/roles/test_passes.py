import pytest
import yaml

from ansible_collections.kubeloop.core.plugins.module_utils._base.errors import Invalid
from ansible_collections.kubeloop.core.plugins.plugin_utils._passes.narration import Narrator
from ansible_collections.kubeloop.core.plugins.plugin_utils._passes.settings import LoopSettings
from ansible_collections.kubeloop.core.plugins.plugin_utils._terminal import printable
from tests.sandbox.processes import CHECKOUT

ROLE = yaml.safe_load((CHECKOUT / "roles/reconcile/meta/argument_specs.yml").read_text())["argument_specs"]["main"]
ALWAYS = {"wait": False, "fail_on_error": True}

OPTIONS = {
    "nothing is set": ({}, {"from_cluster": {}}),
    "a survey is unanswered": ({"namespaces": "", "name": None, "shard": ""}, {"from_cluster": {}}),
    "a scope": ({"namespaces": "a,b", "shard": "1/2"}, {"from_cluster": {"namespaces": "a,b"}, "shard": "1/2"}),
    "files": ({"src": "work"}, {"src": "work"}),
    "options add to the scope": (
        {"name": "a", "options": {"from_cluster": {"label_selectors": ["x=y"]}}},
        {"from_cluster": {"name": "a", "label_selectors": ["x=y"]}},
    ),
    "a module's own options come last": (
        {
            "prometheus": "http://a",
            "options": {"wait": 1},
            "module_options": {"m": {"prometheus": {"a": 1}, "wait": 2}},
        },
        {"from_cluster": {}, "prometheus": {"url": "http://a", "a": 1}, "wait": 2},
    ),
}


@pytest.mark.parametrize("situation", OPTIONS)
def test_the_options_that_a_module_gets(situation):
    given, expected = OPTIONS[situation]
    assert LoopSettings.read(given, ROLE["options"]).of_module("m", reads_metrics=True) == ALWAYS | expected


LISTS = {
    "nothing is set": ({}, True),
    "both are sent to one cluster": ({"options": {"context": "a"}}, True),
    "some namespaces": ({"namespaces": "shop"}, False),
    "files": ({"src": "work"}, False),
    "it has a scope of its own": ({"module_options": {"next": {"from_cluster": {"namespaces": ["shop"]}}}}, False),
    "it has a cluster of its own": ({"module_options": {"next": {"context": "b"}}}, False),
    "the one before it has a login of its own": ({"module_options": {"m": {"api_key": "b"}}}, False),
}


@pytest.mark.parametrize("situation", LISTS)
def test_a_list_is_begun_early_only_where_the_module_would_send_the_very_same(situation):
    given, expected = LISTS[situation]
    assert LoopSettings.read(given, ROLE["options"]).lists_everywhere("next", through="m") == expected


def test_a_misspelt_setting_of_the_task():
    with pytest.raises(Invalid, match="Did you mean namespaces"):
        LoopSettings.read({"namespace": "shop"}, ROLE["options"])


def result(outcome, message="Why.", **more):
    entry = {"kind": "Trial", "namespace": "shop", "name": "a", "outcome": outcome, "message": message}
    return {"summary": {}, "reconciled": [entry]} | more


def with_a_failed_child(reason):
    (entry,) = result("changed")["reconciled"]
    return {"summary": {}, "reconciled": [entry | {"reason": reason, "failures": [{"reason": "ChildFailed"}]}]}


NEWS = {
    "a child that has failed is nothing done": (
        [with_a_failed_child("ChildFailed"), with_a_failed_child("SuccessfulCreate")],
        ["noted: Trial shop/a: Why.", "done: Trial shop/a: Why."],
    ),
    "each change is said": ([result("changed")] * 2, ["done: Trial shop/a: Why."] * 2),
    "what is unchanged is not": ([result("unchanged")], []),
    "a wait is said when it moves": (
        [result("waiting"), result("waiting"), result("waiting", "Wave 2.")],
        ["open: Trial shop/a: Why.", "open: Trial shop/a: Wave 2."],
    ),
    "a failure is said again after a recovery": (
        [result("failed"), result("failed"), result("unchanged"), result("failed")],
        ["failed: Trial shop/a: Why."] * 2,
    ),
    "a module that cannot run": ([{"msg": "No cluster."}] * 2, ["failed: No cluster."]),
    "a warning": ([result("unchanged", warnings=["Mind."])] * 2, ["warning: Mind."]),
    "more than a result lists": ([result("unchanged", omitted=7)], ["m has 7 more such subjects."]),
}


@pytest.mark.parametrize("situation", NEWS)
def test_what_is_said_from_pass_to_pass(situation):
    passes, expected = NEWS[situation]
    narrator = Narrator(is_rehearsal=False)
    assert [line for each in passes for outcome, line in narrator.news("m", each, is_only_pass=False)] == expected


def test_text_from_the_cluster_cannot_steer_the_terminal():
    assert printable("a\x1b[2J\nb\u202e für") == "a [2J b  für"
