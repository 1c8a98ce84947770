"""Values on MySQL and MariaDB, as far as no restart is needed."""

import json

import pytest

from tests.integration.parameters.helpers import (
    add_login,
    give_documented_grants,
    pending,
    replace_pod,
    steps,
    write_key,
)
from tests.sandbox.database_servers import PASSWORD
from tests.sandbox.processes import eventually


def test_a_value_reaches_every_pod_and_the_file_and_the_next_pass_is_silent(new_database, sync, flavour):
    database = new_database(flavour, 3, files={"other.cnf": "[mysqld]\n"})
    parameters = {"max_allowed_packet": "128M", "max_connections": 1000, "general_log": False}

    rehearsal = sync(database, parameters, check=True, diff=True, quiet=True)
    assert database.values("max_connections") == [151] * 3

    result = sync(database, parameters, diff=True)
    assert steps(result) == [("patch", "orders-conf"), ("set", "orders-0"), ("set", "orders-1"), ("set", "orders-2")]
    assert (rehearsal["diff"], steps(rehearsal)) == (result["diff"], steps(result))
    assert result["diff"][1]["after"] == {"max_allowed_packet": "134217728", "max_connections": "1000"}
    assert database.values("max_allowed_packet") == [134217728] * 3
    assert database.values("max_connections") == [1000] * 3
    assert "max_allowed_packet = 134217728\n" in database.file()
    assert database.cluster.get("ConfigMap", database.namespace, "orders-conf")["data"]["other.cnf"] == "[mysqld]\n"
    assert database.restarts() == []
    assert sync(database, parameters, quiet=True).only["reason"] == "InSync"

    database.query("SET GLOBAL max_connections = 90", 1)
    assert steps(sync(database, parameters)) == [("set", "orders-1")]
    assert database.values("max_connections") == [1000] * 3


def test_equal_values_are_no_change_however_they_are_spelt(new_database, sync, flavour):
    database = new_database(flavour)
    database.query("SET GLOBAL slow_query_log = ON, sql_mode = 'STRICT_TRANS_TABLES,NO_ZERO_DATE', long_query_time = 2")
    database.query("SET GLOBAL time_zone = '+08:00', character_set_server = utf8mb3, max_heap_table_size = 1610612736")
    typed = {
        "slow_query_log": "yes",
        "sql_mode": "no_zero_date, strict_trans_tables",
        "long_query_time": 2,
        "time_zone": "+8:00",
        "character_set_server": "utf8",
        "optimizer_switch": "index_merge=on",
        "Loose-Max-Heap-Table-Size": "1.5GB",
    }
    assert steps(sync(database, typed)) == [("patch", "orders-conf")]
    assert "slow_query_log = ON\n" in database.file()

    for truth in (True, 1, "1", "on", "TRUE"):
        respelt = typed | {"slow_query_log": truth, "sql_mode": ["STRICT_TRANS_TABLES", "no_zero_date"]}
        sync(database, respelt, quiet=True)

    assert sync(database, typed | {"sql_mode": "traditional"})["changed"]
    assert "STRICT_ALL_TABLES" in database.values("sql_mode")[0]
    sync(database, typed | {"sql_mode": "traditional"}, quiet=True)


def test_all_faults_are_reported_together_and_nothing_is_applied(new_database, sync, flavour):
    database = new_database(flavour)
    faults = {
        "binlog_cache_size": (5000, "round it|can't be set"),
        "max_connections": (999999999, "outside the server's range"),
        "wait_timout": (60, "Did you mean wait_timeout?"),
        "query_response_time_stats": ("ON", "has no such parameter"),
        "sql_log_bin": (0, "has no such parameter|SESSION variable"),
        "sql_mode": ("BOGUS", "can't be set"),
        "time_zone": (600, "Put the value in quotes"),
        "binlog_format": (1, "is not one of|Put the value in quotes"),
        "interactive_timeout": ("10m", "Write a plain number"),
        "general_log": ("maybe", "neither on nor off"),
        "back_log": (70000, "outside the server's range"),
        "innodb_flush_method": ("O_DIRCT", "cannot tell whether it would start|Did you mean O_DIRECT"),
        "log_bin": ("ON", "means something else"),
        "report_password": ("hunter2", "may hold a password"),
        "table_open_cache": ("{DBInstanceClassMemory/1024}", "needs a limit for memory"),
    }
    for name, (value, complaints) in faults.items():
        message = sync(database, {name: value}, fails=True, quiet=True)["msg"]
        assert any(complaint in message for complaint in complaints.split("|")), message

    parameters = {name: value for name, (value, complaints) in faults.items()}
    message = sync(database, parameters | {"wait_timeout": 99}, fails=True, quiet=True)["msg"]
    assert [name for name in faults if f"db.{name}: " not in message] == []
    assert "hunter2" not in message
    assert (database.values("wait_timeout"), database.file()) == ([7200], None)


