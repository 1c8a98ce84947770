"""The objects of one PolarDB-X cluster, found as its operator names and labels them."""

import re
from collections import Counter

from ..._base.errors import Invalid
from ..._kube.errors import Forbidden
from ..._kube.objects import (
    CONFIG_MAP,
    POD,
    SECRET,
    SERVICE,
    Kind,
    Object,
    annotations_of,
    controller_of,
    dig,
    labels_of,
    name_of,
    title,
    title_of,
    uid_of,
)
from ..._kube.selectors import Selector, from_label_selector
from ..._loop.attempt import Attempt
from ..._workloads.pods import is_ready
from ..engines.server import Login
from ..engines.session import DatabaseAccess, PodSession, secret_value
from ..observe import Consultation
from ..spec import PolarDBXOptions
from ..values.questions import Question
from . import ini
from .decide.plan import ObservedStore, has_own_metadata_store
from .metadata import ClusterIncomplete, MetadataStore, metadata_port
from .spec import CLUSTER, CLUSTER_LABEL, OVERRIDES_KEY, PARAMETER, TEMPLATE, XSTORE, PolarDBXSpec, PolarDBXTemplateSpec

_OPERATOR_POD = "app.kubernetes.io/component=controller-manager"


class ClusterReader(Consultation):
    """Reads what a PolarDBXParameter concerns, each thing only when it is needed."""

    def __init__(self, attempt: Attempt[PolarDBXSpec], options: PolarDBXOptions) -> None:
        super().__init__(attempt)
        self.kube, self.namespace, self._options = attempt.kube, attempt.subject.namespace, options
        if (cluster := self.kube.find(CLUSTER, self.namespace, attempt.spec.cluster_name)) is None:
            missing = title(CLUSTER.kind, self.namespace, attempt.spec.cluster_name)
            raise Invalid(f"spec.clusterName: there is no {missing}. Correct it.", reason="ClusterNotFound")
        self.cluster = cluster
        self._metadata: MetadataStore | None = None

    def is_paused_by_operator(self) -> bool:
        """Whether the annotation pause on the operator's pod, a list of patterns, covers the namespace."""
        try:
            pods = self.attempt.task.cluster.client().select(
                POD, self._options.operator_namespace, having=_OPERATOR_POD
            )
        except Forbidden:
            return False
        hints = [hint for pod in pods if (hint := annotations_of(pod).get("pause", "").strip())]
        return any(_matches(pattern.strip(), self.namespace) for hint in hints for pattern in hint.split(","))

    def other_parameters(self) -> list[Object]:
        subject = self.attempt.subject
        found = self.kube.select(PARAMETER.kind, self.namespace, _labelled(subject.spec.labels))
        return [each for each in found if name_of(each) != subject.name or not subject.has_own_status]

    def template(self) -> PolarDBXTemplateSpec:
        name = self.attempt.spec.template_name or dig(self.cluster, "spec", "parameterTemplate", "name")
        if not name:
            raise Invalid("spec.templateName: required, since the cluster has no template. Name one.")
        if (manifest := self.attempt.companion(TEMPLATE.kind, self.namespace, name)) is None:
            missing = title(TEMPLATE.kind.kind, self.namespace, name)
            raise Invalid(f"spec.templateName: there is no {missing}. Create it.", reason="TemplateNotFound")
        template: PolarDBXTemplateSpec = TEMPLATE.read_spec(manifest)
        return template

    def stores(self) -> list[ObservedStore]:
        """Return the XStores that take this cluster's values. A read-only cluster has only shards."""
        shards = [each for each in self.kube.select(XSTORE, self.namespace, self._of_role("dn")) if self._owns(each)]
        indexes = Counter(labels_of(shard).get("polardbx/dn-index") for shard in shards)
        if not shards or max(indexes.values()) > 1:
            found = "two XStores with one polardbx/dn-index" if shards else "no XStore with polardbx/role=dn"
            raise ClusterIncomplete(f"{title_of(self.cluster)} has {found}. Check the PolarDB-X operator.")
        own = [("gms", self._metadata_xstore())] if has_own_metadata_store(self.cluster) else []
        return [
            ObservedStore(role, store, ini.read(dig(self.config_map(store), "data", OVERRIDES_KEY, default="")))
            for role, store in (*(("dn", shard) for shard in shards), *own)
        ]

    def config_map(self, owner: Object) -> Object:
        found = self._needed(CONFIG_MAP, _stable_name(owner, "config"))
        if owner["kind"] == CLUSTER.kind and not self._owns(found):
            cause = f"{title_of(found)} does not belong to {title_of(owner)}."
            raise ClusterIncomplete(f"{cause} Check the PolarDB-X operator.")
        return found

    def pod_uids(self, owner: Object) -> list[str]:
        selector = self._of_role("cn") if owner["kind"] == CLUSTER.kind else _labelled({"xstore/name": name_of(owner)})
        return sorted(map(uid_of, self.kube.select(POD, self.namespace, selector)))

    def answer(self, question: Question) -> object:
        server, name = self.metadata(), question.name
        if question.topic == "rows":
            return server.rows(name)
        setting = server.read([name]).settings.get(name)
        return server.vet(setting, question.value) if setting and question.topic == "vet" else setting

    def metadata(self) -> MetadataStore:
        """Return the metadata database. A Service cannot be forwarded to, so this is the pod behind it."""
        if self._metadata is None:
            store = self._metadata_xstore()
            service = self._needed(SERVICE, dig(store, "spec", "serviceName") or name_of(store))
            selector = dig(service, "spec", "selector")
            pods = self.kube.select(POD, self.namespace, _labelled(selector)) if selector else []
            if (pod := next(filter(is_ready, pods), None)) is None:
                raise ClusterIncomplete(f"{title_of(service)} leads to no ready pod. Check {title_of(store)}.")
            secret, port = self._needed(SECRET, name_of(store)), metadata_port(service, pod)
            login = Login(title_of(secret), b"admin", secret_value(secret, "admin"), "polardbx_meta_db")
            session = PodSession(self.kube, pod, DatabaseAccess(self._options.connect, port, login))
            self._metadata = self.servers[name_of(pod)] = MetadataStore(session)
        return self._metadata

    def _metadata_xstore(self) -> Object:
        cluster = self.cluster
        if dig(cluster, "spec", "readonly"):
            if not (primary := dig(cluster, "spec", "primaryCluster")):
                raise Invalid(f"{title_of(cluster)} is read-only, and has no spec.primaryCluster. Set it.")
            cluster = self._needed(CLUSTER, primary)
        return self._needed(XSTORE, _stable_name(cluster, "dn-0" if dig(cluster, "spec", "shareGMS") else "gms"))

    def _needed(self, kind: Kind, name: str) -> Object:
        if (found := self.kube.find(kind, self.namespace, name)) is None:
            missing = title(kind.kind, self.namespace, name)
            raise ClusterIncomplete(f"There is no {missing}. Check the PolarDB-X operator.")
        return found

    def _of_role(self, role: str) -> Selector:
        rand = dig(self.cluster, "status", "randHash", default="")
        return _labelled({CLUSTER_LABEL: name_of(self.cluster), "polardbx/rand": rand, "polardbx/role": role})

    def _owns(self, obj: Object) -> bool:
        return bool(dig(controller_of(obj), "uid") == uid_of(self.cluster))


def _labelled(labels: dict[str, str]) -> Selector:
    return from_label_selector({"matchLabels": labels})


def _matches(pattern: str, text: str) -> bool:
    try:
        return bool(re.search(pattern, text))
    except re.error:
        return False


def _stable_name(owner: Object, suffix: str) -> str:
    return "-".join(filter(None, (name_of(owner), dig(owner, "status", "randHash"), suffix)))
