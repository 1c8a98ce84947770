"""The way to the API server, with its TLS and its proxy. Requests and port-forwards take the same one."""

import ssl
import tempfile
from collections.abc import Mapping
from typing import Any
from urllib.parse import SplitResult, unquote

from .._base.libraries import require
from .._base.proxy_variables import port_of
from .connection_options import KUBERNETES, ConnectionOptions
from .destination import Destination
from .proxies import choose_proxy, split_url, without_login


class ApiRoute:
    def __init__(self, destination: Destination, options: ConnectionOptions, environment: Mapping[str, str]) -> None:
        self._cluster, self._user = destination.cluster, destination.user
        self._options = options
        self._urllib3 = require("urllib3", KUBERNETES)
        self._server = split_url(destination.server, f"{self._cluster.title}: the server", ("https", "http"))
        self._proxy = choose_proxy(self._server, self._cluster.text("proxy-url"), options, environment)
        self.url = without_login(self._server)

    def __str__(self) -> str:
        return self.url + (f" through the proxy {without_login(self._proxy)}" if self._proxy else "")

    def new_pool(self, size: int, certificate: bytes) -> Any:
        """Make a urllib3 pool manager that presents this client certificate, if any."""
        settings: dict[str, Any] = {"maxsize": size}
        if self._server.scheme == "https":
            settings["ssl_context"] = context = self._trusting(public_too=False)
            if certificate:
                self._present(context, certificate)
            if name := self._cluster.text("tls-server-name"):
                settings["server_hostname"] = name
        if (proxy := self._proxy) is None:
            return self._urllib3.PoolManager(**settings)
        if proxy.scheme.startswith("socks"):
            require("socks", "PySocks")
            # As with kubectl, the proxy looks the name up. Behind a bastion, nobody else can.
            url = without_login(proxy._replace(scheme="socks5h") if proxy.scheme == "socks5" else proxy)
            manager = require("urllib3.contrib.socks").SOCKSProxyManager
            return manager(url, *(part and unquote(part) for part in (proxy.username, proxy.password)), **settings)
        if proxy.scheme == "https":
            settings["proxy_ssl_context"] = self._trusting(public_too=True)
        return self._urllib3.ProxyManager(without_login(proxy), proxy_headers=self._proxy_headers(proxy), **settings)

    def sender(self, pool: Any) -> tuple[Any, str]:
        """Return what sends requests, and what their paths follow. The manager takes a quarter longer over each."""
        return (pool, self.url) if self._proxy else (pool.connection_from_url(self.url), self._server.path.rstrip("/"))

    def open_socket(self, pool: Any, timeout: float) -> Any:
        """Connect as the pool would, and hand over the socket before anything is said on it."""
        connection = pool.connection_from_url(self.url)._new_conn()
        connection.timeout = timeout
        if (proxy := self._proxy) and not proxy.scheme.startswith("socks"):
            scheme = {"scheme": "https"} if proxy.scheme == "https" else {}
            connection.set_tunnel(self._server.hostname, port_of(self._server), self._proxy_headers(proxy), **scheme)
        try:
            connection.connect()
        except BaseException:
            connection.close()
            raise
        return connection.sock

    def _proxy_headers(self, proxy: SplitResult) -> dict[str, str]:
        given = vars(self._options.proxy_headers) if self._options.proxy_headers else {}
        login = proxy.username and f"{unquote(proxy.username)}:{unquote(proxy.password or '')}"
        return dict(self._urllib3.make_headers(**given | {"proxy_basic_auth": given.get("proxy_basic_auth") or login}))

    def _trusting(self, *, public_too: bool) -> ssl.SSLContext:
        # Python's default context has stricter rules than Go, which the CAs of older clusters do not meet.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        if self._cluster.get("insecure-skip-tls-verify", bool):
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            return context
        if authority := self._cluster.pem("certificate-authority"):
            try:
                context.load_verify_locations(cadata=authority.decode("ascii", errors="ignore"))
            except (ssl.SSLError, ValueError) as error:
                raise self._cluster.fault("the CA", "holds no certificate. Give it in PEM form.") from error
        if public_too or not authority:
            context.load_default_certs()
            context.load_verify_locations(require("certifi", KUBERNETES).where())
        return context

    def _present(self, context: ssl.SSLContext, certificate: bytes) -> None:
        # The standard library takes a key only from a file.
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(certificate)
            try:
                context.load_cert_chain(file.name, password="")
            except ssl.SSLError as error:
                remedy = "cannot be used. Give it with its own key, both in PEM form and without a passphrase."
                raise self._user.fault("the client certificate", remedy) from error
