"""The same tests on each version of each engine. The tests of one version share a server, and leave it as it was."""

import dataclasses

import pytest

from ansible_collections.kubeloop.core.plugins.module_utils._parameters.engines import mysql, postgresql
from tests.integration.parameters.helpers import add_login, give_documented_grants, pending, replace_pod, steps
from tests.sandbox.database_servers import mariadb_program
from tests.sandbox.databases import create_database
from tests.sandbox.debian import NoDebianArchive
from tests.sandbox.names import unique_name

pytestmark = pytest.mark.versions


def start(cluster, namespace, image, **more):
    if image == "mariadb" and not mariadb_program():
        pytest.skip("MariaDB is not on this machine; Debian has its server in mariadb-server-core")
    try:
        database = create_database(cluster, namespace, engine=image, **more)
    except NoDebianArchive as cause:
        pytest.skip(f"{image} comes from Debian's archive, and {cause}")
    return dataclasses.replace(database, engine=image.partition("-")[0])


@pytest.fixture(scope="class")
def shared(request, cluster):
    namespace = unique_name("test")
    cluster.create_namespace(namespace)
    database = start(cluster, namespace, request.param, limits={"memory": "1500Mi"})
    yield database
    database.delete()
    cluster.patch("Namespace", None, namespace, {"metadata": {"annotations": {"kubeloop.io/paused": "true"}}})


@pytest.fixture
def database(shared, sync):
    yield shared
    assert sync(shared, {}, restart="rolling").only["reason"] == "InSync"


def refusal(sync, database, parameters):
    result = sync(database, parameters, restart="rolling", fails=True, quiet=True)
    assert result.only["reason"] == "InvalidParameters"
    return result["msg"]


def values(database, names):
    return [database.values(name)[0] for name in names]


@pytest.mark.parametrize("shared", ["mysql-8.0", "mysql-8.4", "mysql", "mariadb", "mariadb-11"], indirect=True)
class TestMySQLAndMariaDB:
    def test_the_documented_grants_set_values_live_and_by_a_restart(self, database, sync):
        database.query("CREATE USER tuner IDENTIFIED BY 'pass-word'")
        give_documented_grants(database)
        login, character_set = add_login(database, "tuner", "pass-word"), database.values("character_set_server")
        for alone in ("latin2", "greek"):  # while no file names a collation, each brings its own
            sync(database, {"character_set_server": alone}, database=login)
            assert database.values("collation_server") == [f"{alone}_general_ci"]
        # The collation comes first, although setting the character set overwrites it.
        parameters = {"collation_server": "koi8r_bin", "character_set_server": "koi8r", "max_connections": 300}
        parameters |= {"max_allowed_packet": "{DBInstanceClassMemory/7}", "back_log": 900}
        expected = ["koi8r_bin", "koi8r", 300, 224694272, 900]

        assert pending(sync(database, parameters, database=login)) == [("orders-0", ["back_log"])]
        assert values(database, parameters)[:-1] == expected[:-1]
        assert steps(sync(database, parameters, database=login, restart="rolling")) == [("evict", "orders-0")]
        assert values(database, parameters) == expected
        sync(database, parameters, database=login, quiet=True)
        sync(database, {}, database=login)
        assert database.values("character_set_server") == character_set

    def test_what_would_not_start_is_refused(self, database, sync):
        faults = {
            "collation_server": ("koi8r_bin", "Give both"),
            "lower_case_table_names": (1, "Keep it at 0"),
            "innodb_page_size": (8192, "when the data directory was made"),
            "innodb_buffer_pool_size": ("2G", "nothing of the memory limit"),
            "skip_networking": (True, "no client"),
            "protocol_version": (11, "no option sets it"),
            "port": (3307, "Keep it at 3306"),
        }
        for name, (value, complaint) in faults.items():
            assert complaint in refusal(sync, database, {name: value})
        mismatch = {"character_set_server": "utf8mb4", "collation_server": "latin1_bin"}
        assert "would not start with character_set_server = utf8mb4" in refusal(sync, database, mismatch)

    def test_a_buffer_pool_from_a_formula_is_the_same_before_and_after_a_restart(self, database, sync):
        parameters = {"innodb_buffer_pool_size": "{DBInstanceClassMemory*3/4}"}
        expected = [(1024 if database.engine == "mysql" else 1125) << 20]
        sync(database, parameters)
        assert database.values("innodb_buffer_pool_size") == expected
        replace_pod(database)
        assert database.values("innodb_buffer_pool_size") == expected
        sync(database, parameters, quiet=True)
        # MySQL's chunks are now larger than the pool that it had.
        assert bool(pending(sync(database, {}))) == (database.engine == "mysql")

    def test_an_option_that_is_no_variable_is_pending_until_a_restart(self, database, sync):
        def sysdate_moves():
            ((first, _, second),) = database.query("SELECT sysdate(6), sleep(0.01), sysdate(6)")
            return first != second

        option, vouched = {"sysdate-is-now": True}, {"unchecked_parameters": ["sysdate-is-now"]}
        assert "name it in unchecked_parameters" in refusal(sync, database, option)
        assert pending(sync(database, option, **vouched)) == [("orders-0", ["sysdate_is_now"])]
        assert pending(sync(database, option, quiet=True, **vouched)) == [("orders-0", ["sysdate_is_now"])]
        assert pending(sync(database, {})) == []

        assert sync(database, option, restart="rolling", **vouched).only["reason"] == "InSync"
        assert not sysdate_moves()
        sync(database, option, restart="rolling", quiet=True, **vouched)
        sync(database, {}, restart="rolling")
        assert sysdate_moves()

    def test_a_switch_with_more_positions_takes_their_numbers(self, database, sync):
        name = "query_cache_type" if database.engine == "mariadb" else "delay_key_write"
        for number, word in ((1, "ON"), (0, "OFF")):
            sync(database, {name: number})
            assert database.values(name) == [word]

    def test_a_trial_that_succeeds_is_undone(self, database, sync, monkeypatch):
        before = values(database, ["wait_timeout", "max_error_count"])
        with monkeypatch.context() as patched:
            patched.setattr(mysql, "_NO_NUMBER", 7)
            assert sync(database, {"wait_timeout": 70}, fails=True, quiet=True).only["reason"] == "TrialTookEffect"
        assert values(database, ["wait_timeout", "max_error_count"]) == before


