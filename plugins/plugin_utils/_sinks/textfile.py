"""Metrics in a file for the node exporter. One file holds the groups of all loops that name it."""

from pathlib import Path

from .files import folder_locked, replace_file, text_in
from .gauges import LAST_PASS, Sample, as_text, from_text
from .groups import Group, GroupUpdate, is_wanted, retired
from .web import Deadline

_READABLE_BY_ALL = 0o644


def write_textfile(path: Path, updates: list[GroupUpdate], now: float, deadline: Deadline) -> None:
    with folder_locked(path, deadline):
        groups: dict[Group, list[Sample]] = {}
        for sample in from_text(text_in(path)):
            if group := Group.among(sample.labels):
                groups.setdefault(group, []).append(sample)
        last_passes = {group: each.value for group in groups for each in groups[group] if each.metric == LAST_PASS}
        for update in updates:
            if is_wanted(update.group, last_passes):
                # Of two samples of one series, the later is written.
                kept = [] if update.is_whole else groups.get(update.group, [])
                fresh = [each._replace(labels={**update.group._asdict(), **each.labels}) for each in update.samples]
                groups[update.group] = kept + fresh
        for group in retired(updates, last_passes, now):
            del groups[group]
        replace_file(path, as_text(each for samples in groups.values() for each in samples), _READABLE_BY_ALL)
