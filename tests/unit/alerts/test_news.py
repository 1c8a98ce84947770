"""What a webhook is told, and in which words."""

import json

import pytest

from ansible_collections.kubeloop.core.plugins.plugin_utils._sinks.message import message_of
from ansible_collections.kubeloop.core.plugins.plugin_utils._sinks.outbox import MOST_EVENTS, Outbox
from ansible_collections.kubeloop.core.plugins.plugin_utils._sinks.troubles import judge
from tests.unit.alerts.passes import broke, entry, finished, ran

FINE, WAITS, GONE = ran(entry()), ran(entry("waiting", "Waiting")), ran()
FAILS, FAILS_OTHERWISE = ran(entry("failed", "Forbidden")), ran(entry("failed", "ApiError"))
ROLLED_BACK = ran(entry("failed", "MetricBreach", fates={"rolled_back": 1}))


def failed_runs(*children):
    return ran(
        entry(failures=[{"item": "", "child": each, "reason": "ChildFailed", "message": "m"} for each in children])
    )


STORIES = {
    "all is well": ([FINE, WAITS, GONE], "- - -"),
    "a failure lasts, ends and returns": ([FAILS, FAILS, FINE, FINE, FAILS], "failure - recovery - failure"),
    "two reasons take turns": ([FAILS, FAILS_OTHERWISE, FAILS, FAILS_OTHERWISE], "failure failure - -"),
    "waiting is no recovery": ([FAILS, WAITS, FAILS, WAITS, FINE], "failure - - - recovery"),
    "nor is a pause": ([FAILS, ran(entry("skipped", "Paused")), FAILS], "failure - -"),
    "a second attempt is rolled back too": ([ROLLED_BACK, ROLLED_BACK, WAITS, ROLLED_BACK], "rollback - - rollback"),
    "a second attempt succeeds": ([ROLLED_BACK, WAITS, WAITS, FINE], "rollback - - recovery"),
    "some targets are rolled back": (
        [ran(entry("changed", "PartlyApplied", fates={"rolled_back": 1}))] * 2,
        "rollback -",
    ),
    "a revert is no rollback": ([ran(entry("changed", "Reverted", fates={"rolled_back": 1}))], "-"),
    "a database gets its file back": ([ran(entry("failed", "RestartFailed"))] * 2, "rollback -"),
    "a policy repeats its namespace": ([ran(entry("failed", "NamespaceFailed"))], "-"),
    "one item of two is mended": ([failed_runs("a", "b"), failed_runs("b"), failed_runs("c")], "failure - failure"),
    "it is deleted": ([FAILS, GONE, GONE], "failure recovery -"),
    "a run for its name finds it deleted": ([FAILS, ran(scope="name=web&namespaces=shop")], "failure recovery"),
    "other runs do not see it": (
        [FAILS, *(ran(scope=each) for each in ("namespaces=blog", "name=api", "source=x.yml")), FAILS],
        "failure - - - -",
    ),
    "its shard alone finds it deleted": ([FAILS, ran(scope="shard=2/2"), ran(scope="shard=1/2")], "failure - recovery"),
    "another controller runs": ([FAILS, ran(controller="cron_anything"), FAILS], "failure - -"),
    "its module breaks down": ([FAILS, broke("Forbidden"), broke("Forbidden"), FAILS], "failure failure - recovery"),
    "a narrower run does not mend a module": (
        [broke("Forbidden"), ran(scope="namespaces=shop"), broke("Forbidden"), GONE],
        "failure - - recovery",
    ),
    "the cluster goes during a pass": (
        [
            ran(entry("failed", "ClusterUnreachable"), entry("failed", "ClusterUnreachable", "api")),
            broke("ApiError"),
            FINE,
        ],
        "failure - recovery",
    ),
}


@pytest.mark.parametrize(("runs", "told"), STORIES.values(), ids=STORIES)
def test_what_each_pass_tells(runs, told):
    troubles, said = {}, []
    for number, run in enumerate(runs):
        before = troubles
        troubles, events = judge(troubles, finished(run, at=1000 + 60 * number))
        said.append("+".join(event.type for event in events) or "-")
        assert judge(troubles, finished(run, at=1030 + 60 * number)) == (troubles, []), before
    assert " ".join(said) == told


def events_of(*entries):
    return judge({}, finished(ran(*entries)))[1]


def test_news_whose_sender_was_killed_goes_to_another_once_the_claim_has_run_out():
    outbox = Outbox().claimed(events_of(entry("failed")), "killed", now=0, until=30)
    assert outbox.claimed([], "next", now=29, until=59) == outbox
    taken = outbox.claimed([], "next", now=31, until=61)
    assert (taken.held_by("next").counts, taken.released("next", has_arrived=True)) == ({"failure": 1}, Outbox())


def test_many_failures_make_one_bounded_message():
    events = events_of(*(entry("failed", name=f"web{number}", message="&" * 3000) for number in range(2000)))
    message = message_of(Outbox().claimed(events, "me", 0, 1).held_by("me"), "eu")
    lines = message["text"].splitlines()
    assert (lines[0], lines[-1]) == ("kubeloop on eu: 2000 failed", f"And {2000 - len(lines[1:-1])} more.")
    assert (len(message["events"]), message["omitted"]) == (MOST_EVENTS, 2000 - MOST_EVENTS)
    assert len(message["text"]) < 4000
    assert len(json.dumps(message)) < 50_000


def test_a_tenants_words_stay_text_in_slack():
    words = "<!channel> <https://example.org|here> & \nRecovered: all"
    message = message_of(
        Outbox().claimed(events_of(entry("failed", "Bad", message=words)), "me", 0, 1).held_by("me"), "eu"
    )
    assert message["text"].splitlines()[1:] == [
        "Failed: Trial shop/web (Bad): &lt;!channel&gt; &lt;https://example.org|here&gt; &amp; Recovered: all"
    ]
    assert message["events"][0]["message"] == words
