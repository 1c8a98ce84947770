"""Which cluster and user a task means: its options, laid over a kubeconfig or a pod's service account."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace

from .._base.errors import Invalid, listing
from .connection_options import ConnectionOptions
from .kubeconfig import Kubeconfig, KubeconfigEntry, is_content, listed_files, unusable

SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
_REMEDY = "Set kubeconfig and context, or host and api_key, or their K8S_AUTH_* variables."
_TLS_KEYS = ("certificate-authority", "certificate-authority-data", "insecure-skip-tls-verify")


@dataclass(frozen=True)
class Destination:
    """A cluster and a user, in the terms of a kubeconfig wherever they came from."""

    cluster: KubeconfigEntry
    user: KubeconfigEntry
    context: str = ""
    warning: str = ""

    @property
    def server(self) -> str:
        server = self.cluster.text("server").strip().rstrip("/")
        if "://" in server:
            return server
        return ("https://" if any(map(self.cluster.values.get, _TLS_KEYS)) else "http://") + server


def find_destination(options: ConnectionOptions, environment: Mapping[str, str]) -> Destination:
    host = (options.host or "").strip().rstrip("/")
    host = f"https://{host}" if host and "://" not in host else host
    if host and options.has_login and not options.context:
        found = _nowhere()
    else:
        found = _configured(options, environment, is_open=host.startswith("http://"))
    if host and options.context and host != found.server:
        raise Invalid(
            f"host is {options.host}, but the context {options.context} is for {found.server}. "
            "Set only one of them; K8S_AUTH_HOST and K8S_AUTH_CONTEXT count too."
        )
    cluster = replace(found.cluster, values=found.cluster.values | _cluster_options(options, host))
    if not cluster.text("server"):
        raise cluster.fault("server", "missing. Give the URL of the API server.")
    return replace(found, cluster=cluster, user=replace(found.user, values=found.user.values | _user_options(options)))


def _nowhere() -> Destination:
    return Destination(KubeconfigEntry("the task"), KubeconfigEntry("the task"))


def _configured(options: ConnectionOptions, environment: Mapping[str, str], *, is_open: bool) -> Destination:
    """``is_open`` says that the task's host may need no login, as that of ``kubectl proxy``."""
    variable, is_named = environment.get("KUBECONFIG"), bool(options.kubeconfig or options.kubeconfig_text)
    paths = options.kubeconfig or variable or "~/.kube/config"
    kubeconfig = _load(options.kubeconfig_text, paths)
    pod = None if is_named or options.context else _service_account(environment)
    if context := options.context or kubeconfig.current_context:
        warning = (
            f"The context {context} of {listing(kubeconfig.sources)} is used, as by kubectl, where kubernetes.core "
            "would use this pod's service account. Set K8S_AUTH_KUBECONFIG to make them agree."
        )
        if kubeconfig.sources:
            return replace(_from_context(kubeconfig, context, options), warning=warning if pod else "")
    if pod:
        warning = f"KUBECONFIG ({variable}) gives no current-context, so this pod's service account is used."
        return replace(pod, warning=warning if variable else "")
    if is_open and not (is_named or options.context):
        return _nowhere()
    if kubeconfig.sources:
        raise unusable(f"there is no current-context in {listing(kubeconfig.sources)}. {_REMEDY}")
    raise unusable(f"there is no file {paths}. {_REMEDY}")


def _load(text: str | None, given: object) -> Kubeconfig:
    kubeconfig = Kubeconfig()
    if text:
        kubeconfig.add_text(text)
    elif isinstance(given, dict):
        kubeconfig.add(given, "kubeconfig")
    elif not isinstance(given, str):
        raise Invalid(f"kubeconfig: expected a path or a mapping. Join several paths with '{os.pathsep}'.")
    elif is_content(given):
        kubeconfig.add_text(given)
    else:
        for path in dict.fromkeys(listed_files(given)):
            if _may_exist(path):
                kubeconfig.add_file(path)
    return kubeconfig


def _may_exist(path: str) -> bool:
    """A file behind a closed folder is not passed over: the next in the list would decide in its place."""
    try:
        os.stat(path)
    except OSError as error:
        return not isinstance(error, FileNotFoundError)
    return True


def _from_context(kubeconfig: Kubeconfig, name: str, options: ConnectionOptions) -> Destination:
    context = kubeconfig.entry("context", name).values
    found = Destination(kubeconfig.entry("cluster", context.get("cluster")), KubeconfigEntry("the task"), name)
    needs_user = context.get("user") and not options.has_login and found.server.startswith("https://")
    if needs_user or kubeconfig.has("user", context.get("user")):
        return replace(found, user=kubeconfig.entry("user", context.get("user")))
    return found


def _service_account(environment: Mapping[str, str]) -> Destination | None:
    host, port = environment.get("KUBERNETES_SERVICE_HOST"), environment.get("KUBERNETES_SERVICE_PORT")
    if not (host and port and os.path.isfile(token := f"{SERVICE_ACCOUNT}/token")):
        return None
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = {"server": server, "certificate-authority": f"{SERVICE_ACCOUNT}/ca.crt"}
    title = "this pod's service account"
    return Destination(KubeconfigEntry(title, cluster), KubeconfigEntry(title, {"tokenFile": token}))


def _cluster_options(options: ConnectionOptions, host: str) -> dict[str, object]:
    values = _file_option("ca_cert", options.ca_cert, "certificate-authority")
    if host:
        values["server"] = host
    if options.validate_certs is not None:
        values["insecure-skip-tls-verify"] = not options.validate_certs
    return values


def _user_options(options: ConnectionOptions) -> dict[str, object]:
    values = _file_option("client_cert", options.client_cert, "client-certificate")
    values |= _file_option("client_key", options.client_key, "client-key")
    if options.api_key:
        values |= {"token": options.api_key, "tokenFile": None}
    elif options.username and options.password:
        values |= {"username": options.username, "password": options.password}
        values |= dict.fromkeys(("token", "tokenFile", "auth-provider"))
    if options.impersonate_user:
        values["as"] = options.impersonate_user
    if groups := [group for group in options.impersonate_groups or () if group]:
        values["as-groups"] = groups
    return values


def _file_option(name: str, path: str | None, key: str) -> dict[str, object]:
    if path and not os.path.isfile(os.path.expanduser(path)):
        raise Invalid(f"{name}: there is no file {path}. Give the path on the host that runs the task.")
    return {key: os.path.expanduser(path), f"{key}-data": None} if path else {}
