import json
import re

import pytest

from ansible_collections.kubeloop.core.plugins.module_utils._installing.releasing.decide import marks, scope
from ansible_collections.kubeloop.core.plugins.module_utils._installing.releasing.decide.loose_ends import (
    loose_ends,
    without_crds,
)
from ansible_collections.kubeloop.core.plugins.module_utils._patching.settling import decide
from ansible_collections.kubeloop.core.plugins.module_utils._patching.state import (
    ReversePatch,
    RolloutStage,
    RolloutState,
    TargetState,
    UndoState,
)
from ansible_collections.kubeloop.core.plugins.module_utils._patching.targets import Ref, TargetPhase
from tests.manual import text_of
from tests.sandbox.objects import config_map, manifest, ours, workload

HOME = "kubeloop-system"
EVERYWHERE = scope.ReleaseArea(HOME)


def keys_under(heading):
    cells = re.findall(r"(?m)^\| (`.*?) \|", text_of("docs/reference/stored-formats.md", heading))
    return {re.sub("<.*>", "x", key) for key in re.findall(r"`([a-z.]*kubeloop\.io/.*?)`", " ".join(cells))}


def that_stay(keys):
    patch = marks.releasing(config_map("a", "shop", annotations=dict.fromkeys(keys, "x")), (), restarts_pods=False)
    return {key.partition("/")[2] for key in keys if not patch or key not in patch["metadata"]["annotations"]}


def test_every_annotation_that_we_write_goes_unless_it_is_on_a_child_a_trial_or_a_pod_template():
    on_children = {"started-at", "chain-digest", "proof-failure", "item"}
    assert that_stay(keys_under("Annotations that we write")) == {*on_children, "experiment", "configmap-x", "secret-x"}


def test_every_annotation_that_users_write_stays():
    keys = keys_under("Annotations that you write")
    assert len(that_stay(keys)) == len(keys) > 5


@pytest.mark.parametrize(("kind", "is_kept"), [("CronAnything", True), ("Trial", False)])
def test_a_backup_that_has_lost_its_labels_is_kept_too(kind, is_kept):
    backup, theirs = config_map("a", "shop"), {"apiVersion": "v1", "kind": "Pod", "name": "a", "uid": "2"}
    backup["metadata"]["ownerReferences"] = [ours(kind, "a", "shop", {}) | {"name": "a", "uid": "1"}, theirs]
    kept = {"metadata": {"ownerReferences": [theirs]}}
    assert marks.releasing(backup, (), restarts_pods=False) == (kept if is_kept else None)


@pytest.mark.parametrize(("is_immutable", "patch"), [(False, {"data": {"my.cnf": "a = 1\n"}}), (True, None)])
def test_an_option_file_loses_our_comment_unless_it_cannot_be_edited(is_immutable, patch):
    files = config_map("a", "shop", {"my.cnf": "# Written by kubeloop.core.parameter_sync for shop/a.\na = 1\n"})
    assert marks.releasing(files | {"immutable": is_immutable}, (), restarts_pods=False) == patch


def record(kind, status, number="1"):
    data = {"format": number, "subject": f"{kind}.kubeloop.io/shop/a", "status": json.dumps(status)}
    return config_map("kubeloop-a", "shop", data, labels={"kubeloop.io/record": kind.lower()})


def noted(key, note):
    return manifest("example.org/v1", "Thing", "a", "shop", annotations={f"kubeloop.io/{key}": json.dumps(note)})


LEFT = {
    "a finished rollout": (record("Trial", {"rollout": {"stage": "Applied", "revision": "a"}}), None),
    "a rollout that failed": (record("Trial", {"rollout": {"stage": "Failed", "revision": "a"}}), None),
    "a revert under way": (record("Trial", {"rollout": {"stage": "Reverting"}}), "ROLLOUT"),
    "a deferred change": (record("Trial", {"rollout": {"stage": "Deferred"}}), "DEFERRED"),
    "StormForge's Trial": (noted("state", {"rollout": {"stage": "Reverting"}}) | {"kind": "Trial"}, "ROLLOUT"),
    "a later record": (record("Trial", {}, "2"), "UNREADABLE"),
    "a later rollout": (record("Trial", {"rollout": {"format": 2}}), "UNREADABLE"),
    "a damaged rollout": (record("Trial", {"rollout": {"targets": "?"}}), "UNREADABLE"),
    "a later claim": (noted("claim", {"format": 2}), "UNREADABLE"),
    "parameters in sync": (record("ParameterSet", {"phase": "Finished"}), None),
    "a restart under way": (record("ParameterSet", {"phase": "Failed", "restart": {"pods": {}}}), "PARAMETERS"),
    "PolarDB-X at work": (record("PolarDBXParameter", {"work": '{"restarts": {"a": {}}}'}), "PARAMETERS"),
    "an operator at work": (noted("parameters", {"change": {}}), "OPERATOR_CHANGE"),
    "an operator that is done": (noted("parameters", {"entries": {"a": "1"}}), None),
    "a search on a database": (
        record("Experiment", {"search": {"current": {"footprint": {"declaredSets": ["shop/a"]}}}}),
        "DATABASE_SEARCH",
    ),
    "a DaemonSet rolled back to its sleep": (
        workload("DaemonSet", "agent", "shop", nodeSelector={"kubeloop.io/idled": "true"}),
        "STRANDED",
    ),
    "a note for the waker": (noted("waker", {}), "DIVERTED"),
}


