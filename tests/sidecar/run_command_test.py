#!/usr/bin/env python3
"""`seawall run` as a process, between curl or wrk and nginx. Takes the path of the binary."""
import random
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

SEAWALL = Path(sys.argv.pop(1)).resolve()
NGINX = shutil.which("nginx", path="/usr/sbin:/usr/bin")

NGINX_CONFIG = """
daemon off; master_process off; pid nginx.pid;
events {{}}
http {{
  access_log off; keepalive_requests 100;
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
  server {{ listen 127.0.0.1:{port}; root .; dav_methods PUT; client_max_body_size 10m; gzip on; gzip_types *; gzip_proxied any; }}
}}
"""

POLICY = """
listen: 127.0.0.1:0
admin: false
dependencies: {{files: {{endpoints: ["{origin}"]}}}}
routes: [{{prefix: {prefix}, strip_prefix: true, to: files}}]
"""


def curl(*arguments: str) -> bytes:
    return subprocess.check_output(["curl", "-sS", "--noproxy", "*", "--max-time", "60", *arguments])


class RunCommand(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "hello").write_text("hello")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        (self.folder / "nginx.conf").write_text(NGINX_CONFIG.format(port=port))
        nginx = self.spawn([NGINX, "-p", self.folder, "-c", "nginx.conf", "-e", "nginx.log"])
        while not (self.folder / "nginx.pid").exists():  # written once it listens
            self.assertIsNone(nginx.poll())
            time.sleep(0.01)
        self.origin = f"http://127.0.0.1:{port}"
        self.policy = self.folder / "policy.yaml"

    def spawn(self, command: list, **options: object) -> subprocess.Popen:
        process = self.enterContext(subprocess.Popen(command, text=True, **options))
        self.addCleanup(process.kill)
        return process

    def start(self) -> str:
        """Starts the sidecar, and returns its URL."""
        self.policy.write_text(POLICY.format(origin=self.origin, prefix="/"))
        self.sidecar = self.spawn([SEAWALL, "run", self.policy], stderr=subprocess.PIPE)
        return "http://" + self.logged(r"listening on (\S+) \(default\)")[1]

    def logged(self, pattern: str) -> re.Match:
        for line in self.sidecar.stderr:
            if found := re.search(pattern, line):
                return found
        self.fail(f"the sidecar ended without logging {pattern}")

    def test_curl_uploads_and_downloads(self) -> None:
        url, content = self.start(), random.Random(1).randbytes(3_000_000)
        (self.folder / "source").write_bytes(content)
        for form in [], ["-H", "Transfer-Encoding: chunked"]:
            curl("--fail", "-T", str(self.folder / "source"), *form, f"{url}/copy{len(form)}")
            self.assertEqual(curl("--compressed", f"{url}/copy{len(form)}"), content)
        self.assertEqual(curl("--http1.0", "--range", "1-3", f"{url}/hello"), b"ell")

    def test_wrk_loses_no_request_across_reloads(self) -> None:
        load = self.spawn(["wrk", "-t1", "-c8", "-d2s", "--timeout", "30s", f"{self.start()}/hello"],
                          stdout=subprocess.PIPE)
        for _ in range(10):
            self.sidecar.send_signal(signal.SIGHUP)
            self.logged("reloaded")
        report = load.communicate()[0]
        self.assertRegex(report, r"\b[1-9]\d* requests in")
        self.assertNotRegex(report, "Non-2xx|Socket errors")

    def test_a_bad_file_leaves_the_old_policy_and_a_good_one_replaces_it(self) -> None:
        url = self.start()
        self.policy.write_text("rootes: []")
        self.sidecar.send_signal(signal.SIGHUP)
        self.logged(r"kept the old policy: .*policy.yaml:1:1")
        self.assertEqual(curl(f"{url}/hello"), b"hello")

        self.policy.write_text(POLICY.format(origin=self.origin, prefix="/v2"))
        self.sidecar.send_signal(signal.SIGHUP)
        self.logged("reloaded")
        self.assertEqual(curl(f"{url}/v2/hello"), b"hello")
        self.assertIn(b"no_route", curl(f"{url}/hello"))

    def test_sigterm_drains_and_exits_cleanly(self) -> None:
        self.start()
        self.sidecar.terminate()
        self.logged("draining")
        self.assertEqual(self.sidecar.wait(60), 0)

    def test_bad_usage_and_bad_files_exit_with_2(self) -> None:
        self.policy.write_text("admin: false")
        for arguments, cause in (([], "--to"), ([self.policy], "routes"), ([self.folder / "none"], "none"),
                                 (["--to", "ftp://127.0.0.1"], "http"), ([self.policy, "--listen", ":1"], "--to")):
            ended = subprocess.run([SEAWALL, "run", *arguments], capture_output=True, text=True, timeout=60)
            self.assertEqual(ended.returncode, 2, arguments)
            self.assertIn(cause, ended.stderr)


if __name__ == "__main__":
    unittest.main()
