"""Operating `seawall run` as a process: reloads and pinned workers."""
import http.client
import http.server
import json
import os
import signal
import subprocess
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor

from testbed import SEAWALL, Testbed, eventually


class Echo(http.server.BaseHTTPRequestHandler):
    """Answers with the policy's version, which the sidecar sets as a header."""
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        time.sleep(0.002)  # so that reloads meet requests in flight
        body = self.headers.get("Version", "").encode()
        self.send_response(500 if self.path == "/broken" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *ignored):
        pass


class Origin(http.server.ThreadingHTTPServer):
    request_queue_size = 128


def ask(connection, path, method="POST"):
    connection.request(method, path, b"{}" if method == "POST" else None, {"Content-Type": "application/json"})
    response = connection.getresponse()
    return response.status, response.read().decode()


class Operation(Testbed):
    def setUp(self):
        super().setUp()
        self.file = self.folder / "policy.yaml"
        origin = self.enterContext(Origin(("127.0.0.1", 0), Echo))
        threading.Thread(target=origin.serve_forever, args=(0.02,)).start()
        self.addCleanup(origin.shutdown)
        self.origin = f"http://127.0.0.1:{origin.server_port}"

    def write(self, version=0, **changes):
        """Each version has other endpoints, bounds and routes than the one before."""
        shop = {"endpoints": [f"{self.origin}/{version}", f"{self.origin}/{version + 1}"], "retry": False,
                "timeout": {"connect": "30s", "attempt": "30s"}, "bulkhead": {"concurrent": 100 + version % 2},
                "headers": {"set": {"Version": str(version)}}}
        self.file.write_text(json.dumps({
            "listen": "127.0.0.1:0", "admin": {"listen": "127.0.0.1:0"}, "workers": 2,
            "limits": {"once": {"rate": "1/1d"}, "ample": {"rate": f"{100000 + version}/s"}},
            "dependencies": {"shop": shop,
                             "bank": {"endpoints": [self.origin], "breaker": {"failures": 1, "open_for": "1h"}}},
            "routes": [{"prefix": f"/only-{version}", "to": "shop"},
                       {"prefix": "/", "to": "shop", "limits": ["ample"]},
                       {"prefix": "/rare", "to": "shop", "limits": ["once"]},
                       {"prefix": "/broken", "to": "bank"}],
        } | changes, indent=1))

    def start(self, **changes):
        self.write(**changes)
        self.run_sidecar(self.file)
        self.admin_address, self.admin = self.admin, self.connect(self.admin)
        self.admin.auto_open = True

    def connect(self, address):
        """A connection that fails, and does not reconnect, if the sidecar closes it."""
        connection = http.client.HTTPConnection(address, timeout=60)
        self.addCleanup(connection.close)
        connection.connect()
        connection.auto_open = False
        return connection

    def command(self, *words):
        return subprocess.run([SEAWALL, *words, "--admin", self.admin_address], capture_output=True, text=True, timeout=90)

    def read(self, path):
        self.admin.close()  # the port closes a connection that has been idle
        return ask(self.admin, path, "GET")[1]

    def test_a_hundred_reloads_under_load_fail_no_request_and_keep_connections_and_guards(self):
        self.start()
        own = self.connect(self.address)
        self.assertEqual([ask(own, path)[0] for path in ("/broken", "/rare")], [500, 200])
        over = threading.Event()

        def load(keeps_connection):
            connection, answers = self.connect(self.address), []
            while not over.is_set():
                answers.append(ask(connection, "/"))
                if not keeps_connection:
                    connection.close()
                    connection.connect()
            return answers

        with ThreadPoolExecutor(8) as pool:
            callers = [pool.submit(load, number > 1) for number in range(8)]
            try:
                for version in range(1, 101):
                    self.write(version)
                    if version % 2:
                        self.assertEqual(ask(self.admin, "/api/reload")[0], 200)
                    else:
                        self.sidecar.send_signal(signal.SIGHUP)
                        while json.loads(self.read("/api/status"))["reloads"]["applied"] < version:
                            time.sleep(0.005)
                    self.assertEqual(ask(own, "/"), (200, str(version)))
            finally:
                over.set()
        answers = [answer for caller in callers for answer in caller.result()]
        self.assertEqual({status for status, _ in answers}, {200})
        self.assertGreater(len({version for _, version in answers}), 50)
        self.assertEqual([ask(own, path)[0] for path in ("/broken", "/rare")], [503, 429])
        self.assertIn('seawall_reloads_total{result="applied"} 100\n', self.read("/metrics"))

    def test_callers_who_pause_their_uploads_are_no_outage(self):
        self.start()
        self.assertEqual(ask(self.connect(self.address), "/")[0], 200)
        for _ in range(6):
            caller = self.connect(self.address)
            caller.send(b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nhalf")
        time.sleep(4)  # a hang would read as failing by now
        self.assertEqual(json.loads(self.read("/api/status"))["health"], "healthy")

    def test_a_failing_headline_does_not_say_that_all_is_served(self):
        self.start()
        caller = self.connect(self.address)
        self.command("breaker", "open", "bank")

        def headline():
            self.assertEqual(ask(caller, "/")[0], 200)
            line = self.command("status").stdout.splitlines()[0]
            return "traffic none" not in line and line

        self.assertRegex(eventually(headline), r"^FAILING .* 1 connection, traffic \S+$")

    def test_a_mistake_is_reported_at_its_own_key(self):
        def shop(**keys):
            return {"dependencies": {"shop": {"endpoints": [self.origin]} | keys, "next": {"endpoints": [self.origin]}}}

        for changes, route, said in [
                (shop(endpoints=[{"url": self.origin, "weight": 70000}]), {}, "dependencies.shop.endpoints[0].weight: "),
                (shop(balance={"hash": "claim:sub"}), {}, "dependencies.shop.balance.hash: this needs"),
                (shop(), {"canary": {"to": "next", "share": "5%", "by": "claim:sub"}}, "routes[0].canary.by: this needs"),
                (shop(), {"cache": True, "keep_in_store": True}, "routes[0].keep_in_store: has no effect")]:
            self.write(routes=[{"prefix": "/", "to": "shop"} | route], **changes)
            self.assertIn(said, subprocess.run([SEAWALL, "check", self.file], capture_output=True, text=True, timeout=90).stderr)

    def test_a_bad_file_leaves_the_old_policy_and_everything_says_why(self):
        self.start()
        self.write(1, drain="misplaced-secret", rootes=[])
        refused = self.command("reload")
        self.assertEqual(refused.returncode, 1)
        self.assertRegex(refused.stderr, r"policy.yaml:\d+:\d+: drain: expected .*\n.*rootes")
        self.assertEqual(ask(self.connect(self.address), "/"), (200, "0"))
        for told in (self.read("/api/status"), self.read("/api/events"), self.command("status").stdout,
                     self.sidecar.logged("kept the old policy: (.*)")[1]):
            self.assertRegex(told, r"policy.yaml:\d+:\d+: drain: expected .*\(and 1 more\)")
            self.assertNotIn("misplaced-secret", told + refused.stderr)
        self.assertIn("seawall_reload_refused 1\n", self.read("/metrics"))

        self.write(1, workers=3)
        self.assertIn("`workers` needs a restart", self.command("reload").stderr)
        self.file.unlink()
        self.assertEqual(self.command("reload").returncode, 1)

        self.write(2)
        self.assertEqual(self.command("reload").stdout, "reloaded the policy\n")
        self.assertEqual(json.loads(self.read("/api/status"))["reloads"], {"applied": 1, "refused": 3, "problem": None})
        self.assertIn("seawall_reload_refused 0\n", self.read("/metrics"))
        self.assertEqual(ask(self.admin, "/api/reload", "GET")[0], 405)

    def test_workers_are_pinned_only_when_the_policy_says_so(self):
        cores = sorted(os.sched_getaffinity(0))
        pinned = [{core} for core in (cores * 2)[:2] if len(cores) > 1]
        for pins, expected in (False, []), (True, pinned):
            self.start(pin_workers=pins)
            allowed = [os.sched_getaffinity(int(task)) for task in os.listdir(f"/proc/{self.sidecar.pid}/task")]
            self.assertCountEqual([each for each in allowed if each != set(cores)], expected)


if __name__ == "__main__":
    unittest.main()
