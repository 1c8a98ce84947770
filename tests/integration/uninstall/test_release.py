"""The steps of a release, one situation at a time. Any installation narrows a release, so the cluster is its own."""

import pytest

from tests.integration.faults import FaultMatrix, Scene
from tests.integration.idling.environment import ingress
from tests.integration.meeting.scenes import FRONT, Site, in_a_trial, said
from tests.integration.operator_crds import CLOUDNATIVE_PG
from tests.integration.patching.scenes import container, image, later, patch
from tests.integration.released.releases import RELEASES, Release
from tests.integration.searching.scenes import Lab, Passes, is_measuring, job, levels
from tests.sandbox.control_plane import ControlPlane, our_crds
from tests.sandbox.deployers import Helm4, KubectlServerSide
from tests.sandbox.dumps import traces
from tests.sandbox.objects import config_map, deployment, job_template, manifest, ours
from tests.sandbox.processes import eventually
from tests.sandbox.proxy import refusal
from tests.sandbox.webhook import Webhook

pytestmark = pytest.mark.slow

RBAC = "rbac.authorization.k8s.io"
WATCH = "idling.amazee.io/watch"


@pytest.fixture(scope="module")
def control_plane():
    with ControlPlane([*our_crds(), CLOUDNATIVE_PG.crd()]) as started:
        yield started


@pytest.fixture(scope="module")
def cluster(control_plane):
    return control_plane.cluster


@pytest.fixture(scope="module")
def webhook(control_plane):
    with Webhook(control_plane) as started:
        yield started
        started.shutdown()


def topics(found):
    return {each["topic"] for each in found["left"]}


class Leaving(Site):
    """Each call of info or sweep reads every kind in the cluster, so tests hand on what they have found."""

    def info(self, **options):
        return self.run.without_writes("release_info", namespaces=[self.namespace], **options)

    def sweep(self, **options):
        return self.run("release_sweep", namespaces=[self.namespace], **options)

    def settle(self, found, **options):
        return self.run("release_rollouts", rollouts=found["rollouts"], namespaces=[self.namespace], **options)

    def let_go(self, found, **options):
        """Make the role's calls, and return what the rollouts came to."""
        if found["asleep"]:
            self.wake()
        settled = self.settle(found, **options)
        assert self.sweep().only["reason"] == "Released"
        self.run.without_writes("release_sweep", namespaces=[self.namespace])
        return [each["reason"] for each in settled["reconciled"]]

    def left(self):
        """The kinds that hold anything of ours, but for the objects that users made."""
        return {title.split()[0] for title in traces(self.cluster, self.namespace)} - {"Trial", "Experiment"}

    def begin_canary(self):
        """Leave a rollout in its first wave, on top of a finished one under the same name."""
        self.deploy("cart", "web")
        self(patch(FRONT, image("2")))
        self(patch(FRONT, image("unready")), batch_size=1, wait=False)
        assert self.tags() == {"cart": "unready", "web": "2"}

    def back_up(self, name="backup", **options):
        schedule = {"schedule": "0 0 1 1 *", "template": job_template(), "run_now": "first", "cascade_delete": True}
        self.run("cron_anything", name=name, namespace=self.namespace, **(schedule | options))


@pytest.fixture
def site(cluster, run, namespace):
    return Leaving(cluster, run, namespace)


