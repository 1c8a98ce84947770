"""Finds the settings of a role that pass its argument spec, and yet would do nothing, or more than was asked."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, get_args

from ...module_utils._base.errors import Invalid, shown, suggestion
from ...module_utils._base.times import parse_duration
from ...module_utils._kube.names import check_namespaces
from ...module_utils._status.spec import ApiGroup
from .spelling import meant_by

_OF_THE_PLAYBOOKS = ("kubeloop_connection", "kubeloop_hosts")
# Where Ansible puts the words of -e that follow a space and have no equals sign.
_LOOSE_WORDS = "_raw_params"
_NARROWING = ("reconcile_namespaces", "reconcile_name", "reconcile_src")
_SINKS = ("reconcile_metrics", "reconcile_heartbeat_url", "reconcile_webhook_url")
_FOR_FRESH_ADVICE = (
    *("rightsize_namespaces", "rightsize_namespace_selectors", "rightsize_max_step", "rightsize_checkout"),
    *("rightsize_exclude_namespaces", "rightsize_exclude_workloads", "rightsize_exclude_containers"),
)


def as_list(value: object) -> list[str]:
    """Read a list, or comma-separated text."""
    items = value if isinstance(value, list | tuple) else str(value).split(",") if _is_given(value) else []
    return [str(item).strip() for item in items]


def _is_given(value: object) -> bool:
    return value is not None and value != ""


def _is_on(value: object) -> bool:
    return str(value).lower() in ("true", "yes", "on", "1")


@dataclass(frozen=True)
class RoleSettings:
    role: str
    options_of: Callable[[str], Mapping[str, Any]]
    """Gives the options in a role's argument spec."""
    names: Collection[str]
    """Of all variables that are set, whosever they are."""
    value_of: Callable[[str], Any]
    """Gives None for one that is not set."""
    typed: Collection[str] = ()
    """The names of the extra variables."""

    def faults(self) -> list[str]:
        own = {"install": self._of_install, "reconcile": self._of_reconcile, "rightsize": self._of_rightsize}
        own |= {"status": self._of_status, "tune": self._of_tune}
        return [*self._misspelt(), *self._cut_short(), *self._unclear_switches(), *own[self.role]()]

    def warnings(self) -> list[str]:
        if self.role != "rightsize":
            return []
        if not self.value_of("rightsize_plan"):
            is_revert = self.value_of("rightsize_state") == "reverted"
            return [
                f"{name} has no effect on a revert, which takes back all that the record holds."
                for name in _FOR_FRESH_ADVICE
                if is_revert and "_exclude_" in name and name in self.typed and self.value_of(name)
            ]
        return [
            f"{name} has no effect on a saved plan, which is taken whole. Remove patches from the plan instead."
            for name in _FOR_FRESH_ADVICE
            if name in self.typed and self.value_of(name)
        ]

    def _misspelt(self) -> Iterator[str]:
        known = [*self.options_of(self.role), *_OF_THE_PLAYBOOKS]
        for name in sorted(self.names):
            if (meant := meant_by(name, known)) and not self._is_users_own(name, meant):
                yield (
                    f"{name} is not a variable of kubeloop.core.{self.role}, and would be ignored. "
                    f"Did you mean {meant}? If it is one of your own, rename it."
                )

    def _is_users_own(self, name: str, meant: str) -> bool:
        """Whether it is the result of a task, or has been passed on under the right name."""
        value = self.value_of(name)
        is_registered = isinstance(value, Mapping) and "changed" in value
        return is_registered or as_list(value) == as_list(self.value_of(meant))

    def _cut_short(self) -> Iterator[str]:
        for name in self.options_of(self.role) if _LOOSE_WORDS in self.typed else ():
            if name in self.typed and str(self.value_of(name)).endswith(","):
                yield f"{name}: -e ends a value at a space, so the rest of the list is lost. Leave the spaces out."

    def _unclear_switches(self) -> Iterator[str]:
        for name, option in self.options_of(self.role).items():
            # The argument spec takes these for true, and the filter bool for false.
            if option.get("type") == "bool" and str(self.value_of(name)).lower() in ("y", "t"):
                yield f"{name}: write true or false."

    def _typed_blank(self, *names: str) -> list[str]:
        """Blank text on the command line is a shell variable that was not set. In AWX it is an unanswered question."""
        is_survey = "awx_job_id" in self.names
        return [name for name in names if name in self.typed and not (is_survey or _is_given(self.value_of(name)))]

    def _namespaces(self, name: str, read: Callable[[object], list[str]] = as_list) -> Iterator[str]:
        try:
            if _is_given(value := self.value_of(name)):
                check_namespaces(read(value))
        except Invalid as error:
            yield f"{name}: {error.message}"

    def _controllers(self, name: str) -> Iterator[str]:
        if name in self.names and not any(as_list(self.value_of(name))):
            yield f"{name}: no controller is named, so nothing would run. Name one, or leave it unset for all."

    def _modules(self, name: str, listed: Collection[str]) -> Iterator[str]:
        modules = self.options_of("reconcile")["reconcile_controllers"]["choices"]
        for each in listed:
            if each and each not in modules:
                remedy = suggestion(each, modules) or f" Use {', '.join(modules)}."
                yield f"{name}: {shown(each)} is not a module of a pass.{remedy}"

    def _of_reconcile(self) -> Iterator[str]:
        yield from self._namespaces("reconcile_namespaces")
        yield from self._sinks()
        yield from self._controllers("reconcile_controllers")
        yield from self._modules("reconcile_controllers", as_list(self.value_of("reconcile_controllers")))
        yield from self._modules("reconcile_module_options", list(self.value_of("reconcile_module_options") or ()))
        if self.value_of("reconcile_src") and "experiment_search" in as_list(self.value_of("reconcile_controllers")):
            yield "reconcile_src: a pass searches only Experiments in the cluster. For a file, run kubeloop.core.tune."
        if not any(map(self.value_of, _NARROWING)):
            for name in self._typed_blank(*_NARROWING):
                yield f"{name} is blank, which would reconcile the whole cluster. Give it a value, or leave it out."

    def _sinks(self) -> Iterator[str]:
        if any(map(self.value_of, _SINKS)):
            from .._sinks.settings import sink_settings

            try:
                sink_settings(self.value_of)
            except Invalid as error:
                yield error.message

    def _of_rightsize(self) -> Iterator[str]:
        yield from self._namespaces("rightsize_namespaces")
        if self._typed_blank("rightsize_plan") and _is_on(self.value_of("rightsize_apply")):
            yield "rightsize_plan is blank, so advice that nobody has seen would be applied. Name it, or leave it out."

    def _of_status(self) -> Iterator[str]:
        yield from self._namespaces("status_namespaces")
        yield from self._namespaces("status_admin_namespace")
        for name in self._typed_blank("status_namespaces"):
            yield f"{name} is blank, which would read the whole cluster. Give it a value, or leave it out."
        for group in as_list(self.value_of("status_exclude_groups")):
            if group not in (groups := get_args(ApiGroup)):
                remedy = suggestion(group, groups) or f" Use {', '.join(groups)}."
                yield f"status_exclude_groups: no kind of {shown(group)} is reconciled.{remedy}"
        try:
            parse_duration(self.value_of("status_late_after") or 0)
        except Invalid as error:
            yield f"status_late_after: {error.message}"

    def _of_tune(self) -> Iterator[str]:
        if not self.value_of("tune_src"):
            yield "tune_src is not set. Name the file or folder that holds the Experiment."

    def _of_install(self) -> Iterator[str]:
        yield from self._namespaces("install_namespace")
        is_absent, releases = self.value_of("install_state") == "absent", _is_on(self.value_of("install_release"))
        if releases and not is_absent:
            yield "install_release: it needs install_state=absent, since a runner would undo it. Set both, or neither."
        if is_absent and not releases:
            return
        named = self.value_of("install_namespaces")
        if self._typed_blank("install_namespaces") or (named != "" and not any(as_list(named))):
            yield "install_namespaces: an empty list never means the whole cluster. Name a namespace, or leave it out."
        else:
            yield from self._namespaces("install_namespaces", lambda value: list(filter(None, as_list(value))))
        yield from self._controllers("install_controllers")
        searches = "experiment_search" in as_list(self.value_of("install_controllers"))
        if searches and self.value_of("install_runner") == "operator":
            yield "install_controllers: the operator does not run experiment_search. Use another install_runner for it."
        passed = self.value_of("install_reconcile_vars") or {}
        runner = RoleSettings("reconcile", self.options_of, passed, passed.get, typed=passed)
        for fault in runner.faults():
            yield f"install_reconcile_vars: {fault}"
        for name in _SINKS if self.value_of("install_runner") == "awx" else ():
            if passed.get(name) and (name != "reconcile_metrics" or "@" in str(passed[name])):
                yield (
                    f"install_reconcile_vars: {name} is a secret, and AWX shows a template's variables to all who may "
                    "read it. Inject it with a credential instead."
                )
