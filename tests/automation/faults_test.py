"""`faults.schedule` and `run.kill`, on a real sidecar."""
import json
import os
import sys
import time
import unittest
from unittest import mock

from stage import Stage, ask
from testbed import PROJECT, eventually

ALWAYS = {"hours": "00:00-24:00", "days": ["mon", "tue", "wed", "thu", "fri", "sat", "sun"], "every": "100ms"}


class Scheduled(Stage):
    def events(self, kind, name="app"):
        return [each for each in json.loads(ask(self.admin, "/api/events")[1])["events"]
                if (each["kind"], each["subject"]) == (kind, name)]

    def test_faults_come_and_go_only_within_the_local_hours(self):
        self.enterContext(mock.patch.dict(os.environ, TZ="AHEAD-12"))

        def around(hour):
            hours = f"{(hour - 2) % 24}:00-{(hour + 2) % 24}:00"
            return {"faults": {"errors": "100%", "schedule": ALWAYS | {"hours": hours, "for": "100ms"}}}

        utc = time.gmtime().tm_hour
        self.start({"endpoints": self.origin().url, **around(utc + 12)}, other=around(utc))
        eventually(lambda: len(self.events("scheduled_faults_ended")) >= 2)
        self.assertEqual(self.events("scheduled_faults_began", "other"), [])

    def test_faults_halt_when_callers_suffer_and_a_reload_does_not_undo_that(self):
        app = {"endpoints": self.origin().url, "breaker": False, "faults": {"errors": "100%", "schedule": ALWAYS | {"for": "1h"}}}
        self.start(app)
        self.sidecar.logged("scheduled faults began")
        self.assertNotEqual(ask(self.address)[0], 200)
        eventually(lambda: ask(self.address)[0] == 200)
        self.sidecar.logged("scheduled faults stopped, because route / became unhealthy")

        # A schedule that is new shows when one that had started afresh would have had its turn.
        self.reload(app, other={"faults": app["faults"]})
        eventually(lambda: len(self.events("schedule_skipped", "other") + self.events("scheduled_faults_began", "other")) >= 2
                   or self.status("other")["injecting_faults"])
        self.assertEqual((self.events("schedule_skipped"), len(self.events("scheduled_faults_began"))), ([], 1))

    def test_faults_end_when_their_schedule_is_removed(self):
        app = {"endpoints": self.origin().url, "faults": {"errors": "100%"}}
        self.start(app | {"faults": {"errors": "100%", "schedule": ALWAYS | {"for": "1h"}}})
        eventually(lambda: self.status()["injecting_faults"])
        self.reload(app)
        eventually(lambda: not self.status()["injecting_faults"])

    def test_faults_end_when_it_begins_to_drain(self):
        self.start({"endpoints": self.origin().url, "faults": {"errors": "100%", "schedule": ALWAYS | {"for": "1h"}}})
        self.sidecar.logged("scheduled faults began")
        self.sidecar.terminate()
        self.sidecar.logged("(?s)scheduled faults ended.*draining")

    def test_replicas_are_killed_until_any_routes_callers_suffer(self):
        command = [sys.executable, "-S", str(PROJECT / "tests/upkeep/replica.py"), "v1"]
        failing = self.origin()
        failing.answers["/"] = 500, ""
        self.route = {"prefix": "/", "to": "failing"}
        self.start({"run": {"command": command, "replicas": 2, "kill": ALWAYS, "restart": {"max_backoff": "100ms"}}},
                   failing={"endpoints": failing.url})
        eventually(lambda: self.status()["run"]["restarts"] >= 2)
        self.sidecar.logged(r"replica \d was killed on schedule")
        eventually(lambda: ask(self.address) and self.events("schedule_halted"))
        eventually(lambda: self.status()["run"]["serving"] == 2)


if __name__ == "__main__":
    unittest.main()
