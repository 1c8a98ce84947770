"""Tells every sink of a pass: after the work, side by side, and within one time limit."""

import threading
import time
from collections.abc import Callable

from ...module_utils._base.errors import Problem
from ...module_utils._loop.runner import unexpected
from .clusters import cluster_name
from .groups import GroupUpdate, updates_of
from .passes import FinishedPass
from .pushgateway import Pushgateway
from .settings import SinkSettings
from .textfile import write_textfile
from .web import TOO_SLOW, Deadline, Endpoint
from .webhook import WebhookCall

_WEBHOOK = "reconcile_webhook_url"
_NAMELESS = "the cluster has no name without a usable kubeconfig. Mend that, or set reconcile_cluster_name."
# Each sink minds the deadline itself. This lets it say why it gave up.
_GRACE_SECONDS = 0.1


def tell_sinks(settings: SinkSettings, finished: FinishedPass) -> list[str]:
    """Return a warning for each sink that was not told. Nothing is raised."""
    deadline = Deadline(time.monotonic() + settings.reconcile_sink_timeout.total_seconds())
    warnings: list[str] = []

    def guarded(variable: str, tell: Callable[[], object]) -> None:
        try:
            tell()
        except Exception as error:  # not even a bug of ours may fail the work
            warnings.append(f"{variable}: {(error if isinstance(error, Problem) else unexpected(error)).message}")

    sinks = _sinks(settings, finished, deadline, lambda said: warnings.append(f"{_WEBHOOK}: {said}"))
    # Daemons, since neither a name server nor a file system that hangs can be given a time limit.
    threads = [threading.Thread(target=guarded, args=sink, name=sink[0], daemon=True) for sink in sinks.items()]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0, deadline.at + _GRACE_SECONDS - time.monotonic()))
    return sorted({*warnings, *(f"{thread.name}: {TOO_SLOW}" for thread in threads if thread.is_alive())})


def _sinks(
    settings: SinkSettings, finished: FinishedPass, deadline: Deadline, warn_of_webhook: Callable[[str], None]
) -> dict[str, Callable[[], object]]:
    """By the variable that names each."""
    metrics, trigger = settings.reconcile_metrics, settings.reconcile_trigger
    gateway = Pushgateway(Endpoint(metrics.pushgateway)) if metrics.pushgateway else None

    def cluster() -> str | None:
        return settings.reconcile_cluster_name or cluster_name(finished)

    def updates() -> list[GroupUpdate]:
        if not (name := cluster()):
            raise Problem(_NAMELESS)
        return updates_of(finished, name, trigger)

    sinks: dict[str, Callable[[], object]] = {}
    if path := metrics.textfile:
        sinks["reconcile_metrics.textfile"] = lambda: write_textfile(path, updates(), finished.ended, deadline)
    if gateway:
        sinks["reconcile_metrics.pushgateway"] = lambda: gateway.publish(updates(), finished.ended, deadline)
    is_alive = trigger == "timer" and not any(run.breakdown for run in finished.runs)
    if is_alive and (heartbeat := settings.reconcile_heartbeat_url):
        sinks["reconcile_heartbeat_url"] = lambda: Endpoint(heartbeat).send("GET", deadline)
    if webhook := settings.reconcile_webhook_url:
        namespace = settings.reconcile_webhook_namespace
        sinks[_WEBHOOK] = lambda: WebhookCall(
            Endpoint(webhook), finished, cluster() or finished.host, namespace, gateway, deadline, warn_of_webhook
        ).run()
    return sinks
