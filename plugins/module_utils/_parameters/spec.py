"""The options of parameter_sync, and the specs of ParameterSet and ParameterTemplate."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, Literal, cast

from .._base.errors import InvalidField, shown, suggestion
from .._base.schema import option, option_group
from .._base.times import Duration
from .._formats.spans import TimeSpans
from .._kube.names import API_VERSION, Name, NamespaceName
from .._kube.objects import Kind
from .._kube.selectors import Selector, Selectors
from .._loop.kinds import ManagedKind
from .._loop.options import TaskOptions
from .engines.engine import Engine
from .engines.table import ENGINES
from .operators.table import OPERATORS, DatabaseOperator, operator_of

EngineName: Any = Literal[tuple(ENGINES)]
Connect = Literal["auto", "direct", "port_forward"]
RestartPolicy = Literal["never", "rolling", "all"]
_CONNECT = (
    "V(direct) connects to each pod's IP, and V(port_forward) goes through the API server. V(auto) tries the IP "
    "first if the task runs inside that cluster, and otherwise forwards."
)


@option_group
class CredentialsSecret:
    name: Name = option("The name of the Secret.", required=True)
    username_key: str = option("The key that holds the user's name.", default="username", no_log=False)
    password_key: str = option("The key that holds the password.", default="password", no_log=False)


@option_group
class Tls:
    mode: Literal["disabled", "preferred", "required", "verify_ca", "verify_identity"] = option(
        "V(preferred) encrypts where the server can, and V(required) insists on it. V(verify_ca) also checks who "
        "signed the server's certificate, and V(verify_identity) its name too.",
        default="preferred",
    )
    secret_name: Name | None = option(
        "A Secret with C(ca.crt), and with C(tls.crt) and C(tls.key) if the server asks for a client certificate. "
        "Without C(ca.crt), the system's authorities are trusted.",
        no_log=False,
    )
    server_name: str | None = option(
        "The name to expect in the certificate, where C({pod}) stands for the pod's name. Without it, the pod's IP."
    )


@option_group
class Database:
    engine: EngineName = option("The server that the pods run.", required=True)
    credentials_secret: CredentialsSecret = option(
        "The Secret with the login. If a ParameterSet in the cluster names a Secret, that Secret must have the "
        "label C(kubeloop.io/credentials=true).",
        required=True,
        no_log=False,
    )
    username: str | None = option("The user's name, for a Secret that has only the password.")
    connect: Connect = option(_CONNECT, default="auto")
    port: int | None = option("The server's port, if it is not 3306, or 5432 for PostgreSQL.", minimum=1, maximum=65535)
    login_database: str = option("The database to log in to on PostgreSQL.", default="postgres")
    tls: Tls | None = option("How the connection is encrypted. Without it, TLS is preferred.")


@option_group
class ConfigMapKey:
    name: Name = option("The name of a ConfigMap that the pods mount.", required=True)
    key: str = option(
        "A key that nothing else writes, and whose file the server's own configuration includes.",
        required=True,
        no_log=False,
    )

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9_][-A-Za-z0-9_.]{0,252}", self.key):
            raise InvalidField("key", f"{shown(self.key)} is not a legal file name. Write it like kubeloop.cnf.")


@option_group
class OperatorRef:
    api_version: str = option("The API version of the object, such as V(postgresql.cnpg.io/v1).", required=True)
    kind: str = option(f"Its kind, one of {', '.join(f'V({each.kind.kind})' for each in OPERATORS)}.", required=True)
    name: Name = option("Its name.", required=True)

    def __post_init__(self) -> None:
        if operator_of(self.target) is None:
            known = [f"{each.kind.kind} in {each.kind.api_version}" for each in OPERATORS]
            remedy = suggestion(f"{self.kind} in {self.api_version}", known) or f" Use one of: {', '.join(known)}."
            raise InvalidField("kind", f"no operator has {shown(self.kind)} in {shown(self.api_version)}.{remedy}")

    @property
    def target(self) -> Kind:
        return Kind(self.api_version, self.kind)

    @property
    def operator(self) -> DatabaseOperator:
        return cast(DatabaseOperator, operator_of(self.target))


@option_group
class DatabaseRole:
    name: Name = option("A name for these pods, used in results and in the status.", required=True)
    pod_selectors: Selectors | None = option(
        "The pods that match all of these. Required, unless an operator's own labels are to be used."
    )
    config_map: ConfigMapKey | None = option(
        "Where the values are kept for the next start. Without it, MySQL and MariaDB take dynamic values only, "
        "and lose them from a restart until the next pass. PostgreSQL needs it."
    )
    operator_ref: OperatorRef | None = option(
        "In place of a ConfigMap, the object of the database operator that runs the pods. The values go into its "
        "field for parameters, and the operator reloads and restarts. If a ParameterSet in the cluster names one, "
        "its kind must be in O(allowed_kinds)."
    )
    container: str | None = option(
        "The container whose limits a formula reads, if it is not the first, or the operator's for the server."
    )
    restart: RestartPolicy = option(
        "What to do with pods whose static values differ. V(never) reports them, V(rolling) replaces one at a time, "
        "and V(all) replaces them together.",
        "With an operator, V(rolling) allows the writes that make it restart, which it does in its own order.",
        default="never",
    )
    parameters: dict[str, Any] = option(
        "Names and values, as in an option file. A number may be a formula, like C({DBInstanceClassMemory*3/4}). "
        "A parameter that is taken off this list is reset.",
        default={},
    )

    def __post_init__(self) -> None:
        if self.operator_ref and self.config_map:
            raise InvalidField("config_map", "an operator writes the file itself. Remove this, or the operator.")
        if self.operator_ref and self.restart == "all":
            raise InvalidField("restart", "an operator restarts in its own order. Use rolling or never.")

    @property
    def selector(self) -> Selector:
        ref = self.operator_ref
        return self.pod_selectors or cast(Selector, ref and ref.operator.selector(ref.name))


@option_group
class ParameterSetSpec:
    database: Database = option("The engine, and how to log in to each pod.", required=True)
    roles: list[DatabaseRole] = option("Groups of pods, each with its parameters.", required=True)
    template_name: Name | None = option("A ParameterTemplate in the same namespace, with limits and defaults.")
    restart_window: TimeSpans | None = option(
        "When a restart may begin, like V(Sat-Sun 02:00-05:00 Europe/Berlin). Text or a list. Without it, any time."
    )
    restart_timeout: Duration = option("How long a restarted pod may take to come back.", default="10m")
    reload_timeout: Duration = option("How long a changed file may take to reach a PostgreSQL pod.", default="5m")
    on_pinned: Literal["fail", "reset"] = option(
        "What to do where C(SET PERSIST) or C(ALTER SYSTEM) holds a parameter at another value. "
        "A command-line flag that does so always fails.",
        default="fail",
    )
    unchecked_parameters: list[str] = option(
        "Parameters to accept although the servers cannot tell beforehand whether they would start with them.",
        default=[],
    )
    ignore_owners: bool = option(
        "Also manage pods and ConfigMaps that an operator owns, and may change back. Prefer O(roles[].operator_ref).",
        default=False,
    )

    def __post_init__(self) -> None:
        if not self.roles:
            raise InvalidField("roles", "the list is empty. Give at least one role.")
        for index, role in enumerate(self.roles):
            if not (role.pod_selectors or role.operator_ref):
                raise InvalidField(f"roles[{index}].pod_selectors", "required, but missing.")
        if twice := _repeated(role.name for role in self.roles):
            raise InvalidField("roles", f"the name {twice} is used twice. Give each role its own.")
        files = [f"{role.config_map.name}/{role.config_map.key}" for role in self.roles if role.config_map]
        if twice := _repeated(files):
            raise InvalidField("roles", f"two roles write the file {twice}. Give each a ConfigMap of its own.")
        if ref := self.operator_ref:
            if len(self.roles) > 1:
                raise InvalidField("roles", "an operator gives all its pods one set of parameters. Keep one role.")
            if (engine := ref.operator.engine) != self.database.engine:
                raise InvalidField("database", f"a {ref.kind} does not run {self.engine.title}. Use {engine}.")
        elif self.engine.reloads_file and len(files) < len(self.roles):
            message = f"{self.engine.title} takes its parameters from a file. Give each role a ConfigMap."
            raise InvalidField("roles", message)

    @property
    def engine(self) -> Engine:
        return ENGINES[self.database.engine]

    @property
    def operator_ref(self) -> OperatorRef | None:
        return next((role.operator_ref for role in self.roles if role.operator_ref), None)


@option_group
class TemplateRule:
    name: str = option("The name of the parameter.", required=True)
    roles: list[str] | None = option("The roles that this entry is for. Without it, all of them.")
    default: Any = option("The value for roles that give none.")
    read_only: bool = option("Refuse a ParameterSet that gives a value. The default still applies.", default=False)
    minimum: Any = option("The lowest value allowed, written like a value.")
    maximum: Any = option("The highest value allowed, written like a value.")
    multiple_of: Any = option("A value must be a whole multiple of this.")
    allowed: list[Any] | None = option("The only values allowed.")


@option_group
class ParameterTemplateSpec:
    parameters: list[TemplateRule] = option(
        "Limits and defaults. Of two entries that apply, the later one holds.", default=[]
    )
    allow_unlisted: bool = option("Whether parameters without an entry may be set.", default=True)


@option_group
class PolarDBXOptions:
    operator_namespace: NamespaceName = option(
        "Where the PolarDB-X operator runs. The annotation C(pause) on its pod is obeyed, if the pod may be read.",
        default="polardbx-operator-system",
    )
    beside_operator: bool = option(
        "Show work under way as the phase C(Creating), which the operator's own parameter controller passes over, "
        "and not as C(Modifying), on which it acts. That controller must also be denied writes to the status.",
        default=False,
    )
    connect: Connect = option(_CONNECT, default="auto")


@option_group
class ParameterOptions(TaskOptions):
    state: Literal["present", "absent"] = option(
        "V(absent) removes the record, and leaves the servers and their files as they are.", default="present"
    )
    max_concurrent_restarts: int = option("How many databases may be restarting at once.", default=1, minimum=1)
    retry_stopped: bool = option(
        "Try a change again that was stopped and taken back. Otherwise only another change is tried.", default=False
    )
    polardbx: PolarDBXOptions | None = option("Settings for PolarDBXParameter objects.")

    @property
    def bounds_other_servers(self) -> bool:
        return True


def _repeated(names: Iterable[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)


PARAMETER_SET = ManagedKind(Kind(API_VERSION, "ParameterSet"), "parametersets", ParameterSetSpec)
PARAMETER_TEMPLATE = ManagedKind(Kind(API_VERSION, "ParameterTemplate"), "parametertemplates", ParameterTemplateSpec)