@pytest.mark.parametrize("by_815a280", [False, True])
def test_a_half_done_rollout_goes_back_to_the_finished_one_and_all_wakes(site, by_815a280, tmp_path):
    before = site
    if by_815a280:
        release = Release(RELEASES["format-1"], tmp_path)
        before = Leaving(site.cluster, lambda name, /, **o: site.run(release.controller_of(name), **o), site.namespace)
    site.create(ingress())
    before.begin_canary()
    site.create(deployment("shared", labels={WATCH: "true"}, annotations={"kubeloop.io/min-pod-age": "1m"}))
    before.sleep(ingress={})
    found = site.info()
    assert topics(found) >= {"namespace_asleep", "workload_asleep", "hooked", "rollout"}
    assert site.sweep().only["outcome"] == "waiting"
    assert len(site.stored()) == 2

    assert site.settle(found).only["reason"] == "TakenBack"
    site.let_go(found | {"rollouts": []})
    assert (site.tags(), site.count()) == ({"cart": "2", "web": "2", "shared": "1"}, 1)
    assert site.get("shared")["metadata"]["labels"] == {WATCH: "true"}
    assert {title.split("/")[1][:6] for title in traces(site.cluster, site.namespace)} == {"shared"}
    assert site.traces() == ["kubeloop.io/min-pod-age"]


@pytest.mark.parametrize(("tag", "reason", "ends_at"), [("2", "Finished", "2"), ("missing", "TakenBack", "1")])
def test_a_trial_that_has_written_everything_is_judged(site, tag, reason, ends_at):
    site.deploy("web")
    site.add_trial("new", in_a_trial("web", image(tag)))
    site.trials(wait=False)
    found = site.info()
    assert "rollout" in topics(found)
    assert "doubtful_claim" not in topics(found)
    past_its_deadline = later(3600) if tag == "missing" else {}
    assert (site.let_go(found, **past_its_deadline), site.tags(), site.left()) == ([reason], {"web": ends_at}, set())


@pytest.mark.parametrize("source", ["file", "cluster"])
def test_the_trial_of_a_search_is_taken_back(site, proxy, source):
    lab = Lab(site.cluster, Passes(proxy), site.namespace, source).declare(levels(trialTemplate=job("load:forever")))
    lab.search(until=is_measuring)
    found = site.info()
    assert (lab.level, topics(found)) == ("5", {"search", "scratch"})
    assert (site.let_go(found), lab.level, lab.names("Job"), lab.names("Trial")) == (["TakenBack"], "9", [], [])
    eventually(lambda: not lab.names("Pod"), "the Job's pod to go")
    assert site.left() == set()


def test_what_cannot_be_taken_back_keeps_all_and_says_why(site):
    site.deploy("cart", "web")
    site(patch(FRONT, image("unready")), batch_size=1, wait=False)
    site.delete_undo_secret()
    assert site.settle(site.info(), fails=True).only["reason"] == "UndoLost"
    assert "delete the Trial or record to keep things as they are" in said(site.sweep())

    site.cluster.delete("ConfigMap", site.namespace, *site.stored())
    assert "Put their pods right, or remove the annotation" in site.sweep(fails=True)["msg"]
    site.edit("cart", image("2"), patch_type="strategic")
    site.cluster.wait_until_ready("Deployment", site.namespace, "cart")
    assert "not seen to its end: Deployment" in said(site.sweep())
    assert site.left() == set()


def test_a_rollout_that_reaches_beyond_the_scope_is_left_alone(site, new_namespace):
    other = Leaving(site.cluster, site.run, new_namespace())
    other.deploy("cart", "web")
    site(patch(FRONT | {"namespace": other.namespace}, image("unready")), batch_size=1, wait=False)
    found = site.info()
    assert site.settle(found, fails=True).only["reason"] == "NotPermitted"
    assert "Add its namespace to install_namespaces" in other.sweep(fails=True)["msg"]
    site.run("release_rollouts", rollouts=found["rollouts"])
    assert other.tags() == {"cart": "1", "web": "1"}


