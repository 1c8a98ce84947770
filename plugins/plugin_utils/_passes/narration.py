"""What a person sees of a run: a line for each thing that was done or is open, and one that sums up."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any

from ...module_utils._base.times import format_duration
from .._progress import entry_line

_LABELS = {"changed": "done", "waiting": "open", "skipped": "skipped", "failed": "failed"}
_TOTALS = {"changed": "changes", "waiting": "waiting", "skipped": "skipped", "failed": "failed"}


class Narrator:
    """What is open, skipped or failed is said when it begins or changes, and not again in each pass."""

    def __init__(self, *, is_rehearsal: bool) -> None:
        self._labels = _LABELS | ({"changed": "check"} if is_rehearsal else {})
        self._is_rehearsal = is_rehearsal
        self._standing: dict[str, set[str]] = {}

    def news(self, module: str, result: Mapping[str, Any], *, is_only_pass: bool) -> list[tuple[str, str]]:
        """Return the outcome and the text of each line for one module's result."""
        entries = (each for each in result.get("reconciled", ()) if each["outcome"] in _LABELS)
        lines = [(each["outcome"], f"{self._label(each)}: {entry_line(each)}") for each in entries]
        if result.get("omitted"):
            lines.append(("omitted", f"{module} has {result['omitted']} more such subjects."))
        if not is_only_pass:  # otherwise Ansible shows them in a moment
            lines += _troubles(result)
        before, self._standing[module] = self._standing.get(module, set()), {text for outcome, text in lines}
        return [(outcome, text) for outcome, text in lines if outcome == "changed" or text not in before]

    def _label(self, entry: Mapping[str, Any]) -> str:
        """Where the only change is to store that a schedule's child has failed, "done" would read as a success."""
        is_bad_news = any(failure["reason"] == entry["reason"] for failure in entry.get("failures", ()))
        return "noted" if is_bad_news and self._labels[entry["outcome"]] == "done" else self._labels[entry["outcome"]]

    def closing(self, progress: Mapping[str, Any]) -> str:
        def total(key: str) -> int:
            return sum(counts[key] for counts in progress["counts"].values())

        words = _TOTALS | ({"changed": "would change"} if self._is_rehearsal else {})
        said = [f"{word}: {total(key)}" for key, word in words.items() if total(key)]
        line = f"Passes: {progress['passes']}, subjects: {total('subjects')}, {', '.join(said) or 'nothing to do'}."
        if seconds := progress["requeue_after"]:
            line += f" The next pass is useful in {format_duration(timedelta(seconds=seconds))}."
        return line


def _troubles(result: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    if result.get("msg") and "summary" not in result:
        yield "failed", f"failed: {result['msg']}"
    yield from (("warning", f"warning: {each}") for each in result.get("warnings", ()))
