import re
from datetime import UTC, datetime, timedelta
from typing import get_args

import pytest

from ansible_collections.kubeloop.core.plugins.module_utils._base.times import format_time
from ansible_collections.kubeloop.core.plugins.module_utils._cron import overview as cron
from ansible_collections.kubeloop.core.plugins.module_utils._cron.spec import CRON_ANYTHING
from ansible_collections.kubeloop.core.plugins.module_utils._overview.lookout import BlindSpot
from ansible_collections.kubeloop.core.plugins.module_utils._overview.standing import (
    Health,
    Sighting,
    StatusLine,
    StatusPart,
    SubjectStanding,
)
from ansible_collections.kubeloop.core.plugins.module_utils._overview.verdicts import unless_unreadable
from ansible_collections.kubeloop.core.plugins.module_utils._parameters import overview as parameters
from ansible_collections.kubeloop.core.plugins.module_utils._parameters.polardbx.spec import PARAMETER
from ansible_collections.kubeloop.core.plugins.module_utils._parameters.spec import PARAMETER_SET
from ansible_collections.kubeloop.core.plugins.module_utils._status.controller import StatusInfo
from ansible_collections.kubeloop.core.plugins.module_utils._status.decide.loop import (
    LoopEvidence,
    from_cron_job,
    from_operator,
    loop_state,
)
from ansible_collections.kubeloop.core.plugins.module_utils._status.decide.subjects import WAITS
from ansible_collections.kubeloop.core.plugins.module_utils._status.report import status_document
from ansible_collections.kubeloop.core.plugins.module_utils._status.spec import ApiGroup
from tests.manual import text_of
from tests.sandbox.objects import manifest

NOW = datetime(2025, 3, 4, 12, 2, tzinfo=UTC)


def ago(minutes):
    return format_time(NOW - timedelta(minutes=minutes))


@pytest.mark.parametrize(
    ("spec", "status", "age", "shows"),
    [
        pytest.param({}, {"lastSuccessfulTime": ago(1)}, 999, "alive", id="has just succeeded"),
        pytest.param({}, {"lastSuccessfulTime": ago(21)}, 999, "stalled", id="the slot after that is 17 minutes old"),
        pytest.param({}, {"lastSuccessfulTime": ago(16)}, 999, "alive", id="the slot after that is 12 minutes old"),
        pytest.param({"schedule": "0 2 * * *"}, {"lastSuccessfulTime": ago(600)}, 999, "alive", id="nightly"),
        pytest.param(
            {"schedule": "0 12 * * *", "timeZone": "Europe/Berlin"},
            {"lastSuccessfulTime": ago(600)},
            999,
            "stalled",
            id="noon has passed in its zone",
        ),
        pytest.param({"suspend": True}, {"lastSuccessfulTime": ago(1)}, 999, "stalled", id="suspended"),
        pytest.param({}, {}, 3, "unknown", id="just installed"),
        pytest.param({}, {}, 60, "stalled", id="has never started"),
        pytest.param(
            {}, {"lastSuccessfulTime": ago(60), "lastScheduleTime": ago(2)}, 999, "degraded", id="its Jobs fail"
        ),
        pytest.param({}, {"lastScheduleTime": ago(50), "active": [{}]}, 999, "stalled", id="a Job hangs"),
        pytest.param({"schedule": "now and then"}, {"lastSuccessfulTime": ago(1)}, 999, "unknown", id="unreadable"),
    ],
)
def test_what_the_cron_job_shows(spec, status, age, shows):
    job = manifest("batch/v1", "CronJob", "kubeloop", "ops", spec={"schedule": "*/5 * * * *"} | spec, status=status)
    job["metadata"]["managedFields"] = [{"manager": "kubeloop", "time": ago(age), "fieldsV1": {"f:spec": {}}}]
    assert from_cron_job(job, NOW, timedelta(minutes=15)).shows == shows


@pytest.mark.parametrize(("status", "shows"), [({"availableReplicas": 1}, "alive"), ({"replicas": 1}, "stalled")])
def test_what_the_operator_shows(status, shows):
    assert from_operator(manifest("apps/v1", "Deployment", "kubeloop", "ops", status=status)).shows == shows


@pytest.mark.parametrize(
    ("shown", "state"),
    [
        ([], "unknown"),
        (["unknown", "alive"], "alive"),
        (["unknown", "stalled"], "stalled"),
        (["alive", "stalled"], "degraded"),
    ],
)
def test_evidence_is_weighed(shown, state):
    assert loop_state([LoopEvidence(each, "") for each in shown]) == state


