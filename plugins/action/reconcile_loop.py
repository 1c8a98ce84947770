# Copyright (c) kubeloop maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import gc
import time
from collections.abc import Mapping
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ansible import constants
from ansible.plugins.action import ActionBase

from ..filter.connection_options import connection_options
from ..module_utils._base.errors import Invalid
from ..module_utils._loop.sharing import SharedByTasks, shared_by_tasks
from ..plugin_utils import _progress
from ..plugin_utils._orphans import end_with_the_playbook
from ..plugin_utils._passes.narration import Narrator
from ..plugin_utils._passes.settings import LoopSettings
from ..plugin_utils._roles.settings import as_list
from ..plugin_utils._terminal import say

if TYPE_CHECKING:
    from ..plugin_utils._sinks.hook import SinkHook

_ROLE_OPTIONS = Path(__file__).parents[2] / "roles/reconcile/meta/argument_specs.yml"
_FOR_WORKFLOWS = ("passes", "settled", "unfinished", "requeue_after", "counts", "failures", "notes")
_COLOURS = {"changed": constants.COLOR_CHANGED, "failed": constants.COLOR_ERROR, "warning": constants.COLOR_WARN}
_NOT_RUN = {"changed": False, "skipped": True, "skip_reason": "It is not among reconcile_controllers."}