@pytest.mark.parametrize("shared", ["postgresql-14", "postgresql"], indirect=True)
class TestPostgreSQL:
    def test_the_documented_grants_set_values_live_and_by_a_restart(self, database, sync):
        database.query("CREATE USER tuner PASSWORD 'pass-word'")
        give_documented_grants(database)
        login = add_login(database, "tuner", "pass-word")
        parameters = {"log_connections": True, "log_line_prefix": "%m ", "shared_buffers": "{DBInstanceClassMemory/7}B"}

        assert pending(sync(database, parameters, database=login)) == [("orders-0", ["shared_buffers"])]
        assert steps(sync(database, parameters, database=login, restart="rolling")) == [("evict", "orders-0")]
        assert values(database, parameters) == ["on", "%m ", "219424kB"]
        sync(database, parameters | {"log_connections": "yes"}, database=login, quiet=True)

    def test_what_would_not_start_is_refused(self, database, sync):
        faults = {
            "wal_level": ("minimal", "and max_wal_senders = 10"),
            "ssl": (True, "has no ssl_cert_file 'server.crt'"),
            "max_connections": (3, "3 of them reserved"),
            "shared_buffers": ("2GB", "nothing of the memory limit"),
            "unix_socket_directories": ("/nowhere", "no folder '/nowhere'"),
            "huge_pages": ("on", "no limit for huge pages"),
            "port": (5433, "Keep it at 5432"),
            "log_destination": ("stdrr", "Unrecognized key word"),
        }
        for name, (value, complaint) in faults.items():
            assert complaint in refusal(sync, database, {name: value})

    def test_a_minimal_log_starts_without_senders_and_slots(self, database, sync):
        minimal = {"wal_level": "minimal", "max_wal_senders": 0}
        database.query("SELECT pg_create_physical_replication_slot('one')")
        assert "has replication slots" in refusal(sync, database, minimal)
        assert "Use at least 1" in refusal(sync, database, {"max_replication_slots": 0})
        database.query("SELECT pg_drop_replication_slot('one')")
        sync(database, minimal, restart="rolling")
        assert values(database, minimal) == ["minimal", "0"]
        assert "and max_wal_senders = 10" in refusal(sync, database, {"wal_level": "minimal"})

    def test_a_trial_that_succeeds_is_undone(self, database, sync, monkeypatch):
        def pinned_after_a_trial():
            result = sync(database, {"ssl_ciphers": "HIGH"}, on_pinned="reset", fails=True, quiet=True)
            assert result.only["reason"] == "TrialTookEffect"
            return database.query("SELECT setting FROM pg_file_settings WHERE sourcefile LIKE '%auto.conf'")

        with monkeypatch.context() as patched:
            patched.setattr(postgresql, "_LINE_BREAK", "")
            assert pinned_after_a_trial() == []
            database.query("ALTER SYSTEM SET ssl_ciphers = 'MEDIUM'")
            assert pinned_after_a_trial() == [("MEDIUM",)]
        database.query("ALTER SYSTEM RESET ssl_ciphers")


def test_mysql_5_7_is_refused_by_name(cluster, namespace, sync):
    database = start(cluster, namespace, "mysql-5.7")
    result = sync(database, {"wait_timeout": 70}, fails=True, quiet=True)
    database.delete()
    assert result.only["reason"] == "UnsupportedVersion"
    assert "runs version 5.7." in result["msg"]
    assert "Upgrade it to MySQL 8.0.22 or newer" in result["msg"]
