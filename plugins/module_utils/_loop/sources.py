"""The three sources of subjects: task options, manifests, and objects in the cluster."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .._base import schema
from .._base.errors import Invalid, shown, suggestion
from .._base.text_maps import as_text_map
from .._formats.documents import plain_scalar
from .._kube.client import Client
from .._kube.names import GROUP, check_name, check_namespace
from .._kube.objects import Kind, Object, dig, labels_of, name_of, namespace_of, title
from . import doubts, manifests
from .kinds import ManagedKind
from .known_kinds import OUR_KINDS
from .options import SOURCES, FromCluster, TaskOptions
from .stores import MemoryStore, ObjectStore, RecordStore, Store
from .subjects import Subject
from .task import Task

MAX_SUBJECTS = 100_000


class Sources:
    """Finds the subjects of one task, and the manifests that they may refer to."""

    def __init__(
        self,
        options: TaskOptions,
        kinds: tuple[ManagedKind, ...],
        companions: tuple[ManagedKind, ...],
        status_stores: Mapping[Kind, type[ObjectStore]] | None = None,
    ) -> None:
        self._status_stores = status_stores or {}
        self._options = options
        self._kinds = {managed.kind: managed for managed in kinds}
        self._ours = kinds[0]
        self._doubts: list[str] = []
        self.manifests = self._read_manifests([managed.kind for managed in kinds + companions])

    def subjects(self, kube: Client, spec: type, given: Mapping[str, Any], *, needs_name: bool) -> list[Subject[Any]]:
        source = next((name for name in SOURCES if getattr(self._options, name) is not None), None)
        if source != "from_cluster":
            kube.snapshot.clear()  # a record is read only later, and must be no newer than what it tells of
        if source is None:
            return [self._from_task(spec, given, needs_name)]
        written = schema.without_defaults(spec, dict(given))
        for field in schema.fields(spec):
            if field.name in written:
                raise Invalid(f"{field.name}: cannot be used with {source}. Set spec.{field.camel} in the object.")
        if self._options.from_cluster:
            found = self._from_cluster(kube, self._options.from_cluster)
        else:
            found = [self._from_manifest(item) for key, item in self.manifests.items() if key[0] in self._kinds]
        if len(found) > MAX_SUBJECTS:
            raise Invalid(f"{source}: {len(found)} subjects are more than {MAX_SUBJECTS}. Split them among tasks.")
        return found

    def warnings(self, task: Task[Any], subjects: Sequence[Subject[Any]]) -> Iterator[str]:
        """Say where the task may have been aimed at another cluster, or at something that is not there."""
        options = self._options
        yield from task.cluster.client().api.transport.connection.warnings
        yield from self._doubts
        if wanted := options.from_cluster:
            yield from doubts.doubts_about_objects(task, wanted, self._managed(wanted).kind, subjects)
        # Any other work stores a record there, and so finds out by itself.
        if options.state_namespace and options.removes_records:
            yield from doubts.missing_namespaces(task, "state_namespace", [options.state_namespace])

    def _from_task(self, spec: type, given: Mapping[str, Any], needs_name: bool) -> Subject[Any]:
        name, namespace, kind = self._options.name or "", self._options.namespace or "", self._ours.kind
        if needs_name and not (name and namespace):
            raise Invalid("Nothing to reconcile. Give name and namespace, or one of src, definition and from_cluster.")
        if self._options.removes_records and not name:
            raise Invalid("state: absent removes a record. Give the name of the subject whose record should go.")
        metadata = {"name": name, "namespace": namespace}
        return Subject(
            kind=kind,
            namespace=namespace,
            name=name,
            origin="task",
            manifest={"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, "spec": dict(given)},
            read_spec=lambda manifest: schema.parse(spec, manifest["spec"]),
            store=self._record(kind, namespace, name),
        )

    def _from_manifest(self, manifest: Object) -> Subject[Any]:
        kind, namespace, name = Kind.of(manifest), namespace_of(manifest), name_of(manifest)
        return Subject(
            kind=kind,
            namespace=namespace,
            name=name,
            origin="manifest",
            manifest=manifest,
            read_spec=self._kinds[kind].read_spec,
            store=self._record(kind, namespace, name),
            location=manifest[manifests.LOCATION_KEY],
        )

    def _record(self, kind: Kind, namespace: str, name: str) -> Store:
        if not name:
            return MemoryStore()
        if not (state_namespace := self._options.state_namespace or namespace):
            raise Invalid(f"name: the record of {name} needs a place. Set namespace or state_namespace.")
        return RecordStore(kind, namespace, name, state_namespace)

    def _managed(self, wanted: FromCluster) -> ManagedKind:
        managed = next((each for kind, each in self._kinds.items() if kind.api_version == wanted.api_version), None)
        if managed is None:
            known = " or ".join(kind.api_version for kind in self._kinds)
            raise Invalid(f"from_cluster.api_version: {shown(wanted.api_version)} is not reconciled. Use {known}.")
        return managed

    def _from_cluster(self, kube: Client, wanted: FromCluster) -> list[Subject[Any]]:
        managed = self._managed(wanted)
        if wanted.name and wanted.namespaces:
            found = [obj for each in wanted.namespaces if (obj := kube.find(managed.kind, each, wanted.name))]
        else:
            scopes: list[str | None] = [*wanted.namespaces] if wanted.namespaces else [None]
            found = [obj for scope in scopes for obj in kube.select(managed.kind, scope)]
        kube.snapshot.catch_up_with(found)
        selector = wanted.label_selectors
        return [
            self._from_object(managed, obj)
            for obj in found
            if wanted.name in (None, name_of(obj)) and (selector is None or selector.matches(labels_of(obj)))
        ]

    def _from_object(self, managed: ManagedKind, obj: Object) -> Subject[Any]:
        namespace = namespace_of(obj)
        return Subject(
            kind=managed.kind,
            namespace=namespace,
            name=name_of(obj),
            origin="cluster",
            manifest=obj,
            read_spec=managed.read_spec,
            store=self._status_stores.get(managed.kind, ObjectStore)(managed.kind, namespace, name_of(obj)),
            reach=self._options.reach_of(namespace),
        )

    def _read_manifests(self, kinds: list[Kind]) -> dict[tuple[Kind, str, str], Object]:
        options = self._options
        found: dict[tuple[Kind, str, str], Object] = {}
        if options.src == "":
            self._doubts.append("src is blank, so nothing is reconciled. Check that its variable is set.")
        elif options.src:
            raise Invalid("src: files are read by the action plugin. Call the module by its name in kubeloop.core.")
        if options.definition is None:
            return found
        read = manifests.relevant(manifests.from_definition(options.definition), {kind.kind for kind in kinds})
        self._doubts += doubts.doubts_about_manifests(read, kinds)
        for written in read:
            location = written[manifests.LOCATION_KEY]
            if (kind := _kind_of(written, kinds, location)) is None:
                continue
            manifest = _as_if_new(written, options.namespace, location)
            self._doubts += doubts.stray_fields(written)
            key = (kind, namespace_of(manifest), name_of(manifest))
            if key in found:
                first = found[key][manifests.LOCATION_KEY]
                raise Invalid(f"{location}: {title(kind.kind, *key[1:])} is also defined in {first}. Remove one.")
            found[key] = manifest
        return found


def _kind_of(manifest: Object, kinds: list[Kind], location: str) -> Kind | None:
    """Return the manifest's kind if it is one of these, and None if it is plainly somebody else's."""
    kind = manifests.written_kind(manifest)
    if kind in kinds:
        return kind
    if kind.group == GROUP and kind.kind not in (*OUR_KINDS, *(each.kind for each in kinds)):
        remedy = suggestion(kind.kind, OUR_KINDS) or f" Use one of {', '.join(OUR_KINDS)}."
        raise Invalid(f"{location}: kind: {GROUP} has no kind {shown(kind.kind)}.{remedy}")
    versions = {each.group: each.api_version for each in kinds if each.kind == kind.kind}
    # Other projects have kinds of the same names, so only a near miss counts as a typing mistake.
    meant = difflib.get_close_matches(kind.group, versions, n=1, cutoff=0.8) if kind.group else list(versions)
    if meant:
        raise Invalid(
            f"{location}: apiVersion: {shown(kind.api_version)} is not one of {kind.kind}. Use {versions[meant[0]]}."
        )
    return None


def _as_if_new(manifest: Object, default_namespace: str | None, location: str) -> Object:
    """Drop the status and the server's metadata, which ``kubectl get -o yaml`` leaves in a file."""
    name, namespace = dig(manifest, "metadata", "name"), dig(manifest, "metadata", "namespace") or default_namespace
    if not isinstance(name, str):
        raise Invalid(f"{location}: metadata.name: required as text. Give the {manifest['kind']} a name.")
    if not isinstance(namespace, str):
        raise Invalid(f"{location}: metadata.namespace: required as text. Set it, or the task's option namespace.")
    try:
        metadata: Object = {"name": check_name(name), "namespace": check_namespace(namespace)}
    except Invalid as error:
        raise Invalid(f"{location}: metadata: {error.message}") from error
    for key in ("labels", "annotations"):
        values = dig(manifest, "metadata", key, default={})
        if not isinstance(values, dict):
            raise Invalid(f"{location}: metadata.{key}: expected a mapping of text to text.")
        try:
            metadata[key] = {each: _as_we_read_it(each, text) for each, text in as_text_map(values).items()}
        except Invalid as error:
            raise Invalid(f"{location}: metadata.{key}: {error.message}") from error
    kept = {key: manifest.get(key) for key in ("apiVersion", "kind", "spec", manifests.LOCATION_KEY)}
    return kept | {"metadata": metadata}


def _as_we_read_it(key: str, text: str) -> str:
    """Our own switches are also set by YAML's other words for true, as in ``kubeloop.io/paused: yes``."""
    return "true" if key.startswith(f"{GROUP}/") and plain_scalar(text) is True else text
