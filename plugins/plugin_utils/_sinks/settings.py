"""The variables of the role ``reconcile`` that say who is told of a pass. No message here quotes a URL."""

import contextlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import SplitResult, urlsplit

from ...module_utils._base import schema
from ...module_utils._base.errors import Invalid, InvalidField
from ...module_utils._base.times import parse_duration
from ...module_utils._kube.names import NamespaceName
from .._plain import plain


def _checked_url(text: str) -> SplitResult:
    with contextlib.suppress(ValueError):
        url = urlsplit(text := text.strip())
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and len(text.split()) == 1:
            return url
    raise Invalid("it is not one URL that begins with http:// or https://. In a password, write / as %2F and # as %23.")


def _checked_path(text: str) -> Path:
    if "://" in text or text.endswith("/"):
        raise Invalid("it is not the path of a file. Give one that ends in .prom.")
    return Path(os.path.expanduser(text)).absolute()


_Url = Annotated[SplitResult, schema.Parsed(_checked_url, str)]


@dataclass(frozen=True, repr=False)
class MetricsSettings:
    textfile: Annotated[Path, schema.Parsed(_checked_path, str)] | None = None
    pushgateway: _Url | None = None

    def __post_init__(self) -> None:
        if self.pushgateway and "/metrics/job" in self.pushgateway.path:
            raise InvalidField("pushgateway", "leave out /metrics/job and all after it. A pass names its own groups.")


@dataclass(frozen=True, repr=False)
class SinkSettings:
    """Each field is the variable of its name."""

    reconcile_metrics: MetricsSettings = MetricsSettings()
    reconcile_heartbeat_url: _Url | None = None
    reconcile_webhook_url: _Url | None = None
    reconcile_webhook_namespace: NamespaceName | None = None
    reconcile_cluster_name: str | None = None
    reconcile_trigger: Literal["timer", "event"] = "timer"
    reconcile_sink_timeout: Annotated[timedelta, schema.Parsed(parse_duration, Any)] = timedelta(seconds=3)

    def __post_init__(self) -> None:
        if not timedelta(seconds=1) <= self.reconcile_sink_timeout <= timedelta(minutes=1):
            raise InvalidField("reconcile_sink_timeout", "use from 1s to 1m.")


def sink_settings(value_of: Callable[[str], Any]) -> SinkSettings:
    """Read the variables, or raise Invalid. Blank text counts as not given."""
    given = {field.name: value_of(field.name) for field in schema.fields(SinkSettings)}
    return schema.parse(SinkSettings, _without_blanks(plain(given)))


def _without_blanks(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: _without_blanks(each) for key, each in value.items() if each != ""}
