"""Sinks that are down, slow, behind a login or a proxy, or misspelt."""

import base64
import socket
import threading
import time
from urllib.parse import urlsplit

import pytest

from ansible_collections.kubeloop.core.plugins.module_utils._base.errors import Problem
from ansible_collections.kubeloop.core.plugins.plugin_utils._sinks.settings import sink_settings
from ansible_collections.kubeloop.core.plugins.plugin_utils._sinks.telling import tell_sinks
from ansible_collections.kubeloop.core.plugins.plugin_utils._sinks.web import Deadline, Endpoint
from tests.sandbox.monitoring import Receiver
from tests.sandbox.processes import eventually, free_port
from tests.unit.alerts.passes import broke, entry, finished, ran
from tests.unit.roles.test_settings import settings

FAILS = finished(ran(entry("failed")))
OVER_HTTP = ["reconcile_heartbeat_url", "reconcile_metrics.pushgateway", "reconcile_webhook_url"]


@pytest.fixture
def receiver(tmp_path, monkeypatch):
    monkeypatch.setenv("ANSIBLE_HOME", str(tmp_path))
    with Receiver() as started:
        yield started


def tell(done, timeout="1m", **variables):
    given = {f"reconcile_{name}": value for name, value in variables.items()} | {"reconcile_sink_timeout": timeout}
    return tell_sinks(sink_settings(given.get), done)


@pytest.mark.parametrize(
    ("trouble", "said"),
    [
        (None, "no answer in time"),
        (404, "answered 404"),
        (302, "that it redirects to"),
        ("closed", "Connection refused"),
        ("https", "no trusted TLS"),
    ],
)
def test_a_sink_in_trouble_gives_a_warning_without_its_url(receiver, trouble, said):
    receiver.status = trouble
    address = f"127.0.0.1:{free_port()}" if trouble == "closed" else receiver.address
    url = f"{'https' if trouble == 'https' else 'http'}://me:s3cret@{address}/s3cret?key=s3cret"
    warnings = tell(FAILS, "1m" if trouble else "1s", metrics={"pushgateway": url}, heartbeat_url=url, webhook_url=url)
    assert [each.partition(":")[0] for each in warnings] == OVER_HTTP
    assert [each for each in warnings if said not in each or "s3cret" in each or "127.0" in each] == []


def test_a_status_is_answer_enough_and_leaves_no_connection_open(receiver):
    url = f"http://{receiver.address}/trickle"
    assert tell(FAILS, heartbeat_url=url, webhook_url=url) + tell(FAILS, webhook_url=url) == []
    assert sorted(request.method for request in receiver.take()) == ["GET", "POST"]
    eventually(lambda: len(receiver.hung_up) == 2, "both connections to end")


def test_a_list_that_trickles_in_is_given_up(receiver):
    with pytest.raises(Problem, match="no answer in time"):
        Endpoint(urlsplit(f"http://{receiver.address}")).send("GET", Deadline(time.monotonic() + 0.2), "/trickle")
    eventually(lambda: len(receiver.hung_up) == len(receiver.accepted), "the connection to end")


def test_a_name_server_that_hangs_is_given_up(receiver, monkeypatch):
    is_over = threading.Event()
    monkeypatch.setattr(socket, "getaddrinfo", lambda *arguments: is_over.wait(60) and [])
    with pytest.raises(Problem, match="no answer in time"):
        Endpoint(urlsplit(f"http://{receiver.address}")).send("GET", Deadline(time.monotonic() + 0.05))
    is_over.set()


def test_a_folder_that_is_a_file_is_named_as_the_cause(tmp_path):
    (tmp_path / "file").touch()
    (warning,) = tell(FAILS, metrics={"textfile": str(tmp_path / "file/kubeloop.prom")})
    assert "Not a directory" in warning


def test_a_file_that_cannot_be_written_gives_a_warning_and_leaves_no_draft(tmp_path):
    (tmp_path / "kubeloop.prom").mkdir()
    (warning,) = tell(FAILS, metrics={"textfile": str(tmp_path / "kubeloop.prom")})
    assert ("Is a directory" in warning, len(list(tmp_path.iterdir()))) == (True, 1)


@pytest.mark.parametrize(
    ("done", "trigger", "calls"),
    [(FAILS, "timer", 1), (FAILS, "event", 0), (finished(ran(), broke("Forbidden")), "timer", 0)],
    ids=["a subject has failed", "an event", "a module has broken down"],
)
def test_when_the_heartbeat_is_called(receiver, done, trigger, calls):
    assert tell(done, heartbeat_url=f"http://{receiver.address}/ping?a=b\n", trigger=trigger) == []
    assert [request.path for request in receiver.take()] == ["/ping?a=b"] * calls


def test_a_login_and_the_proxy_variables_are_used(receiver, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://proxy:pass@{receiver.address}")
    monkeypatch.setenv("NO_PROXY", "other.invalid")
    assert tell(FAILS, heartbeat_url="http://me:p%2Fä@heartbeat.invalid/ping") == []
    (request,) = receiver.take()
    logins = [
        base64.b64decode(request.headers[each].split()[1]).decode() for each in ("Authorization", "Proxy-Authorization")
    ]
    assert (request.path, logins) == ("http://heartbeat.invalid/ping", ["me:p/ä", "proxy:pass"])


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ({"reconcile_webhook_url": "example.org/s3cret"}, "reconcile_webhook_url: it is not one URL"),
        ({"reconcile_heartbeat_url": "https://me:s3cret/x@example.org"}, "write / as %2F"),
        ({"reconcile_webhook_url": ["https://example.org/s3cret"]}, "expected text"),
        ({"reconcile_metrics": "https://example.org/s3cret"}, "reconcile_metrics: expected a mapping"),
        ({"reconcile_metrics": {"push_gateway": "https://example.org/s3cret"}}, "Did you mean pushgateway?"),
        ({"reconcile_metrics": {"textfile": "https://example.org/s3cret"}}, "not the path of a file"),
        ({"reconcile_metrics": {"pushgateway": "https://example.org/metrics/job/s3cret"}}, "leave out /metrics/job"),
        ({"reconcile_metrics": {"textfile": "a.prom"}, "reconcile_sink_timeout": "1h"}, "from 1s to 1m"),
    ],
)
def test_a_wrong_setting_is_refused_and_not_quoted(typed, said):
    for checked in (settings("reconcile", typed), settings("install", {"install_reconcile_vars": typed})):
        (fault,) = checked.faults()
        assert (said in fault, "s3cret" in fault) == (True, False), fault


def test_a_secret_url_is_kept_out_of_an_awx_template():
    passed = {
        "reconcile_webhook_url": "https://example.org/a",
        "reconcile_metrics": {"pushgateway": "http://example.org"},
    }
    (fault,) = settings("install", {"install_reconcile_vars": passed, "install_runner": "awx"}).faults()
    assert "reconcile_webhook_url is a secret" in fault
    assert settings("install", {"install_reconcile_vars": passed, "install_runner": "cronjob"}).faults() == []