class ActionModule(ActionBase):  # type: ignore[misc]
    _supports_check_mode = True

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result: dict[str, Any] = super().run(tmp, task_vars)
        end_with_the_playbook()
        self._variables = task_vars or {}
        self._warnings: list[str] = []
        # The rest has come through the action group, and is meant for the modules.
        self._defaults = dict(self._task.args)
        given, resumed = self._defaults.pop("settings", {}), self._defaults.pop("progress", None)
        try:
            if not resumed:
                self._check_variables()
            self._settings = LoopSettings.read(given, self._role_options())
            self._sinks = self._sink_hook()
            result |= self._make_passes(resumed or self._begin())
        except Invalid as error:
            result |= {"failed": True, "msg": error.message}
        return result | {"warnings": self._warnings}

    def _role_options(self) -> Any:
        """Without ``unsafe``, the loader would copy what it has cached."""
        return self._loader.load_from_file(str(_ROLE_OPTIONS), unsafe=True)["argument_specs"]["main"]["options"]

    def _check_variables(self) -> None:
        checked = self._call("role_check", {"role": "reconcile"})
        self._warnings += checked.get("warnings", ())
        if checked.get("failed"):
            raise Invalid(checked["msg"])
        if checked["token_expires"]:
            self._say(f"The token expires at {checked['token_expires']}.")

    def _sink_hook(self) -> SinkHook | None:
        settings = self._settings
        if self._task.check_mode or not (settings.metrics or settings.heartbeat_url or settings.webhook_url):
            return None
        from ..plugin_utils._sinks.hook import SinkHook
        from ..plugin_utils._sinks.settings import sink_settings

        of_sinks = sink_settings(lambda name: getattr(settings, name.removeprefix("reconcile_")))
        return SinkHook(of_sinks, self._variables["inventory_hostname"])

    def _tell_sinks(self, *, is_last_pass: bool) -> None:
        for warning in self._sinks.end_pass() if self._sinks else ():
            if warning not in self._warnings:
                self._warnings.append(warning)
                if not is_last_pass:
                    self._say(f"warning: {warning}", _COLOURS["warning"])

    def _begin(self) -> dict[str, Any]:
        settings = self._settings
        until = "once" if self._task.check_mode else settings.until
        progress = _progress.begin(until, settings.timeout, settings.interval, at=time.time(), scope=settings.scope)
        progress["is_rehearsal"] = bool(self._task.check_mode)
        namespaces = (settings.of_all_modules.get("from_cluster") or {}).get("namespaces")
        # The operator has seen the object, and a module with a cluster of its own may find what is not in this one.
        has_own_cluster = any(connection_options(each or {}) for each in settings.module_options.values())
        if not namespaces or has_own_cluster or "ansible_operator_meta" in self._variables:
            return progress
        # Whatever else goes wrong here, the pass will say.
        wanted = {"label": "none", "objects": [], "needs_namespaces": namespaces}
        found = self._call("object_set", self._defaults | connection_options(settings.options) | wanted)
        progress = _progress.note_missing(progress, namespaces, found.get("missing_namespaces", []))
        if progress["has_no_namespace"] and settings.fail_on_error:
            raise Invalid(" ".join(progress["notes"]))
        return progress

    def _make_passes(self, progress: dict[str, Any]) -> dict[str, Any]:
        narrator, changed = Narrator(is_rehearsal=self._task.check_mode), False
        while True:
            with shared_by_tasks() as shared:
                results = self._make_pass(shared, narrator, is_only_pass=progress["mode"] == "once")
            progress = _progress.advance(progress, results, at=time.time())
            changed = changed or any(each.get("changed") for each in results.values())
            next_pass_at = time.monotonic() + progress["sleep"]
            self._tell_sinks(is_last_pass=progress["finished"])
            if progress["finished"] or self._takes_turns():
                break
            gc.collect()
            time.sleep(max(0, next_pass_at - time.monotonic()))
        self._warnings += [warning for each in results.values() for warning in each.get("warnings", ())]
        result = {"changed": changed, "progress": progress, "modules": {k: _held_back(v) for k, v in results.items()}}
        if diffs := [diff for each in results.values() for diff in each.get("diff", ())]:
            result["diff"] = diffs
        if progress["finished"]:
            self._say(narrator.closing(progress))
            self._warnings += progress["notes"]
            handed_on = {self._variables["inventory_hostname"]: {key: progress[key] for key in _FOR_WORKFLOWS}}
            result["ansible_stats"] = {"data": {"kubeloop_reconcile": handed_on}, "per_host": False, "aggregate": True}
        return result

    def _make_pass(self, shared: SharedByTasks, narrator: Narrator, *, is_only_pass: bool) -> dict[str, dict[str, Any]]:
        in_order = self._role_options()["reconcile_controllers"]["choices"]
        results: dict[str, dict[str, Any]] = dict.fromkeys(in_order, _NOT_RUN)
        actions = {each: self._action(each) for each in in_order if each in as_list(self._settings.controllers)}
        for module, following in zip_longest(actions, list(actions)[1:]):
            action = actions[module]
            is_foreseen = following and self._settings.lists_everywhere(following, through=module)
            shared.next_list = actions[following].controller.kinds[0].kind if is_foreseen else None
            reads_metrics = "prometheus" in action.controller.options_type.__dataclass_fields__
            options = self._settings.of_module(module, reads_metrics=reads_metrics)
            action._task.args = self._defaults | options
            sinks, variables = self._sinks, self._variables
            results[module] = sinks.run(action, variables) if sinks else action.run(task_vars=variables)
            for outcome, line in narrator.news(module, results[module], is_only_pass=is_only_pass):
                self._say(line, _COLOURS.get(outcome))
        return results

    def _takes_turns(self) -> bool:
        """Whether to hand the worker back after each pass: other clusters wait for it, or a diff is to be shown."""
        workers: int = min(filter(None, (self._task.throttle, self._variables["ansible_forks"])))
        return bool(self._task.diff) or len(self._variables["ansible_play_batch"]) > workers

    def _call(self, module: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
        action = self._action(module)
        action._task.args = dict(arguments)
        return dict(action.run(task_vars=self._variables))

    def _action(self, module: str) -> Any:
        return self._shared_loader_obj.action_loader.get(
            f"kubeloop.core.{module}",
            task=self._task.copy(exclude_tasks=True),
            connection=self._connection,
            play_context=self._play_context,
            loader=self._loader,
            templar=self._templar,
            shared_loader_obj=self._shared_loader_obj,
        )

    def _say(self, line: str, colour: str | None = None) -> None:
        if not self._task.no_log:
            is_fleet = len(self._variables["ansible_play_hosts_all"]) > 1
            say([f"[{self._variables['inventory_hostname']}] {line}" if is_fleet else line], colour)


def _held_back(result: Mapping[str, Any]) -> dict[str, Any]:
    """A module's failure is said once, after the last pass. Its variable looks as under ``failed_when: false``."""
    return dict(result) if result.get("skipped") else {**result, "failed": False, "failed_when_result": False}
