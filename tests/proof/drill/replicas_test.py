"""The gates and steps that kill, upgrade and cut: each passes on a sound file, and fails on a weakened one."""

import json
import socket
import subprocess
import unittest

from testbed import SEAWALL, Testbed

QUICK = {"timeout": {"attempt": "500ms", "total": "1s"}, "breaker": {"open_for": "200ms"}}
PAIR = {"endpoints": ["http://127.0.0.1:1", "http://127.0.0.1:2"], "balance": "round-robin"}
HEALTH = {"path": "/healthz", "every": "50ms", "timeout": "200ms"}


def run(**keys):
    return {"run": {"command": ["touch", "ran"], "replicas": 2, "watchdog": {"heartbeat": "10ms"}, **keys}}


class Drill(Testbed):
    def drill(self, dependencies, *arguments):
        routes = [{"prefix": "/" + name, "to": name} for name in dependencies]
        policy = {"dependencies": {name: {**QUICK, **keys} for name, keys in dependencies.items()}, "routes": routes}
        (self.folder / "policy.yaml").write_text(json.dumps(policy))
        ended = subprocess.run([SEAWALL, "drill", "policy.yaml", "--json", *arguments], cwd=self.folder,
                               capture_output=True, text=True, timeout=150)
        self.assertFalse((self.folder / "ran").exists())
        return ended

    def missed(self, dependency, *arguments):
        """The measures that failed."""
        ended = self.drill({"app": dependency}, *arguments)
        self.assertIn(ended.returncode, (0, 1), ended.stderr)
        gates = json.loads(ended.stdout)["gates"]
        self.assertTrue(all(gate["measures"] for gate in gates))
        return [each["name"] for gate in gates for each in gate["measures"] if not each["passed"]]

    def scenario(self, *faults):
        (self.folder / "scenario.yaml").write_text(json.dumps({
            "duration": "1500ms", "load": [{"path": "/app", "rate": "50/s"}], "expect": {"availability": "100%", "load_multiplier": 1.2},
            "faults": [{"dependency": "app", **each} for each in faults]}))
        return "--scenario", "scenario.yaml"

    def test_a_sound_file_passes(self):
        self.assertEqual(self.missed({**run(), "health": HEALTH}, "--gate=kill", "--gate=upgrade", "--gate=network", "--gate=unsafe"), [])

    def test_kill_fails_with_a_lone_replica_or_no_restarts(self):
        self.assertEqual(self.missed(run(replicas=1), "--gate=kill"), ["calls that were not served"])
        self.assertIn("time until it is replaced", self.missed(run(restart={"attempts": 0}), "--gate=kill"))

    def test_upgrade_fails_without_draining(self):
        self.assertEqual(self.missed(run(replicas=3, drain_timeout="0s"), "--gate=upgrade"), ["calls that were not served"])

    def test_network_fails_unless_something_takes_the_endpoint_out(self):
        self.assertEqual(self.missed({**PAIR, "eject": False, "health": HEALTH}, "--gate=network"), [])
        self.assertIn("time until calls avoid one unreachable endpoint", self.missed({**PAIR, "eject": False}, "--gate=network"))

    def test_scenario_steps_take_effect(self):
        kill, upgrade, cut = ({"at": "300ms", "action": each} for each in ("kill", "upgrade", "cut"))
        self.assertEqual(self.missed({**run(), "health": {**HEALTH, "timeout": "5s"}}, *self.scenario(kill, {**upgrade, "at": "800ms"})), [])
        self.assertIn("availability", self.missed(run(replicas=1), *self.scenario(kill)))
        self.assertIn("availability", self.missed({**run(drain_timeout="0s"), "retry": False},
                                                  *self.scenario({"at": "0s", "latency": "300ms"}, upgrade)))
        self.assertIn("availability", self.missed(PAIR, *self.scenario(cut)))
        self.assertIn("has `run`", self.drill({"app": PAIR}, *self.scenario(kill)).stderr)
        self.assertIn("cannot have `for`", self.drill({"app": run()}, *self.scenario({**kill, "for": "1s"})).stderr)

    def test_no_registry_is_asked(self):
        with socket.create_server(("127.0.0.1", 0)) as registry:
            discover = {"consul": {"url": "http://127.0.0.1:%d" % registry.getsockname()[1], "service": "app"}}
            self.assertEqual(self.missed({"discover": discover}, "--gate=unsafe"), [])
            self.assertEqual(self.missed({"discover": discover}, *self.scenario({"at": "0s", "endpoint": 2, "latency": "1ms"})), [])
            registry.setblocking(False)
            self.assertRaises(BlockingIOError, registry.accept)


if __name__ == "__main__":
    unittest.main()
