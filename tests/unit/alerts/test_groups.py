"""Which series there are, and whose they are."""

import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.kubeloop.core.plugins.module_utils._kube.connection_options import ConnectionOptions
from ansible_collections.kubeloop.core.plugins.plugin_utils._sinks import clusters, gauges
from ansible_collections.kubeloop.core.plugins.plugin_utils._sinks.groups import Group, GroupUpdate, retired
from ansible_collections.kubeloop.core.plugins.plugin_utils._sinks.scopes import RunScope
from tests.manual import text_of
from tests.unit.alerts.passes import entry, finished, ran

HOUR, WEEK = 3600, 7 * 24 * 3600


def group(scope="all", trigger="timer", controller="cron_anything", cluster="eu"):
    return Group(cluster, controller, scope, trigger)


RETIREMENTS = {
    "a run by hand, under a timer for all": (group(), group("namespaces=shop"), HOUR, True),
    "a narrower timer that is alive": (group(), group("namespaces=shop"), 600, False),
    "a namespace was added": (group("namespaces=blog,shop"), group("namespaces=shop"), HOUR, True),
    "a wider timer has died": (group("namespaces=shop"), group(), HOUR, False),
    "a timer beside ours has died": (group("namespaces=blog"), group("namespaces=shop"), HOUR, False),
    "another shard has died": (group("shard=1/2"), group("shard=2/2"), HOUR, False),
    "the number of shards has changed": (group("shard=1/3"), group("shard=2/2"), HOUR, True),
    "shards were given up": (group(), group("shard=2/2"), HOUR, True),
    "a timer for files has died": (group(), group("source=x.yml"), HOUR, False),
    "another controller's timer has died": (group(), group(controller="patch_apply"), HOUR, False),
    "it has been dead for over a week": (group(), group(controller="patch_apply"), WEEK + 1, True),
    "another cluster's, however old": (group(), group(cluster="us"), 9 * WEEK, False),
    "an object that the operator has stopped running": (group(), group("name=a", "event", "patch_apply"), HOUR, True),
    "events never bury a timer": (group(trigger="event"), group(), 9 * WEEK, False),
}


@pytest.mark.parametrize(("own", "other", "silence", "goes"), RETIREMENTS.values(), ids=RETIREMENTS)
def test_which_groups_a_pass_removes(own, other, silence, goes):
    last_passes = {own: 0, other: 0}
    assert retired([GroupUpdate(own, [], is_whole=True)], last_passes, silence) == [other] * goes
    assert retired([GroupUpdate(own, [], is_whole=False)], last_passes, silence) == []


@pytest.mark.parametrize(
    ("arguments", "label"),
    [
        ({"from_cluster": {}}, "all"),
        ({"from_cluster": {"namespaces": "web, shop"}, "shard": "1/2"}, "shard=1/2&namespaces=shop,web"),
        ({"from_cluster": {"api_version": "kubeloop.io/v1alpha1", "name": "a"}}, "name=a"),
        ({"from_cluster": {"api_version": "analysis.crane.io/v1alpha1"}}, "source=analysis.crane.io/v1alpha1"),
        ({"from_cluster": {"label_selectors": ["team=a"]}}, "source=team%3Da"),
        ({"src": "my work/a&b"}, "source=my+work/a%26b"),
    ],
)
def test_the_label_of_a_scope(arguments, label):
    assert (RunScope.of(arguments).label, RunScope.from_label(label)) == (label, RunScope.of(arguments))


def test_scopes_of_many_namespaces_have_short_labels_that_differ():
    many, more = (RunScope(namespaces=tuple(f"team{number}" for number in range(count))) for count in (500, 501))
    assert (len(many.label), many.label == more.label) == (200, False)
    assert many.covers(RunScope.from_label(many.label))
    assert not many.covers(RunScope.from_label(more.label))


def test_pods_of_two_clusters_get_two_names(tmp_path, monkeypatch):
    monkeypatch.setattr(clusters, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    in_a_pod, names = (
        replace(finished(), host="localhost", connection=ConnectionOptions(host="127.0.0.1", api_key="k")),
        set(),
    )
    for authority in ("one", "other"):
        (tmp_path / "ca.crt").write_text(authority)
        names.add(clusters.cluster_name(in_a_pod))
    assert len(names) == 2


def test_series_are_bounded_and_overdue_schedules_come_first():
    times = {"next_schedule_time": None, "last_successful_time": None}
    run = ran(*(entry("failed", name=f"s{number}", overdue=number == 1499, **times) for number in range(1500)))
    samples = list(gauges.samples_of(finished(run), run, is_timer=True))
    assert len(samples) < gauges.MOST_FAILED_SUBJECTS + 2 * gauges.MOST_SCHEDULES + 10
    assert gauges.Sample("kubeloop_schedule_overdue", 1, {"namespace": "shop", "name": "s1499"}) in samples
    assert gauges.Sample("kubeloop_omitted_subjects", 1300 + 500) in samples


@given(st.text(), st.floats(allow_nan=False, allow_infinity=False))
def test_a_text_file_reads_back_as_it_was_written(text, value):
    samples = [gauges.Sample(gauges.LAST_PASS, value, {"cluster": text, "scope": "all"})]
    assert gauges.from_text(gauges.as_text(samples)) == samples


def test_the_manual_lists_every_metric():
    assert set(re.findall(r"`(kubeloop_\w+)`", text_of("docs/reference/alerts.md", "Metrics"))) == set(gauges.HELP)
