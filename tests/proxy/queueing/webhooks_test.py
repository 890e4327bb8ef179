"""A queue whose dependency has `destinations`: each customer is a server of its own on loopback."""
import base64
import json
import unittest

from redis_cli import ask
from rig import Case, Dependency, Redis, Sidecar, fetch, id_of
from testbed import eventually

KEY = base64.b64encode(b"the customer's own signing key").decode()
SECRET = {"Seawall-Signing-Secret": f"whsec_{KEY}"}


def to(customer, path="/hook", **headers):
    return {"Seawall-Destination": customer.url + path, **headers}


class Webhooks(Case):
    def webhooks(self, queue=None, **rest):
        customers = {"destinations": {"allow": ["127.0.0.1"]},
                     "timeout": {"connect": "30s", "attempt": "60s", "total": "60s"}}
        return Sidecar(self, {
            **({"store": self.store} if self.store else {}),
            "dependencies": {"customers": customers} | rest.pop("dependencies", {}),
            "queues": {"mail": {"to": "customers", "delays": ["50ms"], **(queue or {})}},
            "routes": [{"prefix": "/", "queue": "mail"}],
            **rest,
        })

    def keeps_customers_apart(self):
        hung, down, refusing = Dependency(self).come_up(), Dependency(self), Dependency(self).come_up()
        hung.may_answer.clear()
        refusing.status = lambda _: 401
        self.bank.come_up()
        sidecar = self.webhooks({"attempts": 1}).start()
        stuck = [sidecar.accept(body, to(each)) for body in "ab" for each in (hung, down, refusing)]
        eventually(lambda: len(refusing.seen) > 3)
        for body in "123":
            sidecar.once(sidecar.accept(body, to(self.bank, "/in/token?x=1")), "delivered")
        self.assertEqual([(each.path, each.body) for each in self.bank.seen][2], ("/in/token?x=1", b"3"))
        eventually(lambda: sidecar.totals()["failing_destinations"] == 2)
        self.assertEqual([sidecar.totals()[each] for each in ("waiting", "quarantined", "paused")], [6, 0, False])
        self.assertIn(down.url, sidecar.command("queue", "list", "mail"))

        hung.may_answer.set()
        for each in stuck[::3]:
            sidecar.once(each, "delivered")
        sidecar.process.terminate()
        sidecar.process.wait()
        down.come_up()
        refusing.status = lambda _: 200
        sidecar.start()
        for each in stuck:
            sidecar.once(each, "delivered")
        self.assertEqual(sorted(down.bodies()), ["a", "b"])

    def test_dead_customers_hold_up_nobody_and_get_their_messages_after_a_restart(self):
        self.keeps_customers_apart()

    def test_the_same_in_redis(self):
        self.store = Redis(self).store()
        self.keeps_customers_apart()

    def test_no_key_that_redis_evicts_strands_a_message(self):
        redis = Redis(self, "--appendonly", "no")
        self.store = redis.store(accept_loss=True)
        self.bank.come_up()
        sidecar = self.webhooks().start()
        for evicted in "*:lane:*", "*:lanes":
            sidecar.command("queue", "pause", "mail")
            place = sidecar.accept("x", to(self.bank))
            sidecar.kill()
            self.assertEqual(ask(redis, "DEL", ask(redis, "KEYS", evicted)), "1")
            sidecar.start().command("queue", "resume", "mail")
            sidecar.once(place, "delivered")

    def test_keys_and_order_are_each_destinations_own(self):
        down = Dependency(self)
        self.bank.come_up()
        sidecar = self.webhooks().start()
        key = {"Idempotency-Key": "event-1"}
        places = [sidecar.accept("x", each | key) for each in (to(down), to(self.bank), to(self.bank, "/b"), to(down))]
        self.assertEqual((len(set(places)), places[0]), (3, places[3]))
        self.assertEqual(sidecar.post("y", to(down) | key).refusal, (422, "key_reused"))
        writes = [fetch(sidecar.port, "PUT", "/", "x", to(each, "/item")) for each in (down, self.bank)]
        sidecar.once(writes[1].headers["Location"], "delivered")

    def test_a_destination_is_judged_when_it_is_accepted_and_again_when_it_is_delivered(self):
        sidecar = self.webhooks().start()
        unlisted = {"Seawall-Destination": self.bank.url.replace("127.0.0.1", "127.0.0.2")}
        self.assertEqual(sidecar.post("x", unlisted).refusal, (403, "destination_refused"))
        waiting = sidecar.accept("x", to(self.bank))
        sidecar.policy["dependencies"]["customers"]["destinations"]["allow"] = ["127.0.0.2"]
        sidecar.reload()
        self.assertIn("destination_refused", sidecar.once(waiting, "quarantined")["reason"])

        sidecar.policy["dependencies"]["customers"]["destinations"]["allow"] = ["127.0.0.1"]
        sidecar.reload()
        self.bank.come_up()
        sidecar.command("queue", "retry", "mail", "--all")
        sidecar.once(waiting, "delivered")

    def test_no_secret_is_shown_or_sent(self):
        rescuer = Dependency(self).come_up()
        rescuer.status = lambda _: 500
        self.bank.come_up().status = lambda _: 400
        sidecar = self.webhooks({"sign": True, "quarantine": "rescuer"}, logs={"requests": "stdout", "events": "stdout"},
                                dependencies={"rescuer": {"endpoints": [rescuer.url]}}).start()
        for wrong in ({}, {"Seawall-Signing-Secret": f"whsec_{KEY}!"}, SECRET | {"webhook-id": "a.b"}):
            refused = sidecar.post("x", to(self.bank) | wrong)
            self.assertEqual(refused.refusal, (400, "bad_request"))
            self.assertNotIn(KEY, refused.body.decode())
        place = sidecar.accept("x", to(self.bank, "/private-path") | SECRET)
        told = sidecar.once(place, "quarantined")
        self.assertIn("webhook-signature", self.bank.seen[0].headers)
        shown = sidecar.admin(f"/api/queues/mail/messages/{id_of(place)}").json
        self.assertEqual(shown["destination"], self.bank.url)
        seen = [json.dumps([told, shown]), sidecar.command("queue", "show", "mail", id_of(place), "--body"),
                sidecar.admin("/api/status").body.decode(), sidecar.admin("/metrics").body.decode()]
        self.assertNotIn("private-path", "".join(seen))
        seen += [sidecar.process.log(), *(str(each.headers) for each in self.bank.seen + rescuer.seen)]
        self.assertNotIn(KEY, "".join(seen))

    def test_a_policy_that_cannot_sign_as_it_says_is_refused(self):
        log = self.webhooks({"sign": {"secrets": ["whsec_c2hvcnQ="]}}).refusal_to_start(2)
        self.assertIn("24 to 64 bytes", log)
        self.assertNotIn("c2hvcnQ", log)
        routes = [{"prefix": "/", "to": "customers", "fallback": [{"queue": "mail"}]}]
        self.assertIn("unsigned", self.webhooks({"sign": True}, routes=routes).refusal_to_start(2))


if __name__ == "__main__":
    unittest.main()