def test_backups_outlive_their_records_and_an_unfinished_proof_and_can_be_applied_to(site):
    def is_in_mid_step():
        site.back_up(then=[{"template": job_template("check:forever")}])
        return len(site.cluster.names("Job", site.namespace)) == 2

    eventually(is_in_mid_step, "the step to begin")
    site.back_up("copy", template=config_map("", data={"a": "1"}), cascade_delete=False)
    assert topics(site.info()) == {"chain", "scratch"}
    assert "Backups whose proof has not finished" in said(site.sweep())
    (backup,) = site.cluster.list("Job", site.namespace)
    assert "ownerReferences" not in backup["metadata"]
    labels = backup["metadata"]["labels"]
    assert (labels["kubeloop.io/created-by"], labels["kubeloop.io/proof"], site.stored()) == ("backup", "pending", [])
    (written_by_us_alone,) = site.cluster.names("ConfigMap", site.namespace)
    assert site.apply(config_map(written_by_us_alone, data={"a": "2"}))["data"] == {"a": "2"}


def test_an_operators_database_is_switched_on(site):
    site.apply(CLOUDNATIVE_PG.sample())
    site.sleep(operators=["cloudnative-pg"])
    found = site.info()
    assert "Switched off through their operators: Cluster" in said(found)
    site.edit("ledger", {"status": {"readyInstances": 3}}, CLOUDNATIVE_PG.path, subresource="status")
    site.let_go(found)
    assert "annotations" not in site.get("ledger", CLOUDNATIVE_PG.path)["metadata"]


def test_a_pending_restart_holds_the_release_up_until_the_role_has_seen_it_through(site, new_database, ansible):
    database = new_database("postgresql")
    site.cluster.create(ours("ParameterSet", "orders", site.namespace, database.spec({"max_connections": 60})))
    site.run("parameter_sync", **site.objects)
    assert "Let parameter_sync finish them" in said(site.sweep())

    site.edit("orders", {"spec": database.spec({"max_connections": 60}, restart="rolling")}, "ParameterSet")
    site.deploy("web")
    site.release("2", wait=False)
    settings = {"install_state": "absent", "install_release": True, "install_namespaces": site.namespace}
    output = ansible.playbook("kubeloop.core.install", **settings)
    assert (output.count("/tune: Finished"), output.count(": Released ("), site.tags()) == (1, 1, {"web": "2"})
    assert (database.file(), database.values("max_connections")) == ("max_connections = '60'\n", ["60"])
    assert site.left() == {"ParameterSet"}


def test_a_workload_that_sleeps_on_its_own_wakes_and_a_slice_of_the_wakers_goes(site):
    labels = {"endpointslice.kubernetes.io/managed-by": "waker.kubeloop.io"}
    site.create(manifest("discovery.k8s.io/v1", "EndpointSlice", "web", labels=labels, addressType="IPv4"))
    site.deploy("web", annotations={"kubeloop.io/downtime": "always"})
    site.idle(workload_schedules=True)
    found = site.info()
    assert (site.count(), topics(found)) == (0, {"workload_asleep", "diverted"})
    assert f"Workloads that are asleep: Deployment {site.namespace}/web." in said(found)
    site.let_go(found)
    assert (site.count(), site.traces(), topics(site.info())) == (1, ["kubeloop.io/downtime"], set())


def test_a_sleep_that_is_aergias_stays(site):
    theirs = {"idling.amazee.io/idled": "true", WATCH: "true"}
    site.create(deployment("web", replicas=0, labels=theirs, annotations={"idling.amazee.io/unidle-replicas": "2"}))
    site(patch("web", {"metadata": {"labels": {"team": "a"}}}), when_idled="patch")
    site.let_go(site.info())
    assert (site.count(), site.get("web")["metadata"]["labels"]) == (0, theirs | {"team": "a"})


def test_a_mark_on_a_pod_template_goes_only_if_pods_may_restart(site):
    web = deployment("web")
    web["spec"]["template"]["spec"]["containers"][0]["envFrom"] = [{"configMapRef": {"name": "settings"}}]
    site.create(config_map("settings", data={"a": "1"}), web)
    site(patch("settings", {"data": {"a": "2"}}, "ConfigMap"), restart_consumers=True)
    template = site.get("web")["spec"]["template"]
    assert "install_release_restart_pods=true" in said(site.sweep())
    assert site.get("web")["spec"]["template"] == template
    site.sweep(restart_pods=True)
    assert "kubeloop" not in str(site.get("web"))


