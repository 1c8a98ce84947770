"""The source's options, and the watches and rights that follow from them."""

import typing

import pytest
import yaml
from jinja2 import StrictUndefined
from jinja2.nativetypes import NativeEnvironment

from ansible_collections.kubeloop.core.plugins.module_utils._base.errors import Invalid
from ansible_collections.kubeloop.core.plugins.plugin_utils._events import watched
from ansible_collections.kubeloop.core.plugins.plugin_utils._events.settings import UpstreamApi, read_settings
from tests.manual import example
from tests.sandbox.processes import CHECKOUT
from tools.registry import CONTROLLERS


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"namespace": "shop"}, "namespace: unknown field. Did you mean namespaces?"),
        ({"namespaces": []}, "never means every namespace"),
        ({"namespaces": ""}, "'' is not a legal namespace"),
        ({"namespaces": ["shop", 7]}, "Put a number in quotes"),
        ({"namespaces": "{{ shop }}"}, "is not a legal namespace"),
        ({"upstream": ["crane"]}, "is not one of analysis.crane.io/v1alpha1"),
        ({"interval": 0}, "interval: passes would follow each other without a pause"),
        ({"receipt_timeout": "soon"}, "receipt_timeout: 'soon' is not a duration"),
    ],
)
def test_bad_options_are_refused(arguments, said):
    with pytest.raises(Invalid) as refusal:
        read_settings(arguments, {})
    assert said in refusal.value.message


@pytest.mark.parametrize(
    ("arguments", "homes"),
    [
        ({"namespaces": None}, ["kubeloop-system", "default"]),
        ({"namespaces": "shop, search"}, ["search", "shop"]),
        ({"namespaces": ["a", "kubeloop-system"]}, ["kubeloop-system", "a"]),
        ({"namespaces": ["a"], "receipt_namespace": "ops"}, ["ops"]),
    ],
)
def test_receipts_go_where_the_runner_has_rights(arguments, homes):
    assert read_settings(arguments, {}).homes_of_receipts == homes


@pytest.mark.parametrize("variable", ["changes_namespaces", "changes_namespace", "reconcile_namespaces", "other"])
def test_the_rulebook_waits_for_receipts_and_a_likely_slip_does_not_widen_it(variable):
    (ruleset,) = yaml.safe_load((CHECKOUT / "extensions/eda/rulebooks/reconcile.yml").read_text())
    jinja = NativeEnvironment(undefined=StrictUndefined)
    written = ruleset["sources"][0]["kubeloop.core.changes"]
    arguments = {name: jinja.from_string(str(text)).render({variable: ["shop"]}) for name, text in written.items()}
    settings = read_settings(arguments, {})
    assert (settings.receipts, settings.namespaces) == (True, None if variable == "other" else ["shop"])


def test_the_cluster_is_named_as_for_a_module():
    settings = read_settings({"verify_ssl": True}, {"K8S_AUTH_CONTEXT": "staging", "K8S_AUTH_VERIFY_SSL": "no"})
    assert (settings.context, settings.validate_certs) == ("staging", True)


def test_every_kind_that_a_pass_reads_can_be_watched():
    read = {managed.kind for each in CONTROLLERS for managed in each.load().kinds}
    assert read <= {managed.kind for managed in watched.OURS + watched.UPSTREAM}
    assert {managed.kind.api_version for managed in watched.UPSTREAM} == set(typing.get_args(UpstreamApi))


def test_the_manual_grants_what_is_watched_and_no_more():
    settings = read_settings({}, {})
    watches = [*watched.watched_for_receipts(settings), *(each for each, _ in watched.watched_for_changes(settings))]
    rules = yaml.safe_load(example("docs/how-to/react-at-once.md", "Grant the rights"))["install_extra_rules"]
    granted = {(group, plural) for rule in rules for group in rule["apiGroups"] for plural in rule["resources"]}
    assert granted == {(each.resource.kind.group, each.resource.plural) for each in watches}
