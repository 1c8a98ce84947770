import tempfile
import time

import pytest

from ansible_collections.kubeloop.core.plugins.module_utils._kube.connection_options import ConnectionOptions
from ansible_collections.kubeloop.core.plugins.plugin_utils._sinks.passes import FinishedPass, ModuleRun
from ansible_collections.kubeloop.core.plugins.plugin_utils._sinks.scopes import RunScope
from ansible_collections.kubeloop.core.plugins.plugin_utils._sinks.settings import sink_settings
from ansible_collections.kubeloop.core.plugins.plugin_utils._sinks.telling import tell_sinks
from tests.sandbox.debian import NoDebianArchive
from tests.sandbox.monitoring import PushgatewayServer, Receiver
from tests.sandbox.programs import installed


class Passes:
    """Makes passes in this process, and tells the sinks in ``variables``."""

    def __init__(self, run, namespace, move_to_a_new_pod):
        self.run, self.namespace, self.record_namespace = run, namespace, namespace
        self.login = {key: run.defaults[key] for key in ("host", "api_key")}
        self.variables = {"reconcile_sink_timeout": "1m"}
        self.move_to_a_new_pod = move_to_a_new_pod

    def make(self, *modules, host="eu", ago=0, **options):
        began, runs = time.time(), []
        arguments = {"from_cluster": {"namespaces": [self.namespace]}, "wait": False, "report": "census"} | options
        for module in modules or ["cron_anything"]:
            result = self.run(module, fails=None, **arguments | self.login)
            runs.append(ModuleRun(module, RunScope.of(arguments), result))
        connection = ConnectionOptions(**self.login)
        return FinishedPass(host, began - ago, time.time() - ago, runs, connection, self.record_namespace)

    def tell(self, finished, **variables):
        return tell_sinks(sink_settings((self.variables | variables).get), finished)

    def __call__(self, *modules, **options):
        finished = self.make(*modules, **options)
        assert self.tell(finished) == []
        return finished


@pytest.fixture
def passes(run, namespace, tmp_path, monkeypatch):
    def move_to_a_new_pod():
        monkeypatch.setenv("ANSIBLE_HOME", tempfile.mkdtemp(dir=tmp_path))

    move_to_a_new_pod()
    return Passes(run, namespace, move_to_a_new_pod)


@pytest.fixture
def receiver():
    with Receiver() as started:
        yield started


@pytest.fixture
def monitoring_programs():
    try:
        installed("monitoring")
    except NoDebianArchive as cause:
        pytest.skip(f"the Pushgateway and promtool come from Debian's archive, and {cause}")


@pytest.fixture
def pushgateway(monitoring_programs):
    with PushgatewayServer() as started:
        yield started
