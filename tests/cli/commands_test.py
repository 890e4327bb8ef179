"""`seawall check`, `seawall run --to` and `seawall demo` as processes."""
import fcntl
import json
import os
import re
import signal
import socket
import subprocess
import tempfile
import unittest
import urllib.error
import urllib.request
from pathlib import Path

from testbed import PROJECT, SEAWALL, Server, eventually, reserve_port


def seawall(*arguments: object) -> subprocess.CompletedProcess:
    environment = {**os.environ, "JWT_SECRET": "a secret of thirty-two characters"}
    return subprocess.run([SEAWALL, *map(str, arguments)], capture_output=True, text=True, timeout=120, env=environment)


class Commands(unittest.TestCase):
    def saved(self, text: str) -> Path:
        file = Path(self.enterContext(tempfile.TemporaryDirectory()), "my policy.yaml")
        file.write_text(text)
        return file

    def test_bad_usage_exits_with_2(self) -> None:
        for arguments in [[], ["chekc"], ["check"], ["run"], ["check", "missing.yaml"]]:
            ended = seawall(*arguments)
            self.assertEqual(ended.returncode, 2, arguments)
            self.assertNotEqual(ended.stderr, "", arguments)

    def test_the_examples_and_the_readmes_policy_are_valid(self) -> None:
        readme = re.search(r"```yaml\n(.*?)```", (PROJECT / "README.md").read_text(), re.DOTALL)[1]
        checked = seawall("check", "--allow-unset", self.saved(readme), *PROJECT.glob("examples/*.yaml"))
        self.assertEqual(checked.returncode, 0, checked.stdout + checked.stderr)

    def test_check_names_the_place_and_the_spelling(self) -> None:
        file = self.saved("dependencies:\n  bank:\n    braker: false\n")
        self.assertRegex(seawall("check", file).stderr, r"my policy.yaml:3:5: .*braker.*breaker")
        checked = seawall("check", "--json", file)
        error = json.loads(checked.stdout)["files"][0]["errors"][0]
        self.assertEqual((checked.returncode, error["line"], error["suggestion"]), (2, 3, "breaker"))

    def run_to(self, admin: str, **environment: str) -> Server:
        to = f"http://127.0.0.1:{reserve_port()}"
        return Server(self, [SEAWALL, "run", "--to", to, "--listen", "127.0.0.1:0", "--admin", admin], env=environment)

    def test_run_to_puts_the_admin_port_where_it_is_told_or_does_not_start(self) -> None:
        admin = self.run_to("127.0.0.1:0").logged(r"admin port at http://(\S+)")[1]
        guards = json.loads(seawall("status", "--json", "--admin", admin).stdout)["dependencies"]["upstream"]
        self.assertEqual((guards["breaker"]["automatic"], guards["breaker"]["cut_off"]), (True, []))
        self.assertEqual((guards["bulkhead"]["adaptive"], guards["bulkhead"]["limiting"]), (True, False))
        for refused, cause in [(admin, "--admin: "), ("nonsense", "--admin: expected"), ("0.0.0.0:0", "SEAWALL_ADMIN_TOKEN")]:
            second = self.run_to(refused)
            second.logged(cause)
            self.assertNotEqual(second.wait(30), 0)
        self.assertEqual(seawall("run", "policy.yaml", "--admin", admin).returncode, 2)

    def test_run_to_can_do_without_an_admin_port_or_give_it_a_token(self) -> None:
        without = self.run_to("off")
        without.logged("listening on")
        self.assertNotIn("admin port", without.log())
        admin = self.run_to("127.0.0.1:0", SEAWALL_ADMIN_TOKEN="a-token-of-some-length").logged(r"admin port at (\S+)")[1]
        with self.assertRaisesRegex(urllib.error.HTTPError, "401"):
            urllib.request.urlopen(admin + "/api/status", timeout=30)

    def test_sigterm_ends_a_sidecar_whose_output_is_a_full_pipe(self) -> None:
        reading, writing = os.pipe()
        for end in reading, writing:
            self.addCleanup(os.close, end)
        os.write(writing, bytes(fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ)))
        port = reserve_port()
        file = self.saved(f"listen: 127.0.0.1:{port}\nadmin: false\nlogs: {{events: stdout}}\ndrain: {{timeout: 10s}}\n"
                          f"dependencies: {{a: {{endpoints: 'http://127.0.0.1:{reserve_port()}'}}}}\n"
                          "routes: [{prefix: /, to: a}]")
        sidecar = Server(self, [SEAWALL, "run", file], stdout=writing, stderr=writing)

        def listens() -> bool:
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        eventually(listens)
        sidecar.terminate()
        self.assertEqual(sidecar.wait(10), 0)

    def test_demo_shows_payments_surviving_only_with_seawall(self) -> None:
        phases = json.loads(seawall("demo", "--quick", "--json").stdout)["phases"]
        outage = next(phase for phase in phases if phase["fraud_check"] == "down")
        self.assertGreater(outage["with"]["fallbacks"], 0, phases)
        self.assertGreater(outage["without"]["failed"], 2 * outage["with"]["failed"], phases)

    def test_demo_stops_cleanly_when_interrupted(self) -> None:
        with subprocess.Popen([SEAWALL, "demo"], stdout=subprocess.PIPE, text=True) as demo:
            self.assertNotIn("\x1b", demo.stdout.readline())
            demo.send_signal(signal.SIGINT)
            demo.communicate(timeout=20)
        self.assertEqual(demo.returncode, 0)


if __name__ == "__main__":
    unittest.main()