@pytest.mark.parametrize(("obj", "topic"), LEFT.values(), ids=LEFT)
def test_what_counts_as_a_loose_end(obj, topic):
    assert [end.topic.name for end in loose_ends([obj], EVERYWHERE)] == [topic] * bool(topic)


def test_a_change_goes_with_the_crds_unless_a_record_holds_it():
    reverting = {"rollout": {"stage": "Reverting"}}
    holders = [ours("Trial", "a", "shop", {}) | {"status": reverting}, record("Trial", reverting)]
    assert [without_crds(end).topic.name for end in loose_ends(holders, EVERYWHERE)] == ["FORFEITED", "ROLLOUT"]


@pytest.mark.parametrize(("namespace", "topics"), [("shop", []), ("bank", ["OPERATOR_CHANGE"])])
def test_a_mark_is_not_named_where_its_change_holds_the_release_up(namespace, topics):
    database = noted("parameters", {"change": {}, "holder": "ParameterSet.kubeloop.io/shop/a"})
    database["metadata"]["namespace"] = namespace
    ends = loose_ends([record("ParameterSet", {"phase": "Modifying"}), database], EVERYWHERE)
    assert [end.topic.name for end in ends] == ["PARAMETERS", *topics]


def test_only_the_apis_that_can_hold_nothing_are_passed_over():
    passed_over = ["metrics.k8s.io/v1beta1", "external.metrics.k8s.io/v1beta1", "events.k8s.io/v1"]
    read = ["snapshot.storage.k8s.io/v1", "metrics.example.org/v1", "apps/v1"]
    assert list(filter(scope.may_hold_ours, passed_over + read)) == read


@pytest.mark.parametrize(("observed", "count"), [(1, 1), (2, 0)])
def test_a_set_that_a_search_has_put_back_must_reach_its_servers(observed, count):
    search = record("Experiment", {"search": {"current": {"footprint": {"clusterSets": ["shop/db"]}}}})
    parameters = ours("ParameterSet", "db", "shop", {}) | {"status": {"observedGeneration": observed}}
    parameters["metadata"]["generation"] = 2
    assert len(loose_ends([search, parameters], EVERYWHERE)) == count


SCOPES = {
    "the whole cluster": (EVERYWHERE, None),
    "a namespace": (scope.ReleaseArea(HOME, ["shop"]), None),
    "a home of another name": (scope.ReleaseArea("ops"), None),
    "beside a narrow installation": (scope.ReleaseArea(HOME, None, {"shop": "ops"}), None),
    "a misspelt namespace": (scope.ReleaseArea(HOME, ["shpo"]), "No such namespace: shpo"),
    "install_namespace for install_namespaces": (scope.ReleaseArea("shop"), "Did you mean install_namespaces?"),
    "under a wide installation": (scope.ReleaseArea(HOME, ["shop"], {"": "ops"}), "installation in ops serves"),
}


@pytest.mark.parametrize(("area", "told"), SCOPES.values(), ids=SCOPES)
def test_a_scope_is_refused_where_it_may_be_wider_than_was_meant(area, told):
    home = manifest("v1", "Namespace", "ops", labels={"kubeloop.io/object-set": "ops"})
    refusals = scope.scope_refusals(area, {"ops": home, "shop": manifest("v1", "Namespace", "shop")}, has_work=True)
    assert [told in each for each in refusals] == [True] * bool(told)


def test_the_crds_stay_for_an_object_outside_the_scope():
    (refusal,) = scope.crd_refusals(scope.ReleaseArea(HOME, ["shop"]), [ours("CronAnything", "backup", "bank", {})])
    assert "also deletes CronAnything bank/backup" in refusal


WEB = Ref("apps/v1", "Deployment", "shop", "web")


def rollout(*phases, **fields):
    entries = {WEB._replace(name=f"web{at}"): TargetState(phase) for at, phase in enumerate(phases)}
    return RolloutState(stage=RolloutStage.APPLYING, revision="a", token="new", entries=entries, **fields)


SETTLEMENTS = {
    "all is written": (rollout(TargetPhase.PATCHED, TargetPhase.WAITING), "follow"),
    "between two waves": (rollout(TargetPhase.PATCHED, TargetPhase.PENDING), "take back"),
    "a gate is open": (rollout(TargetPhase.PATCHED, open_gates=[0]), "take back"),
    "it has been stopped": (rollout(TargetPhase.WAITING, reason="NotReady"), "take back"),
    "a revert": (RolloutState(stage=RolloutStage.REVERTING), "revert"),
}


@pytest.mark.parametrize(("state", "how"), SETTLEMENTS.values(), ids=SETTLEMENTS)
def test_how_a_rollout_is_settled(state, how):
    assert decide.settlement(state, is_experimental=False) == how


@pytest.mark.parametrize(("token", "refs"), [("new", [WEB]), ("old", [])])
def test_a_rollout_that_was_killed_before_its_first_write_takes_no_earlier_one_back(token, refs):
    undo = UndoState(token, {WEB: ReversePatch("uid", [])}, {})
    assert decide.unproved_changes(rollout(TargetPhase.PENDING), undo) == refs