@pytest.mark.slow
def test_names_are_translated_for_sql_and_for_the_file_and_survive_a_restart(new_database, sync, flavour):
    database = new_database(flavour)
    isolation = "tx_isolation" if flavour == "mariadb" else "transaction_isolation"
    awkward = """SET @a = 'x#y"z\\\\n; %s', @b = 1; -- '); DROP DATABASE mysql"""
    parameters = {"loose-wait-timeout": 70, "time_zone": "+02:00", "init_connect": awkward, isolation: "read-committed"}
    sync(database, parameters)
    assert "default_time_zone = " in database.file()

    for _ in ("live", "from the file"):
        found = [database.values(name)[0] for name in ("wait_timeout", "time_zone", "init_connect", isolation)]
        assert found == [70, "+02:00", awkward, "READ-COMMITTED"]
        replace_pod(database)
    sync(database, parameters, quiet=True)

    hostile = [{"wait_timeout=1, @@global.general_log": 1}, {"a`; --": 1}, {"init_connect": "a\nskip-grant-tables"}]
    for each in (*hostile, {"wait_timeout": "1, @@global.general_log = 1"}, {"wait-timeout": 1, "wait_timeout": 1}):
        assert sync(database, each, fails=True, quiet=True).only["reason"] == "InvalidParameters"


@pytest.mark.slow
def test_a_server_starts_from_a_file_that_has_every_value_that_it_reports(new_database, sync, flavour):
    """Some variables are no options, and some options take no value. Neither may keep a server from starting."""
    database = new_database(flavour)
    parameters = {name.lower(): value for name, value in database.query("SHOW GLOBAL VARIABLES")}
    while (result := sync(database, parameters, fails=None))["failed"]:
        refused = [name for name in parameters if f"db.{name}: " in result["msg"]]
        assert refused, result["msg"]
        parameters = {name: value for name, value in parameters.items() if name not in refused}
    assert len(parameters) > 400
    replace_pod(database)
    assert sync(database, {"wait_timeout": 70})["changed"]


def test_a_parameter_taken_off_the_list_gets_its_former_value_back(new_database, sync, flavour):
    database = new_database(flavour, 2)
    sync(database, {"wait_timeout": 70, "max_connections": 300, "read_only": True})
    sync(database, {"max_connections": 300})
    assert (database.values("wait_timeout"), database.values("read_only")) == ([7200, 7200], [0, 1])
    assert "wait_timeout" not in database.file()
    sync(database, {"max_connections": 300}, quiet=True)

    sync(database, {}, state="absent")
    sync(database, {})
    assert database.values("max_connections") == [151, 151]


@pytest.mark.slow
def test_a_new_pod_is_brought_in_line_and_a_formula_follows_the_limits(new_database, sync, cluster):
    database = new_database(limits={"memory": "8Gi", "cpu": "3500m"})
    parameters = {
        "table_open_cache": "{LEAST(DBInstanceClassMemory/1073741824*512, 8192)}",
        "thread_cache_size": "{(DBInstanceClassCPU+2)*10}",
    }
    sync(database, parameters, role={"config_map": None})
    cluster.patch("StatefulSet", database.namespace, "orders", {"spec": {"replicas": 2}})
    database.replicas = 2
    assert steps(sync(database, parameters, role={"config_map": None})) == [("set", "orders-1")]
    assert (database.values("table_open_cache"), database.values("thread_cache_size")) == ([4096] * 2, [60] * 2)
    assert "only a file can set it" in sync(database, {"back_log": 9}, role={"config_map": None}, fails=True)["msg"]


def test_a_value_that_another_variable_limits_is_taken_back(new_database, sync):
    database = new_database()
    sync(database, {"innodb_io_capacity": 300, "innodb_io_capacity_max": 2000})
    good = database.file()
    too_much = {"innodb_io_capacity": 9000, "innodb_io_capacity_max": 2000, "wait_timeout": 5}
    assert "made 2000 of innodb_io_capacity = 9000" in sync(database, too_much, fails=True)["msg"]
    assert (database.file(), database.values("innodb_io_capacity"), database.values("wait_timeout")) == (
        good,
        [300],
        [7200],
    )
    sync(database, too_much, fails=True, quiet=True)

    sync(database, {"innodb_io_capacity": 9000, "innodb_io_capacity_max": 9500})
    assert database.values("innodb_io_capacity") == [9000]