@pytest.mark.parametrize(
    ("health", "loop", "is_blind", "verdict"),
    [
        *((health, "alive", False, "well") for health in ("well", "waiting", "paused")),
        *((health, "alive", True, "trouble") for health in ("failed", "overdue")),
        *(("well", loop, False, "trouble") for loop in ("stalled", "degraded")),
        ("unknown", "alive", False, "unknown"),
        ("well", "unknown", False, "unknown"),
        ("well", "alive", True, "unknown"),
    ],
)
def test_green_means_proved(health, loop, is_blind, verdict):
    line = StatusLine(
        part=StatusPart.ROLLOUTS,
        holder={},
        kind="Trial",
        namespace="a",
        name="b",
        standing=SubjectStanding(Health(health), "", ""),
    )
    blind_spots = [BlindSpot(StatusPart.SLEEP, "forbidden", "Namespace")] * is_blind
    assert status_document([line], [LoopEvidence(loop, "")], blind_spots, NOW)["verdict"] == verdict


_SCHEDULED = {"scheduleDigest": "x", "nextScheduleTime": ago(-60)}
_PENDING = [{"role": "db", "pod": "orders-0", "parameters": ["back_log"]}]


@pytest.mark.parametrize(
    ("managed", "status", "health", "reason"),
    [
        (CRON_ANYTHING, _SCHEDULED, "well", "Scheduled"),
        (CRON_ANYTHING, {"scheduleDigest": "x"}, "paused", "NeverFires"),
        (CRON_ANYTHING, _SCHEDULED | {"lastSuccesses": [{"overdue": True}]}, "failed", "NoRecentSuccess"),
        (
            CRON_ANYTHING,
            _SCHEDULED | {"triggerHistory": [{"result": "DeadlineExceeded"}]},
            "failed",
            "DeadlineExceeded",
        ),
        (CRON_ANYTHING, _SCHEDULED | {"triggerHistory": [{"result": "NamespaceIdled"}]}, "well", "Scheduled"),
        (
            CRON_ANYTHING,
            _SCHEDULED | {"pendingTrigger": {"scheduleTime": ago(5), "result": "CreateFailed"}},
            "failed",
            "CreateFailed",
        ),
        (
            CRON_ANYTHING,
            _SCHEDULED | {"pendingTrigger": {"scheduleTime": ago(5), "result": "ForbidConcurrent"}},
            "waiting",
            "ForbidConcurrent",
        ),
        (CRON_ANYTHING, {"format": 2}, "unknown", "UnreadableStatus"),
        (CRON_ANYTHING, {"failures": 3}, "failed", "UnreadableStatus"),
        (PARAMETER_SET, {"phase": "Finished"}, "well", "InSync"),
        (PARAMETER_SET, {"phase": "Modifying"}, "waiting", "Pending"),
        (PARAMETER_SET, {"phase": "Restarting", "pendingRestart": _PENDING}, "waiting", "Restarting"),
        (PARAMETER_SET, {"phase": "Failed", "stopped": {"reason": "RestartFailed"}}, "failed", "RestartFailed"),
        (PARAMETER, {"phase": "Finished"}, "well", "InSync"),
        (PARAMETER, {"work": '{"format": 1, "restarts": {"dn-0": {"role": "dn"}}}'}, "waiting", "Restarting"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_how_a_record_stands(managed, status, health, reason):
    seen = Sighting(managed=managed, namespace="a", name="b", holder={}, status=status, is_record=True, now=NOW)
    standing = unless_unreadable(lambda: (cron if managed is CRON_ANYTHING else parameters).standing_of(seen))
    assert (standing.health, standing.reason) == (health, reason)


def test_the_reasons_for_waiting_are_those_of_the_manual():
    rows = re.findall(r"(?m)^\| (`[A-Z].*?) \| (?:waiting|deferred) \|", text_of("docs/troubleshooting.md"))
    # Forbidden is a failure everywhere but in one row.
    assert set(re.findall(r"`(\w+)`", " ".join(rows))) - {"Forbidden"} == WAITS


def test_every_group_that_is_read_can_be_excluded():
    assert {managed.kind.group for managed in StatusInfo.kinds} == set(get_args(ApiGroup))
