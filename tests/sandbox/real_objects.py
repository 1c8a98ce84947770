"""Objects as people really have them. The server returns such a Deployment as 10 to 15 kB of JSON."""

import hashlib
import json

from tests.sandbox.objects import manifest

_REGISTRY = "registry.example.org/shop"
_LOCKED_DOWN = {"allowPrivilegeEscalation": False, "readOnlyRootFilesystem": True, "capabilities": {"drop": ["ALL"]}}
_STRATEGIC = "application/strategic-merge-patch+json"


def helm_deployment(name, namespace, replicas=2):
    """A chart's Deployment with a sidecar, as `helm template | kubectl apply` sends it."""
    selector = {"app.kubernetes.io/name": name, "app.kubernetes.io/instance": namespace}
    labels = selector | {
        "app.kubernetes.io/version": "2.14.1",
        "app.kubernetes.io/managed-by": "Helm",
        "app.kubernetes.io/part-of": "shop",
        "helm.sh/chart": f"{name}-1.8.3",
    }
    annotations = {
        "checksum/config": hashlib.sha256(f"{namespace}/{name}".encode()).hexdigest(),
        "prometheus.io/scrape": "true",
        "prometheus.io/port": "9090",
    }
    spread = {"maxSkew": 1, "topologyKey": "topology.kubernetes.io/zone", "whenUnsatisfiable": "ScheduleAnyway"}
    pod = {
        "serviceAccountName": name,
        "securityContext": {"runAsNonRoot": True, "runAsUser": 10001, "fsGroup": 10001},
        "topologySpreadConstraints": [spread | {"labelSelector": {"matchLabels": selector}}],
        "containers": [_application(name, namespace), _sidecar()],
        "volumes": [{"name": "config", "configMap": {"name": f"{name}-config"}}, {"name": "tmp", "emptyDir": {}}],
    }
    template = {"metadata": {"labels": labels, "annotations": annotations}, "spec": pod}
    spec = {"replicas": replicas, "selector": {"matchLabels": selector}, "template": template}
    release = {"meta.helm.sh/release-name": namespace, "meta.helm.sh/release-namespace": namespace}
    obj = manifest("apps/v1", "Deployment", name, namespace, labels, release, spec=spec)
    applied = json.dumps(obj, separators=(",", ":"), sort_keys=True) + "\n"
    obj["metadata"]["annotations"] = release | {"kubectl.kubernetes.io/last-applied-configuration": applied}
    return obj


def deploy_with_a_past(cluster, namespace, names):
    """Create and restart Deployments, so that each has three field managers, two ReplicaSets and two ready pods."""
    restart = {"annotations": {"kubectl.kubernetes.io/restartedAt": "2025-03-04T10:00:00Z"}}
    for name in names:
        path = cluster.path("Deployment", namespace)
        cluster.request("POST", path, helm_deployment(name, namespace), fieldManager="kubectl-client-side-apply")
    for name in names:
        cluster.wait_until_ready("Deployment", namespace, name)
        path, body = cluster.path("Deployment", namespace, name), {"spec": {"template": {"metadata": restart}}}
        cluster.request("PATCH", path, body, _STRATEGIC, fieldManager="kubectl-rollout")
    for name in names:
        cluster.wait_until_ready("Deployment", namespace, name)


def backup_job(name, namespace):
    """The template of a Job that dumps a database."""
    container = {
        "name": "backup",
        "image": f"{_REGISTRY}/backup:3.2.0",
        "args": ["dump", "--compress", f"--to=s3://backups/{namespace}/{name}"],
        "env": [{"name": "DATABASE_HOST", "value": f"db.{namespace}.svc"}, _from_secret("DATABASE_PASSWORD", name)],
        "resources": _resources("100m", "256Mi"),
        "securityContext": _LOCKED_DOWN,
    }
    pod = {"restartPolicy": "Never", "serviceAccountName": "backup", "containers": [container]}
    return {"apiVersion": "batch/v1", "kind": "Job", "spec": {"backoffLimit": 2, "template": {"spec": pod}}}


def _application(name, namespace):
    settings = {
        "LOG_LEVEL": "info",
        "DATABASE_HOST": f"db.{namespace}.svc",
        "CACHE_URL": f"redis://cache.{namespace}.svc:6379/0",
        "PUBLIC_URL": f"https://{name}.{namespace}.example.org",
        "OTEL_SERVICE_NAME": name,
        "OTEL_EXPORTER_OTLP_ENDPOINT": "http://collector.monitoring.svc:4317",
    }
    own_name = {"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
    secrets = [_from_secret(key, name) for key in ("DATABASE_PASSWORD", "SESSION_KEY")]
    return {
        "name": "app",
        "image": f"{_REGISTRY}/{name}:2.14.1",
        "ports": [{"name": "http", "containerPort": 8080}, {"name": "metrics", "containerPort": 9090}],
        "env": [*({"name": key, "value": value} for key, value in settings.items()), own_name, *secrets],
        "resources": _resources("1", "1Gi"),
        "livenessProbe": _probe("/healthz", "http"),
        "readinessProbe": _probe("/ready", "http"),
        "securityContext": _LOCKED_DOWN,
        "volumeMounts": [{"name": "config", "mountPath": "/etc/app"}, {"name": "tmp", "mountPath": "/tmp"}],
    }


def _sidecar():
    return {
        "name": "proxy",
        "image": f"{_REGISTRY}/proxy:1.31.2",
        "args": ["--upstream=127.0.0.1:8080", "--listen=:8443"],
        "ports": [{"name": "https", "containerPort": 8443}],
        "resources": _resources("500m", "512Mi"),
        "readinessProbe": _probe("/ready", "https"),
        "securityContext": _LOCKED_DOWN,
    }


def _from_secret(variable, name):
    return {"name": variable, "valueFrom": {"secretKeyRef": {"name": f"{name}-secrets", "key": variable.lower()}}}


def _resources(cpu, memory):
    return {"requests": {"cpu": cpu, "memory": memory}, "limits": {"memory": memory}}


def _probe(path, port):
    return {"httpGet": {"path": path, "port": port}, "initialDelaySeconds": 5, "timeoutSeconds": 3}
