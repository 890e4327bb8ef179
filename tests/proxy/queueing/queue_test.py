"""What a queue promises, whichever store it is in."""
import base64
import json
import time
import unittest
from concurrent.futures import ThreadPoolExecutor

from rig import Case, Dependency, Redis, id_of
from testbed import PATIENCE, eventually


class Promises:
    def test_location_follows_a_message_from_waiting_to_its_answer(self):
        sidecar = self.sidecar().start()
        reply = sidecar.post("hello", {"Authorization": "Bearer a", "Content-Type": "text/plain"}, "/send?to=a%20b")
        location = reply.headers["Location"]
        self.assertEqual((reply.status, reply.json), (202, {"id": id_of(location)}))
        self.assertRegex(location, "^/_seawall/queues/mail/[0-9a-f]{44}$")
        self.assertEqual(sidecar.get(location).json["state"], "waiting")
        self.assertEqual(sidecar.get(location[:-8] + "0" * 8).refusal, (404, "no_message"))

        self.bank.come_up()
        self.assertEqual(sidecar.once(location, "delivered")["response"],
                         {"status": 200, "headers": {}, "body": "done", "truncated": False})
        [seen] = self.bank.seen
        self.assertEqual((seen.method, seen.path, seen.body), ("POST", "/send?to=a%20b", b"hello"))
        self.assertEqual((seen.headers["Authorization"], seen.headers["X-Request-Id"]),
                         ("Bearer a", reply.headers["X-Request-Id"]))

    def test_any_bytes_go_through_and_a_long_answer_is_cut(self):
        self.bank.come_up().body = b"\xff" * 200_000
        sidecar, body = self.sidecar().start(), bytes(range(256)) * 8000
        for form in body, iter([body[:10], body[10:]]):
            answer = sidecar.once(sidecar.accept(form), "delivered")["response"]
            self.assertTrue(self.bank.seen.pop().body == body)
            self.assertEqual((len(base64.b64decode(answer["body_base64"])), answer["truncated"]), (60 * 1024, True))

    def test_a_duplicate_is_stored_once_and_keys_are_each_callers_own(self):
        sidecar = self.sidecar().start()
        ann, bob = ({"Idempotency-Key": "1", "Authorization": name} for name in ("ann", "bob"))
        with ThreadPoolExecutor(8) as callers:
            [first] = set(callers.map(lambda _: sidecar.accept("pay", ann), range(8)))
        self.assertEqual(sidecar.post("pay more", ann).refusal, (422, "key_reused"))
        self.assertEqual(sidecar.post("pay", ann, "/elsewhere").refusal, (422, "key_reused"))
        second = sidecar.accept("pay", bob)
        self.bank.come_up()
        for location in first, second:
            sidecar.once(location, "delivered")
        self.assertEqual(sidecar.accept("pay", ann), first)
        self.assertCountEqual([(each.headers["Authorization"], each.headers["Idempotency-Key"])
                               for each in self.bank.seen], [("ann", "1"), ("bob", "1")])

    def test_one_at_a_time_keeps_order_and_concurrency_is_a_ceiling(self):
        self.bank.come_up()
        sidecar, bodies = self.sidecar({"batch": 3}).start(), [str(n) for n in range(10)]
        sidecar.once([sidecar.accept(each) for each in bodies][-1], "delivered")
        self.assertEqual(self.bank.bodies(), bodies)

        sidecar.policy["queues"]["mail"]["concurrency"] = 4
        sidecar.reload()
        self.bank.may_answer.clear()
        for each in bodies:
            sidecar.accept(each)
        eventually(lambda: len(self.bank.seen) == 14)
        self.assertEqual(sidecar.totals()["in_flight"], 4)
        self.bank.may_answer.set()
        eventually(lambda: sidecar.totals()["delivered"] == 20)

    def test_nothing_goes_before_its_time_or_faster_than_the_rate(self):
        self.bank.come_up()
        sidecar = self.sidecar({"rate": "10/s", "concurrency": 4}).start()
        began = time.monotonic()
        distant = sidecar.accept("distant", {"Seawall-Deliver-After": "3600"})
        for location in [sidecar.accept("soon", {"Seawall-Deliver-After": "1"}) for _ in range(4)]:
            sidecar.once(location, "delivered")
        for turn, each in enumerate(self.bank.seen):
            self.assertGreater(each.time - began, 0.99 + turn * 0.1)
            self.assertNotIn("Seawall-Deliver-After", each.headers)
        self.assertEqual(self.bank.bodies(), ["soon"] * 4)
        sidecar.command("queue", "retry", "mail", id_of(distant))
        sidecar.once(distant, "delivered")
        for bad in "-1", "soon", "9" * 30:
            self.assertEqual(sidecar.post("", {"Seawall-Deliver-After": bad}).refusal, (400, "bad_request"))

    def test_a_full_queue_refuses_and_keeps_what_it_has(self):
        sidecar = self.sidecar({"max_messages": 3, "max_message": "3000B", "max_bytes": "5000B"}).start()
        self.assertEqual(sidecar.post("x" * 3001).refusal, (413, "too_large"))
        self.assertEqual(sidecar.post(iter([b"x" * 3001])).refusal, (413, "too_large"))
        kept = [sidecar.accept("x" * 3000)]
        self.assertEqual(sidecar.post("x" * 3000).refusal, (503, "queue_full"))
        kept += [sidecar.accept("a"), sidecar.accept("b")]
        refused = sidecar.post("c")
        self.assertEqual(refused.refusal, (503, "queue_full"))
        self.assertIn("Retry-After", refused.headers)
        self.bank.come_up()
        for location in kept:
            sidecar.once(location, "delivered")
        sidecar.accept("c")

    def test_an_outage_uses_up_no_attempts_and_the_queue_alone_retries(self):
        sidecar = self.sidecar({"attempts": 1}, bank={"idempotency_key": True}).start()
        location = sidecar.accept("patient")
        eventually(lambda: sidecar.get(location).json["tries"] >= 2)
        statuses = [408, 409, 429, 502, 503, 504, 200]
        self.bank.status = lambda _: statuses.pop(0)
        self.bank.come_up()
        told = sidecar.once(location, "delivered")
        self.assertEqual((told["attempts"], statuses), (0, []))
        self.assertEqual(len({each.headers["Idempotency-Key"] for each in self.bank.seen}), 1)
        self.assertEqual([int(each.headers["Seawall-Attempt"]) for each in self.bank.seen],
                         list(range(told["tries"] - 6, told["tries"] + 1)))

    def test_the_automatic_breakers_probes_use_up_no_attempts(self):
        sidecar = self.sidecar({"attempts": 1, "concurrency": 4}, bank={"breaker": "auto"}).start()
        locations = [sidecar.accept(str(number)) for number in range(3)]
        sidecar.logged("bank: opened")
        for status in 503, 500:
            self.bank.status, seen = lambda _: status, len(self.bank.seen)
            if not seen:
                self.bank.come_up()
            eventually(lambda: len(self.bank.seen) >= seen + 6)
        self.bank.status = lambda _: 200
        self.assertEqual([sidecar.once(each, "delivered")["attempts"] for each in locations], [0] * 3)

    def test_a_broken_kind_of_message_holds_up_no_other(self):
        self.bank.come_up().status = lambda request: 500 if request.path == "/broken" else 200
        sidecar = self.sidecar({"attempts": 1000, "concurrency": 4}, bank={"breaker": "auto"}).start()
        sidecar.once(sidecar.accept("", path="/well"), "delivered")
        broken = [sidecar.accept("", path="/broken") for _ in range(20)]
        sidecar.logged("POST /broken")
        for location in [sidecar.accept("", path="/well") for _ in range(20)]:
            sidecar.once(location, "delivered")
        self.bank.status = lambda _: 200
        for location in broken:
            sidecar.once(location, "delivered")

    def test_a_bad_message_is_quarantined_with_its_reason_and_blocks_no_other(self):
        self.bank.come_up().status = lambda request: int(request.body)
        sidecar = self.sidecar({"attempts": 2}).start()
        rejected, failing, singled_out = (sidecar.accept(status) for status in ("400", "500", "503"))
        eventually(lambda: sidecar.once(sidecar.accept("200"), "delivered") and sidecar.totals()["quarantined"] == 3)
        for location, reason in ((rejected, "rejected: bank answered 400"),
                                 (failing, "ran out of attempts (2): bank answered 500"),
                                 (singled_out, "ran out of attempts (2): bank answered 503")):
            self.assertEqual(sidecar.get(location).json["reason"], reason)
        sidecar.logged("quarantined " + id_of(rejected))
        self.assertEqual([self.bank.bodies().count(each) for each in ("400", "500")], [1, 2])

        self.bank.status = lambda _: 200
        sidecar.command("queue", "drop", "mail", id_of(rejected))
        self.assertEqual(json.loads(sidecar.command("queue", "retry", "mail", "--all", "--json")), {"retried": 2})
        for location in failing, singled_out:
            sidecar.once(location, "delivered")
        self.assertEqual(sidecar.get(rejected).status, 404)

    def test_a_message_outlives_its_retention_and_an_answer_is_purged(self):
        sidecar = self.sidecar({"retention": "200ms", "keep_delivered": "0s"}).start()
        location = sidecar.accept("old")
        self.assertEqual(sidecar.once(location, "quarantined")["reason"], "outlived its retention")
        sidecar.policy["queues"]["mail"]["retention"] = "1h"
        sidecar.reload()
        self.bank.come_up()
        sidecar.command("queue", "retry", "mail", id_of(location))
        eventually(lambda: sidecar.get(location).status == 404)
        self.assertEqual((self.bank.bodies(), sidecar.totals()["bytes"]), (["old"], 0))

    def test_the_last_resort_is_tried_before_quarantine_and_gets_no_credentials(self):
        self.bank.come_up().status = lambda _: 400
        clerk = Dependency(self).come_up()
        clerk.status = lambda request: int(request.body)
        sidecar = self.sidecar({"quarantine": "clerk"}, dependencies={"clerk": {"endpoints": [clerk.url]}}).start()
        sidecar.once(sidecar.accept("200", {"Authorization": "Bearer a"}), "delivered")
        self.assertIn("clerk answered 500", sidecar.once(sidecar.accept("500"), "quarantined")["reason"])
        self.assertEqual(clerk.bodies(), ["200", "500"])
        self.assertNotIn("Authorization", clerk.seen[0].headers)

    def test_a_401_to_a_callers_own_token_quarantines_that_message_alone(self):
        self.bank.come_up().status = lambda request: 200 if request.headers["Authorization"] == "good" else 401
        sidecar = self.sidecar().start()
        expired, webhook = sidecar.accept("expired", {"Authorization": "old"}), sidecar.accept("webhook")
        sidecar.once(sidecar.accept("next", {"Authorization": "good"}), "delivered")
        for location in expired, webhook:
            self.assertEqual(sidecar.once(location, "quarantined")["reason"], "rejected: bank answered 401")
        self.assertNotIn("paused", sidecar.process.log())

    def test_a_401_to_seawalls_own_credential_pauses_the_queue_until_it_works(self):
        self.bank.come_up().status = lambda _: 401
        sidecar = self.sidecar({"attempts": 1}, bank={"headers": {"set": {"X-Api-Key": "ours"}}}).start()
        first = sidecar.accept("first")
        sidecar.logged("paused.*bank answered 401")
        sidecar.kill()
        second = sidecar.start().accept("second")
        sidecar.logged("paused.*bank answered 401")
        self.assertRegex(sidecar.command("queue", "list"), r"mail +2 .*paused: .*401")
        self.assertRegex(sidecar.command("status"), r"(?s)Fix the credential in bank.*Restart\s+instead")
        self.bank.status = lambda request: 401 if request.path == "/webhook" else 200
        self.assertEqual([sidecar.once(each, "delivered")["attempts"] for each in (first, second)], [0, 0])
        sidecar.logged("resumed")

        webhook = sidecar.accept("", path="/webhook")
        eventually(lambda: sidecar.once(sidecar.accept(""), "delivered") and sidecar.totals()["quarantined"])
        self.assertEqual(sidecar.get(webhook).json["reason"], "rejected: bank answered 401")

    def test_a_bad_deploy_uses_up_no_attempts(self):
        sidecar = self.sidecar({"attempts": 1}).start()
        self.bank.come_up()
        for status in 500, 404, 403, 302:
            self.bank.status = lambda _: status
            sidecar.command("queue", "pause", "mail")
            locations = [sidecar.accept(str(number)) for number in range(3)]
            sidecar.command("queue", "resume", "mail")
            eventually(lambda: all(sidecar.get(each).json["tries"] >= 3 for each in locations))
            self.bank.status = lambda _: 200
            self.assertEqual([sidecar.once(each, "delivered")["attempts"] for each in locations], [0] * 3)

    def test_each_timeout_counts_unless_a_repeat_is_safe(self):
        self.bank.come_up().may_answer.clear()
        routes = [{"prefix": "/", "queue": "mail"},
                  {"prefix": "/safe", "to": "bank", "idempotent": True, "fallback": [{"queue": "mail"}]}]
        bank = {"timeout": {"attempt": "200ms"}, "retry": False}
        sidecar = self.sidecar({"attempts": 2}, bank=bank, routes=routes).start()
        unsafe, safe = sidecar.accept("unsafe"), sidecar.accept("safe", path="/safe")
        self.assertEqual(sidecar.once(unsafe, "quarantined")["reason"], "ran out of attempts (2): bank: timeout")
        eventually(lambda: sidecar.get(safe).json["tries"] >= 3)
        self.assertEqual((self.bank.bodies().count("unsafe"), sidecar.get(safe).json["attempts"]), (2, 0))

    def test_any_header_may_tell_callers_apart_but_those_that_change_with_each_try(self):
        sidecar = self.sidecar().start()
        shared = {"Idempotency-Key": "1", "Authorization": "the platform's"}
        ann, bob = (sidecar.accept("pay", shared | {"Customer-Id": name}) for name in ("ann", "bob"))
        again = {"Customer-Id": "ann", "Cf-Ray": "2", "X-Request-Id": "2", "X-Forwarded-For": "192.0.2.1",
                 "User-Agent": "2", "X-Stainless-Retry-Count": "1", "Seawall-Attempt": "2"}
        self.assertEqual(sidecar.accept("pay", shared | again), ann)
        self.bank.come_up()
        sidecar.once(bob, "delivered")
        sidecar.once(ann, "delivered")
        self.assertCountEqual([each.headers["Customer-Id"] for each in self.bank.seen], ["ann", "bob"])

    def test_an_operator_sees_messages_but_never_their_credentials(self):
        self.bank.come_up()
        sidecar = self.sidecar().start()
        sidecar.command("queue", "pause", "mail")
        message = id_of(sidecar.accept("letter", {"Authorization": "secret", "X-Odd": "secret"}, "/send?key=secret"))
        listed, shown = sidecar.command("queue", "list", "mail"), sidecar.command("queue", "show", "mail", message)
        whole = sidecar.command("queue", "show", "mail", message, "--body", "--json")
        self.assertRegex(listed, message + " +waiting .*POST /send")
        self.assertIn("Authorization: (hidden)", shown)
        self.assertNotIn("letter", listed + shown)
        self.assertEqual(json.loads(whole)["body"], "letter")
        self.assertNotIn("secret", listed + shown + whole + sidecar.process.log())
        self.assertIn('seawall_queue_waiting{queue="mail"} 1\n', sidecar.admin("/metrics").body.decode())
        self.assertIn("no such message", sidecar.command("queue", "drop", "mail", "none", status=1))
        self.assertIn("no queue", sidecar.command("queue", "pause", "post", status=1))
        self.assertEqual(sidecar.admin("/api/queues/mail/resume").status, 405)
        self.assertEqual(self.bank.seen, [])

    def test_draining_records_the_delivery_in_flight(self):
        self.bank.come_up().may_answer.clear()
        sidecar = self.sidecar().start()
        sidecar.accept("first")
        second = sidecar.accept("second")
        eventually(lambda: self.bank.seen)
        sidecar.process.terminate()
        sidecar.logged("draining")
        self.bank.may_answer.set()
        self.assertEqual(sidecar.process.wait(PATIENCE), 0)
        sidecar.kill()
        sidecar.start().once(second, "delivered")
        self.assertEqual(self.bank.bodies(), ["first", "second"])


class OnSqlite(Promises, Case):
    pass


class OnRedis(Promises, Case):
    def setUp(self):
        super().setUp()
        self.store = Redis(self).store()


if __name__ == "__main__":
    unittest.main()
