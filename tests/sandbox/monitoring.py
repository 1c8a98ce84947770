"""What hears of a pass: a real Pushgateway and node exporter, a Prometheus that scrapes them, and a web server."""

import contextlib
import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import urllib3

from tests.sandbox.processes import CHECKOUT, Processes, free_port
from tests.sandbox.programs import command
from tests.sandbox.prometheus import Prometheus
from tests.sandbox.proxy import Request

SHIPPED = CHECKOUT / "deploy/monitoring"


def promtool(*arguments, text=None):
    words = [*command("monitoring", "promtool"), *arguments]
    done = subprocess.run(words, input=text, cwd=SHIPPED, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


class _Exporter(Processes):
    def __init__(self, name, *flags):
        program = command("monitoring", name)
        super().__init__()
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"
        self.wait_until_up(self.start(name, [*program, f"--web.listen-address={self.address}", *flags]), self.page)

    def page(self):
        try:
            return urllib3.request("GET", f"{self.url}/metrics", retries=False, timeout=60).data.decode()
        except urllib3.exceptions.HTTPError:
            return ""


class PushgatewayServer(_Exporter):
    def __init__(self):
        super().__init__("prometheus-pushgateway", "--persistence.file=")


class NodeExporter(_Exporter):
    def __init__(self, folder):
        flags = ("--collector.disable-defaults", "--collector.textfile", f"--collector.textfile.directory={folder}")
        super().__init__("prometheus-node-exporter", *flags)


class AlertingPrometheus(Prometheus):
    """It scrapes as the jobs say, and evaluates the shipped rules."""

    def __init__(self, jobs):
        self._jobs = jobs
        super().__init__()

    def _configure(self, address):
        flags, often = super()._configure(address), {"scrape_interval": "2s", "evaluation_interval": "1s"}
        settings = {"global": often, "rule_files": [str(SHIPPED / "alerts.yml")], "scrape_configs": self._jobs}
        (self.folder / "prometheus.yml").write_text(json.dumps(settings))
        return flags

    def series(self, expression):
        answer = self.query(expression)
        assert answer["status"] == "success", (expression, answer)
        return [each["metric"] for each in answer["data"]["result"]]


class Receiver(ThreadingHTTPServer):
    """A webhook or a heartbeat service. It answers with ``status``, not at all while that is None, and
    without end at a path that has "trickle" in it."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.status, self.accepted, self.is_closing = 200, [], threading.Event()
        self.hung_up = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception):
        self.is_closing.set()
        self.shutdown()
        self.server_close()

    def take(self):
        """The requests that it has accepted since the last call."""
        taken, self.accepted = self.accepted, []
        return taken


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def serve(self):
        content, status = self.rfile.read(int(self.headers.get("Content-Length") or 0)), self.server.status
        if status is None:
            self.server.is_closing.wait()
            return
        if status == 200:
            self.server.accepted.append(Request(self.command, self.path, {}, self.headers, json.loads(content or "{}")))
        self.send_response(status)
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            self.wfile.write(self.path.encode())  # as many servers do on their error pages
            while "trickle" in self.path and not self.server.is_closing.wait(0.01):
                self.wfile.write(b" " * 100)
        self.server.hung_up.append(self.path)

    do_GET = do_POST = do_PUT = serve