def test_a_value_pinned_by_a_flag_is_named_and_never_restarted_for(new_database, sync, flavour):
    database = new_database(flavour, args=["--back-log=77"])
    message = sync(database, {"back_log": 900}, restart="rolling", on_pinned="reset", fails=True, quiet=True)["msg"]
    assert "held at '77' by a command-line flag" in message
    assert sync(database, {"back_log": 77}).only["reason"] == "InSync"


def test_a_value_pinned_by_set_persist_is_named_or_reset(new_database, sync):
    database = new_database()
    database.query("SET PERSIST wait_timeout = 33")
    assert "held at '33' by SET PERSIST" in sync(database, {"wait_timeout": 70}, fails=True, quiet=True)["msg"]
    sync(database, {"wait_timeout": 70}, on_pinned="reset")
    assert database.query("SELECT * FROM performance_schema.persisted_variables") == []
    assert database.values("wait_timeout") == [70]


def test_the_server_decides_what_is_static(new_database, sync, flavour):
    database = new_database(flavour)
    result = sync(database, {"innodb_log_buffer_size": "32M", "max_connections": 200, "back_log": 900})
    static = ["back_log", "innodb_log_buffer_size"] if flavour == "mariadb" else ["back_log"]
    assert pending(result) == [("orders-0", static)]
    assert database.values("max_connections") == [200]
    assert (database.values("innodb_log_buffer_size") == [32 << 20]) == (flavour == "mysql")


def test_a_key_that_somebody_else_wrote_is_never_overwritten(new_database, sync):
    database = new_database(files={"kubeloop.cnf": "[mysqld]\nmax_connections = 10\n"})
    assert sync(database, {"wait_timeout": 70}, fails=True, quiet=True).only["reason"] == "FileInUse"
    write_key(database, "kubeloop.cnf", "# for kubeloop\n[mysqld]\n")
    sync(database, {"wait_timeout": 70})
    assert f"{database.namespace}/orders" in sync(database, {}, name="rival", fails=True, quiet=True)["msg"]

    written = database.file()
    write_key(database, "kubeloop.cnf", written.replace("= 70", "= 71") + "skip-grant-tables\n")
    sync(database, {"wait_timeout": 70})
    assert database.file() == written


@pytest.mark.slow
def test_the_documented_grants_are_enough_and_no_login_shows_in_a_result(new_database, sync, flavour):
    database, password = new_database(flavour), "p\u00e4ss'w\u20acrd"
    database.query("CREATE USER tuner IDENTIFIED BY %s", arguments=[password])
    login, parameters = add_login(database, "tuner", password), {"wait_timeout": 70, "back_log": 900}
    results = [
        sync(database, parameters, database=login, fails=True, quiet=True),
        sync(database, parameters, database=add_login(database, "nobody", "wrong-guess"), fails=True, quiet=True),
        sync(database, parameters, database={"port": 3307}, fails=True, quiet=True),
        sync(database, parameters, database={"engine": {"mysql": "mariadb"}.get(flavour, "mysql")}, fails=True),
    ]
    reasons = [result.only["reason"] for result in results]
    assert reasons == ["MissingGrant", "BadCredentials", "DatabaseUnreachable", "InvalidSpec"]

    give_documented_grants(database)
    results.append(sync(database, parameters, database=login, restart="rolling", diff=True))
    assert database.values("back_log") == [900]
    everything = json.dumps([results, database.cluster.list("ConfigMap", database.namespace)], ensure_ascii=False)
    assert not any(secret in everything for secret in (password, "wrong-guess", PASSWORD))