@pytest.mark.neighbours
@pytest.mark.parametrize("program", [Helm4, KubectlServerSide])
def test_the_next_deploy_meets_no_conflict(site, control_plane, tmp_path, program):
    deployer = program(control_plane, tmp_path, site.namespace)
    assert deployer.deploy(deployment("web", replicas=2)) is None
    site(patch("web", image("2")), patch("web", container(resources={"requests": {"cpu": "1"}})))
    site.sleep()
    upgrade = deployment("web", replicas=3, image="app:3", resources={"requests": {"cpu": "2"}})
    assert 'conflicts with "kubeloop"' in deployer.deploy(upgrade)
    site.let_go(site.info())
    assert (site.tags(), site.count()) == ({"web": "2"}, 2)
    assert deployer.deploy(upgrade) is None
    assert (site.tags(), site.count()) == ({"web": "3"}, 3)


def test_nothing_is_released_while_a_kind_cannot_be_listed(site, proxy):
    site.back_up()
    proxy.on(lambda request: request.path.endswith("/jobs"), refusal(403))
    assert "Not all of the cluster can be read" in said(site.info())
    assert "Cannot list Job" in site.run.without_writes("release_sweep", namespaces=[site.namespace], fails=True)["msg"]


def test_crds_that_the_role_did_not_install_are_said_to_stay(site):
    asked = {"namespaces": [site.namespace], "warn": False}
    assert "stay, since the role did not install them: analytics.kubeloop.io, " in said(
        site.run("release_info", removes_crds=True, **asked)
    )
    assert "warnings" not in site.run("release_info", **asked)


def test_another_installation_keeps_its_namespaces_and_the_crds(site):
    site.back_up()
    role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "kubeloop:other"}
    labels = {"kubeloop.io/object-set": "other"}
    site.create(manifest(f"{RBAC}/v1", "RoleBinding", "other", labels=labels, roleRef=role))
    try:
        assert "The installation in other serves these" in site.sweep(fails=True)["msg"]
        everywhere = site.run("release_info", removes_crds=True)
        assert site.namespace not in everywhere["namespaces"]
        assert "the installation in other needs the CRDs" in everywhere["refusals"][0]
        rehearsed = site.run.without_writes("release_sweep", check=True, fail_on_error=False)
        assert site.namespace not in [each["name"] for each in rehearsed["reconciled"]]
    finally:
        site.cluster.delete(f"{RBAC}/v1/RoleBinding", site.namespace, "other")


class ReleaseFaults(FaultMatrix):
    is_thinned = True
    test_only_the_rights_that_we_ship = None  # a release is a cluster administrator's work

    @pytest.fixture
    def new_site(self, cluster, run, new_namespace):
        return lambda: Leaving(cluster, run, new_namespace())


class TestFaultsInTheSweep(ReleaseFaults):
    @pytest.fixture
    def new_scene(self, new_site):
        def make():
            site = new_site()
            site.create(config_map("settings", data={"a": "1"}))
            site(patch("settings", {"data": {"a": "2"}}, "ConfigMap"))
            site.back_up(template=config_map("", data={"a": "1"}))

            def end_state():
                kept = site.cluster.list("ConfigMap", site.namespace)
                facts = [(each["data"], each["metadata"].get("ownerReferences")) for each in kept]
                return facts, site.stored(), len(traces(site.cluster, site.namespace))

            return Scene("release_sweep", site.namespace, {"namespaces": [site.namespace]}, end_state)

        return make


class TestFaultsInTakingBack(ReleaseFaults):
    @pytest.fixture
    def new_scene(self, new_site):
        def make():
            site = new_site()
            site.begin_canary()
            arguments = {"rollouts": site.info()["rollouts"]}
            return Scene("release_rollouts", site.namespace, arguments, lambda: (site.tags(), site.claimed()))

        return make
