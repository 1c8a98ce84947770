"""Installs the sandbox's servers from conda-forge and Debian into a cache folder, once."""

import asyncio
import fcntl
import os
import shutil
import sys
from pathlib import Path

from tests.sandbox import debian

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kubeloop"
PACKAGES = {
    "kubernetes": ["etcd", "kubernetes-server 1.34.*", "kubernetes-client 1.34.*"],
    "prometheus": ["prometheus"],
    "mysql": ["mysql-server"],
    "mysql5.7": ["mysql 5.7.*"],
    "mysql8.0": ["mysql-server 8.0.*"],
    "mysql8.4": ["mysql-server 8.4.*"],
    "postgresql": ["postgresql"],
    "postgresql14": ["postgresql 14.*"],
    "helm3": ["kubernetes-helm 3.*"],
    "helm4": ["kubernetes-helm 4.*"],
    "kustomize": ["kustomize"],
    "traefik": ["traefik 3.*"],
    "java": ["openjdk 17.*"],
    "python": ["python 3.13.*"],
}
# What conda-forge does not have. Debian keeps one version in a suite, so none is named.
DEBIAN_PACKAGES = {
    "prometheus3": ["prometheus"],
    "victoriametrics": ["victoria-metrics"],
    "monitoring": ["prometheus-pushgateway", "prometheus-node-exporter", "promtool"],
    "mariadb11": [
        "mariadb-server-core",
        *("libaio1t64", "libcap2", "libcrypt1", "libgcc-s1", "libnuma1", "libpcre2-8-0", "libssl3t64"),
        *("libstdc++6", "libsystemd0", "liburing2", "libzstd1", "zlib1g"),
    ],
}
_DEBIAN_SUITES = {"mariadb11": "trixie"}
# PostgreSQL refuses to run as root, and the user that runs it instead cannot enter root's home folder.
_SHARED_CACHE = Path("/var/cache/kubeloop")


def program(package, name):
    return installed(package) / "bin" / name


def command(package, name):
    """The words that start a program from either source."""
    return debian.command(installed(package), name) if package in DEBIAN_PACKAGES else [program(package, name)]


def installed(package):
    cache = _SHARED_CACHE if package.startswith("postgresql") and os.geteuid() == 0 else CACHE
    prefix = cache / package
    stamp, wanted = prefix / ".kubeloop-installed", "\n".join((PACKAGES | DEBIAN_PACKAGES)[package])
    cache.mkdir(parents=True, exist_ok=True)
    with open(cache / f"{package}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != wanted:
            print(f"Installing {package} into {prefix} ...", file=sys.stderr, flush=True)
            shutil.rmtree(prefix, ignore_errors=True)
            if package in DEBIAN_PACKAGES:
                debian.unpack(DEBIAN_PACKAGES[package], prefix, _DEBIAN_SUITES.get(package, "unstable"))
            else:
                asyncio.run(_install(PACKAGES[package], prefix))
            stamp.write_text(wanted)
    return prefix


async def _install(specs, prefix):
    import rattler

    gateway = rattler.Gateway(cache_dir=CACHE / "index")
    records = await rattler.solve(
        ["conda-forge"], specs, gateway=gateway, virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, cache_dir=CACHE / "packages", show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    for each in sys.argv[1:] or PACKAGES | DEBIAN_PACKAGES:
        try:
            installed(each)
        except debian.NoDebianArchive as cause:
            print(f"The tests on {each} will be skipped: {cause}.", file=sys.stderr)