@pytest.mark.slow
def test_gtids_are_switched_on_step_by_step_and_never_ahead_of_a_replica(new_database, sync):
    database = new_database("mysql", 2)
    database.query("STOP REPLICA", 1)
    database.query("CHANGE REPLICATION SOURCE TO SOURCE_AUTO_POSITION = 0", 1)
    for mode in ("ON_PERMISSIVE", "OFF_PERMISSIVE", "OFF"):
        for ordinal in (0, 1):
            database.query(f"SET GLOBAL gtid_mode = {mode}", ordinal)
    for ordinal in (0, 1):
        database.query("SET GLOBAL enforce_gtid_consistency = OFF", ordinal)
    file, offset, *_ = database.query("SHOW BINARY LOG STATUS")[0]
    database.query("CHANGE REPLICATION SOURCE TO SOURCE_LOG_FILE = %s, SOURCE_LOG_POS = %s", 1, [file, offset])
    database.query("CREATE DATABASE anonymous")
    assert "unless enforce_gtid_consistency is ON" in sync(database, {"gtid-mode": "on"}, fails=True, quiet=True)["msg"]

    parameters = {"gtid-mode": "on", "enforce-gtid-consistency": "on"}
    for mode in ("OFF_PERMISSIVE", "ON_PERMISSIVE", "ON_PERMISSIVE"):
        assert sync(database, parameters, wait=False).only["reason"] == "Stepping"
        assert database.values("gtid_mode") == [mode] * 2
        assert f"gtid_mode = {mode}\n" in database.file()

    database.query("START REPLICA", 1)
    assert sync(database, parameters).only["reason"] == "InSync"
    assert (database.values("gtid_mode"), database.restarts()) == (["ON", "ON"], [])
    database.query("CREATE DATABASE numbered")
    eventually(lambda: {("anonymous",), ("numbered",)} <= set(database.query("SHOW DATABASES", 1)), "the replica")

    off = sync(database, {"enforce_gtid_consistency": False, "gtid_mode": False})
    assert pending(off)[0] == ("orders-0", ["enforce_gtid_consistency", "gtid_mode"])


@pytest.mark.slow
def test_what_set_would_only_store_is_pending_until_it_is_in_force(new_database, sync):
    database = new_database("mysql", 2)
    database.query("SET GLOBAL tls_version = 'TLSv1.3'")
    parameters = {"tls_version": "TLSv1.3", "replica_parallel_workers": 2, "replica_preserve_commit_order": False}
    assert pending(sync(database, parameters)) == [("orders-0", ["tls_version"]), ("orders-1", sorted(parameters))]

    assert sync(database, parameters, restart="rolling").only["reason"] == "InSync"
    in_force = [database.query("SHOW GLOBAL STATUS LIKE 'Current_tls_version'", ordinal)[0][1] for ordinal in (0, 1)]
    assert in_force == ["TLSv1.3"] * 2
    workers = "SELECT count(*) FROM performance_schema.replication_applier_status_by_worker"
    eventually(lambda: database.query(workers, 1) == [(2,)], "two workers")


@pytest.mark.slow
def test_a_formula_is_rounded_down_to_a_value_that_the_server_takes_for_every_size(new_database, sync):
    database = new_database()
    listed = "performance_schema.global_variables JOIN performance_schema.variables_info USING (variable_name)"
    sizes = f"SELECT variable_name, min_value, max_value FROM {listed} WHERE variable_name REGEXP '_size$|_packet$'"
    parameters = {
        name: f"{{{max(int(low), 1 << 24) + (1 << 20) - 1}}}"
        for name, low, high in database.query(sizes)
        if int(high) > 1 << 25 and name not in ("innodb_buffer_pool_chunk_size", "large_page_size")
    }
    assert len(parameters) > 40
    values = sync(database, parameters, check=True, diff=True, quiet=True)["diff"][1]["after"]
    assert (values["max_allowed_packet"], values["sort_buffer_size"]) == (str((17 << 20) - 1024), str((17 << 20) - 1))


@pytest.mark.slow
def test_an_undo_that_fails_is_named(new_database, sync):
    # It runs with a value that SET cannot give it back.
    database = new_database(
        files={"base.cnf": "[mysqld]\ninnodb_io_capacity_max = 2000\nslow_query_log_file = /nowhere/a.log\n"}
    )
    result = sync(database, {"slow_query_log_file": "b.log", "innodb_io_capacity": 9000}, fails=True)
    assert "Its former values could not be set again" in result["msg"]


@pytest.mark.slow
def test_a_buffer_pool_is_set_back_although_it_is_still_growing(new_database, sync):
    database = new_database()
    too_much = {"innodb_buffer_pool_size": "1G", "innodb_io_capacity": 9000, "innodb_io_capacity_max": 2000}
    assert "could not be set again" not in sync(database, too_much, fails=True)["msg"]
    assert database.values("innodb_buffer_pool_size") == [16 << 20]
