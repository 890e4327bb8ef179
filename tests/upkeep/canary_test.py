"""A canary, weights and hashing in a real sidecar."""
import itertools
import json
import subprocess
import time
import unittest

from stage import Origin, Stage, ask
from testbed import PATIENCE, SEAWALL, eventually, reserve_port

USERS = [f"user-{number}" for number in range(60)]


class Flaky(dict):
    """As an origin's `answers`: every tenth is this status."""

    def __init__(self, status):
        super().__init__()
        self.status, self.turns = status, itertools.count(1)

    def get(self, _, usual):
        return (self.status, "") if next(self.turns) % 10 == 0 else usual


class Handler(Origin.Handler):
    def do_POST(self):
        self.server.posted.append(self.rfile.read(int(self.headers["Content-Length"])))
        self.do_GET()


class Cacheable(Origin.Handler):
    def end_headers(self):
        self.send_header("Cache-Control", "public, max-age=3600")
        super().end_headers()

    do_PUT = Origin.Handler.do_GET


class Canary(Stage):
    def setUp(self):
        super().setUp()
        self.old, self.new, self.pager = self.origin(), self.origin(), self.origin()
        for each in (self.old, self.pager):
            each.RequestHandlerClass, each.posted = Handler, []
        self.route = {"prefix": "/", "to": "app", "canary": {"to": "next", "share": "30%", "by": "header:X-User"}}
        self.versions = {"app": {"endpoints": self.old.url}, "next": {"endpoints": self.new.url}}

    def write_policy(self, app, others):
        super().write_policy(app, others)
        self.policy.write_text(json.dumps(json.loads(self.policy.read_text()) | {"alerts": {"webhook": self.pager.url, "group_for": "0s"}}))

    def call(self, user, path="/", **options):
        return ask(self.address, path, headers={"X-User": user}, **options)

    def on_canary(self):
        return {user for user in USERS if self.call(user)[1] == self.new.address}

    def trial(self):
        [found] = json.loads(ask(self.admin, "/api/status")[1])["canaries"].values()
        return found

    def command(self, *words):
        return subprocess.run([SEAWALL, *words, "--admin", self.admin], capture_output=True, text=True, timeout=PATIENCE)

    def call_until_rolled_back(self):
        statuses = set()
        eventually(lambda: statuses.update(self.call(user)[0] for user in USERS) or self.trial()["state"] == "rolled_back")
        return statuses

    def test_callers_keep_their_side_on_another_sidecar_and_at_a_larger_share(self):
        self.start(**self.versions)
        first = self.on_canary()
        self.assertTrue(10 <= len(first) <= 26, first)
        self.start(**self.versions)
        self.assertEqual(self.on_canary(), first)
        self.route["canary"]["share"] = "60%"
        self.reload(**self.versions)
        self.assertGreater(self.on_canary(), first)

    def test_failures_that_retries_hide_roll_it_back_until_it_is_tried_again(self):
        self.new.answers = Flaky(503)
        self.start(**self.versions)
        self.assertEqual(self.call_until_rolled_back() - {503}, {200})
        self.assertLessEqual(self.trial()["canary"]["calls"], 200)
        self.sidecar.logged(r"route /: the canary next was rolled back: \S+% of its calls failed, against 0% of app's")
        eventually(lambda: any(b"the canary next was rolled back" in each for each in self.pager.posted))
        self.assertEqual(self.metric('canary_rolled_back{route="/"}'), 1)
        self.assertGreater(self.metric('canary_failures_total{route="/",side="canary"}'), 0)
        shown = self.command("status").stdout
        self.assertIn("seawall canary retry next", shown)
        self.assertNotIn("seawall breaker open next", shown)
        self.assertRegex(shown, r"/ +app +main +100%.*\n/ +next +rolled back +0%")

        self.new.answers = {}
        for change in ({"canary": {**self.route["canary"], "share": "50%"}}, {"name": "renamed"}):
            self.route |= change
            self.reload(**self.versions)
            self.assertEqual(self.on_canary(), set())
        self.assertIn("no route's `canary`", self.command("canary", "retry", "app").stderr)
        self.assertEqual(self.command("canary", "retry", "next").returncode, 0)
        self.assertTrue(self.on_canary())
        self.assertEqual(self.command("canary", "rollback", "next").returncode, 0)
        self.assertEqual(self.on_canary(), set())

    def test_one_that_is_down_fails_no_request_not_even_a_post(self):
        self.versions["next"] = {"endpoints": f"http://127.0.0.1:{reserve_port()}", "retry": False}
        self.start(**self.versions)
        self.assertEqual({self.call(user, body="x") for user in USERS}, {(200, self.old.address)})
        self.assertEqual(self.old.posted, [b"x"] * len(USERS))
        self.assertEqual(self.call_until_rolled_back(), {200})

    def test_one_that_hangs_is_rolled_back_and_the_fallback_answers_meanwhile(self):
        self.new.answers["/"] = None, ""
        self.versions["next"] |= {"timeout": {"total": "50ms"}, "breaker": False}
        self.route["fallback"] = [{"respond": {"status": 203}}]
        self.start(**self.versions)
        self.assertEqual(self.call_until_rolled_back(), {200, 203})

    def test_each_side_has_its_own_cache_and_a_write_to_either_outdates_both(self):
        self.old.RequestHandlerClass = self.new.RequestHandlerClass = Cacheable
        self.route |= {"cache": True, "collapse": True}
        self.start(**self.versions)
        early = self.on_canary()
        self.assertEqual((len(self.old.seen), len(self.new.seen)), (1, 1))
        for writer in (min(early), min(set(USERS) - early)):
            self.call(writer, method="PUT")
            self.old.seen.clear()
            self.new.seen.clear()
            self.assertEqual(self.on_canary(), early)
            self.assertEqual((len(self.old.seen), len(self.new.seen)), (1, 1))
        self.command("canary", "rollback", "next")
        self.assertEqual(self.on_canary(), set())

    def test_one_caller_alone_is_a_concern_and_by_request_splits_it(self):
        self.route["canary"] = {"to": "next", "share": "50%"}
        self.start(**self.versions)
        self.assertEqual(len({ask(self.address) for _ in range(100)}), 1)
        self.assertIn("cannot be compared", self.command("status").stdout)
        self.route["canary"]["by"] = "request"
        self.reload(**self.versions)
        self.assertEqual(len({ask(self.address) for _ in range(40)}), 2)


class Balance(Stage):
    def test_weights_split_the_calls(self):
        large, small = self.origin(), self.origin()
        self.start({"endpoints": [{"url": large.url, "weight": 3}, small.url], "balance": "round-robin"})
        for _ in range(40):
            ask(self.address)
        self.assertAlmostEqual(len(large.seen), 30, delta=1)

    def test_a_cookie_keeps_its_endpoint_on_every_sidecar_until_that_is_lost(self):
        def homes():
            return {user: ask(self.address, headers={"Cookie": f'my-sid={time.time()}; a="b; sid={user}'})[1] for user in USERS}

        origins = [self.origin(port=reserve_port()) for _ in range(3)]
        self.start({"endpoints": [each.url for each in origins], "balance": {"hash": "cookie:sid"}})
        before = homes()
        self.assertEqual(len(set(before.values())), 3)
        self.start({"endpoints": [each.url for each in reversed(origins)], "balance": {"hash": "cookie:sid"}})
        self.assertEqual(homes(), before)
        origins[0].close()
        after = homes()
        self.assertEqual(set(after.values()), {each.address for each in origins[1:]})
        self.assertEqual({before[user] for user in USERS if after[user] != before[user]}, {origins[0].address})


if __name__ == "__main__":
    unittest.main()
