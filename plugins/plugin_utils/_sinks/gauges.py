"""The metrics of one module's run, and Prometheus's text format for them."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ...module_utils._base.times import time_or_none
from ...module_utils._kube.quantities import parse_quantity
from .passes import Entry, FinishedPass, ModuleRun

LAST_PASS = "kubeloop_last_pass_timestamp_seconds"
OUTAGE_TOLD = "kubeloop_webhook_outage_timestamp_seconds"
HELP = {
    LAST_PASS: "When the last pass ended, however it went.",
    "kubeloop_last_pass_duration_seconds": "How long the last pass took, with all its controllers.",
    "kubeloop_last_pass_success": "Whether the controller got through its subjects in the last pass.",
    "kubeloop_last_success_timestamp_seconds": "When the controller last got through its subjects, on a timer.",
    "kubeloop_subjects": "Subjects by their outcome.",
    "kubeloop_waiting_subjects": "Subjects that wait, by their reason.",
    "kubeloop_subject_failed": "A subject that has failed.",
    "kubeloop_omitted_subjects": "Failed subjects and schedules beyond those that get series of their own.",
    "kubeloop_schedule_last_success_timestamp_seconds": "When a run of the schedule last succeeded.",
    "kubeloop_schedule_next_slot_timestamp_seconds": "The schedule's next slot.",
    "kubeloop_schedule_success_due_timestamp_seconds": "When the schedule is overdue, unless a run succeeds first.",
    "kubeloop_schedule_overdue": "Whether the schedule has had no success within expectSuccessWithin.",
    "kubeloop_schedule_failed_runs": "The items of the schedule whose last run has failed or is stuck.",
    "kubeloop_namespaces": "Namespaces under a policy, by their state.",
    "kubeloop_freed_pods": "The pods that sleeping workloads do without.",
    "kubeloop_freed_cpu_cores": "The CPU requests of those pods.",
    "kubeloop_freed_memory_bytes": "The memory requests of those pods.",
    "kubeloop_saved_cpu_core_seconds": "Freed CPU requests, summed over all sleeps of the namespaces that exist.",
    "kubeloop_saved_memory_byte_seconds": "Freed memory requests, summed likewise.",
    "kubeloop_rollout_targets": "The targets of Trials, by their fate.",
    OUTAGE_TOLD: "When the webhook was told that the cluster cannot be reached.",
}
_TIMES_OF_A_SCHEDULE = {
    "kubeloop_schedule_last_success_timestamp_seconds": "last_successful_time",
    "kubeloop_schedule_next_slot_timestamp_seconds": "next_schedule_time",
    "kubeloop_schedule_success_due_timestamp_seconds": "success_due_time",
}
MOST_FAILED_SUBJECTS = 200
MOST_SCHEDULES = 1000
_SAMPLE = re.compile(r"(?m)^(\w+)\{(.*)\} (-?\d+(?:\.\d+)?(?:e[-+]\d+)?)$")
_LABEL = re.compile(r'(\w+)=("(?:[^"\\]|\\["\\n])*")')


class Sample(NamedTuple):
    metric: str
    value: float
    labels: Mapping[str, str] = {}


def samples_of(finished: FinishedPass, run: ModuleRun, *, is_timer: bool) -> Iterator[Sample]:
    """After a breakdown there are only those about the pass: the others keep what they last said."""
    has_succeeded = run.breakdown is None
    yield Sample(LAST_PASS, round(finished.ended, 3))
    yield Sample("kubeloop_last_pass_duration_seconds", round(finished.ended - finished.began, 3))
    yield Sample("kubeloop_last_pass_success", has_succeeded)
    if not has_succeeded:
        return
    if is_timer:
        yield Sample("kubeloop_last_success_timestamp_seconds", round(finished.ended, 3))
    yield from _counted("kubeloop_subjects", "outcome", run.result["summary"])
    waiting = Counter(entry["reason"] for entry in run.entries if entry["outcome"] == "waiting")
    yield from _counted("kubeloop_waiting_subjects", "reason", waiting)
    fates = sum((Counter(entry.get("fates")) for entry in run.entries), Counter[str]())
    yield from _counted("kubeloop_rollout_targets", "fate", fates if run.controller == "patch_apply" else {})
    yield from _of_single_subjects(run.entries)
    if run.controller == "idle_namespace":
        yield from _of_sleeps(run)


def _counted(metric: str, label: str, counts: Mapping[str, int]) -> list[Sample]:
    return [Sample(metric, count, {label: key}) for key, count in counts.items()]


def _of_single_subjects(entries: Sequence[Entry]) -> Iterator[Sample]:
    failed = [entry for entry in entries if entry["outcome"] == "failed"]
    for entry in failed[:MOST_FAILED_SUBJECTS]:
        labels = {key: entry[key] for key in ("kind", "namespace", "name", "reason")}
        yield Sample("kubeloop_subject_failed", 1, labels)
    schedules = [entry for entry in entries if "next_schedule_time" in entry]
    schedules.sort(key=lambda entry: (not entry.get("overdue"), not entry.get("failures")))
    for entry in schedules[:MOST_SCHEDULES]:
        labels = {key: entry[key] for key in ("namespace", "name")}
        yield Sample("kubeloop_schedule_overdue", bool(entry.get("overdue")), labels)
        yield Sample("kubeloop_schedule_failed_runs", len(entry.get("failures", ())), labels)
        for metric, key in _TIMES_OF_A_SCHEDULE.items():
            if moment := time_or_none(entry.get(key)):
                yield Sample(metric, moment.timestamp(), labels)
    yield Sample("kubeloop_omitted_subjects", len(failed[MOST_FAILED_SUBJECTS:]) + len(schedules[MOST_SCHEDULES:]))


def _of_sleeps(run: ModuleRun) -> Iterator[Sample]:
    states = Counter(entry["state"] for entry in run.entries if "state" in entry)
    yield from _counted("kubeloop_namespaces", "state", {"asleep": 0, "awake": 0, "waking": 0, **states})
    freed, savings = run.result["freed"], run.result["savings"]
    yield Sample("kubeloop_freed_pods", freed["pods"])
    yield Sample("kubeloop_freed_cpu_cores", float(parse_quantity(freed["cpu"])))
    yield Sample("kubeloop_freed_memory_bytes", float(parse_quantity(freed["memory"])))
    yield Sample("kubeloop_saved_cpu_core_seconds", round(savings["core_hours"] * 3600))
    yield Sample("kubeloop_saved_memory_byte_seconds", round(savings["gib_hours"] * 3600 * 2**30))


def as_text(samples: Iterable[Sample]) -> str:
    # Keyed by series, since one that came twice would spoil the whole file or push.
    families: dict[str, dict[str, float]] = {}
    for metric, value, labels in samples:
        listed = ",".join(f'{name}="{_escaped(text)}"' for name, text in labels.items())
        families.setdefault(metric, {})[f"{metric}{{{listed}}}"] = value
    lines = []
    for metric, series in sorted(families.items()):
        lines += [f"# HELP {metric} {HELP[metric]}\n", f"# TYPE {metric} gauge\n"]
        lines += [f"{name} {repr(float(value)).removesuffix('.0')}\n" for name, value in sorted(series.items())]
    return "".join(lines)


def from_text(text: str) -> list[Sample]:
    """Read back what ``as_text`` wrote, and pass over all else."""
    return [
        Sample(metric, float(value), {name: _unescaped(quoted) for name, quoted in _LABEL.findall(labels)})
        for metric, labels, value in _SAMPLE.findall(text)
        if metric in HELP
    ]


def _escaped(text: str) -> str:
    return text.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")


def _unescaped(quoted: str) -> Any:
    return json.loads(quoted, strict=False)
