"""Reads how often containers were held back by their CPU limits."""

from .source import BY_CONTAINER, ContainerPlace, HistorySource, place_of, span

_THROTTLED, _ALL = "container_cpu_cfs_throttled_periods_total", "container_cpu_cfs_periods_total"


def read_periods(source: HistorySource, pods: str) -> dict[ContainerPlace, tuple[float, float]]:
    """Count, for each container, the scheduler's periods in which it was throttled, and all in which it ran."""

    def counted(metric: str) -> str:
        samples = source.containers(metric, pods) + span(source.window.length)
        return f'label_replace(max {BY_CONTAINER} (increase({samples})), "counter", "{metric}", "", "")'

    counts: dict[str, dict[ContainerPlace, float]] = {_THROTTLED: {}, _ALL: {}}
    for series in source.at_end(f"{counted(_THROTTLED)} or {counted(_ALL)}"):
        if series.value is not None:
            counts[series.labels["counter"]][place_of(series)] = series.value
    return {key: (throttled, counts[_ALL][key]) for key, throttled in counts[_THROTTLED].items() if key in counts[_ALL]}
