import contextlib
import functools
import traceback

import pytest

from ansible_collections.kubeloop.core.plugins.module_utils._kube.transport import Transport
from tests.integration import upstream_crds
from tests.integration.analytics.scenes import Gateway
from tests.integration.harness import Modules
from tests.sandbox.control_plane import ControlPlane, our_crds
from tests.sandbox.database_servers import mariadb_program
from tests.sandbox.databases import create_database
from tests.sandbox.debian import NoDebianArchive
from tests.sandbox.names import unique_name
from tests.sandbox.objects import free_form_crd
from tests.sandbox.playbooks import Ansible
from tests.sandbox.proxy import Proxy
from tests.sandbox.scraping import USUAL
from tests.sandbox.shop import Shop
from tests.sandbox.webhook import Webhook


@pytest.fixture(scope="session")
def control_plane():
    with ControlPlane(our_crds()) as started:
        started.cluster.create_namespace("kubeloop-system")
        yield started


@pytest.fixture(scope="session")
def cluster(control_plane):
    return control_plane.cluster


@pytest.fixture(scope="session")
def metrics_server():
    """Returns the server of a class and flags. Each is started once, when a test first needs it."""
    with contextlib.ExitStack() as running:

        @functools.cache
        def started(server, *flags):
            try:
                return running.enter_context(server(*flags))
            except NoDebianArchive as cause:
                pytest.skip(f"{server.name} comes from Debian's archive, and {cause}")

        yield started


@pytest.fixture
def scraping(request):
    """The test's cell of the matrix in tests/sandbox/scraping.py."""
    return getattr(request, "param", USUAL)


@pytest.fixture
def prometheus(metrics_server, scraping):
    return metrics_server(scraping.server)


@pytest.fixture(scope="session")
def webhook(control_plane):
    with Webhook(control_plane) as started:
        yield started
        started.shutdown()


@pytest.fixture(scope="session")
def el_carro_crd(cluster):
    cluster.install_crds(*upstream_crds.el_carro())


@pytest.fixture(scope="session")
def crane_crds(cluster):
    cluster.install_crds(*upstream_crds.crane())


@pytest.fixture(scope="session")
def polardbx_crds(cluster):
    cluster.install_crds(*upstream_crds.polardbx())


@pytest.fixture(scope="session")
def stormforge(cluster):
    cluster.install_crds(*upstream_crds.stormforge())


@pytest.fixture(scope="session")
def volume_snapshots(cluster):
    snapshots = free_form_crd("snapshot.storage.k8s.io", "v1", "VolumeSnapshot", "volumesnapshots")
    snapshots["metadata"]["annotations"] = {"api-approved.kubernetes.io": "unapproved, a stand-in"}
    cluster.install_crds(snapshots)


@pytest.fixture
def gateway(prometheus):
    with Gateway(prometheus) as started:
        yield started


@pytest.fixture
def new_namespace(cluster):
    """Makes namespaces. Afterwards they are paused, which hides them from later tests and is cheaper than deleting."""
    made = []

    def make(labels=None, annotations=None):
        made.append(unique_name("test"))
        cluster.create_namespace(made[-1], labels, annotations)
        return made[-1]

    yield make
    for name in made:
        if cluster.get("Namespace", None, name):
            cluster.patch("Namespace", None, name, {"metadata": {"annotations": {"kubeloop.io/paused": "true"}}})


@pytest.fixture
def namespace(new_namespace):
    return new_namespace()


@pytest.fixture
def proxy(cluster):
    with Proxy(cluster) as started:
        yield started


@pytest.fixture
def run(proxy, monkeypatch):
    """Also holds, for every test that runs a module, that no decision is handed a way to send a request."""
    send = Transport.send

    def send_unless_deciding(transport, request):
        files = (frame.f_code.co_filename for frame, line in traceback.walk_stack(None))
        assert not any("/decide" in file for file in files), f"a decision tried to {request.purpose}"
        return send(transport, request)

    monkeypatch.setattr(Transport, "send", send_unless_deciding)
    return Modules(proxy)


@pytest.fixture
def ansible(tmp_path, proxy):
    return Ansible(tmp_path, K8S_AUTH_HOST=proxy.url, K8S_AUTH_API_KEY=proxy.cluster.token)


@pytest.fixture
def new_database(cluster, namespace):
    """Makes databases, in the test's namespace unless told otherwise, and ends their servers afterwards."""
    made = []

    def make(engine="mysql", replicas=1, *, name="orders", namespace=namespace, wait=True, **more):
        if engine == "mariadb" and not mariadb_program():
            pytest.skip("MariaDB is not on this machine; Debian has its server in mariadb-server-core")
        made.append(create_database(cluster, namespace, name, engine, replicas, wait=False, **more))
        return made[-1].wait() if wait else made[-1]

    yield make
    for database in made:
        database.delete()


@pytest.fixture
def shop(cluster, prometheus, new_namespace):
    opened = Shop(cluster, prometheus, new_namespace(), new_namespace())
    yield opened
    opened.database.delete()
