"""Where the ready pods of a Service are. All requests for a namespace share one look at it."""

import asyncio
import logging

from ansible_collections.kubeloop.core.plugins.module_utils._base.errors import Problem
from ansible_collections.kubeloop.core.plugins.module_utils._idling.diverting.services import service_port
from ansible_collections.kubeloop.core.plugins.module_utils._kube.cluster import Cluster
from ansible_collections.kubeloop.core.plugins.module_utils._kube.objects import POD, SERVICE, Object, name_of

from .hosts import Destination

FRESH_FOR_SECONDS = 0.25
log = logging.getLogger("waker")

_Look = tuple[dict[str, Object], list[Object]]


class PodFinder:
    def __init__(self, cluster: Cluster) -> None:
        self._kube = cluster.client()
        self._looks: dict[str, asyncio.Task[_Look | None]] = {}

    async def addresses(self, destination: Destination) -> list[tuple[str, int]] | None:
        """Return None for a Service that the waker does not stand in for, and no address while nothing is known."""
        name, loop = destination.namespace, asyncio.get_running_loop()
        if name not in self._looks:
            self._looks[name] = asyncio.create_task(asyncio.to_thread(self._look, name))
            self._looks[name].add_done_callback(lambda _: loop.call_later(FRESH_FOR_SECONDS, self._looks.pop, name))
        look = await asyncio.shield(self._looks[name])
        if look is None:
            return []
        services, pods = look
        port = service_port(services, destination.backend)
        return None if isinstance(port, str) else list(port.ready_addresses(pods))

    def _look(self, namespace: str) -> _Look | None:
        try:
            services = {name_of(each): each for each in self._kube.scan(SERVICE, namespace)}
            return services, list(self._kube.scan(POD, namespace))
        except Problem as problem:
            log.warning("%s: %s", namespace, problem.message)
            return None
