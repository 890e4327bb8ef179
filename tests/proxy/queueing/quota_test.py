"""A dependency's `rate` and `cool_down`, on two sidecars with one Redis."""
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

from rig import Case, Dependency, Redis, Sidecar, fetch
from testbed import eventually


def cooling(sidecar):
    return sidecar.admin("/api/status").json["dependencies"]["bank"]["cooling_down_for_ms"]


class Quota(Case):
    def fleet(self, size=2, **bank):
        self.redis = Redis(self, "--appendonly", "no")
        self.store = self.redis.store(accept_loss=True)
        self.bank.come_up()
        self.spare = Dependency(self).come_up()
        routes = [{"prefix": "/queued", "queue": "mail"}, {"prefix": "/", "to": "bank"},
                  {"prefix": "/either", "to": "bank", "fallback": [{"to": "spare"}]}]
        spare = {"spare": {"endpoints": [self.spare.url]}}
        return [self.sidecar(bank=bank, dependencies=spare, routes=routes).start() for _ in range(size)]

    def test_calls_retries_and_deliveries_keep_to_one_rate(self):
        fleet = self.fleet(rate="50/s", retry={"attempts": 2, "backoff": "1ms", "budget": False})
        self.bank.status = lambda request: 503 if request.path == "/failing" else 200
        began = time.monotonic()
        for each in fleet * 5:
            each.accept("", path="/queued")
        with ThreadPoolExecutor(12) as callers:
            replies = callers.map(lambda n: fleet[n % 2].get("/" if n < 20 else "/failing").status, range(30))
        self.assertEqual(list(replies), [200] * 20 + [503] * 10)
        eventually(lambda: len(self.bank.seen) == 50)
        self.assertGreater(self.bank.seen[-1].time - began, 0.95)

    def test_a_turn_that_is_too_far_off_is_refused_and_a_raised_rate_holds_at_once(self):
        first, second = self.fleet(rate="1/1h")
        self.assertEqual(first.get("/").status, 200)
        refused = second.get("/")
        self.assertEqual(refused.refusal, (503, "throttled"))
        self.assertGreater(int(refused.headers["Retry-After"]), 3000)
        second.policy["dependencies"]["bank"]["rate"] = "100/s"
        second.reload()
        self.assertEqual(second.get("/").status, 200)

    def test_a_hedge_takes_a_turn(self):
        first, second = self.fleet(rate="2/s", hedge={"after": "600ms"})
        self.bank.may_answer.clear()
        began = time.monotonic()
        with ThreadPoolExecutor() as callers:
            callers.submit(first.get, "/")
            eventually(lambda: len(self.bank.seen) == 2)
            self.bank.may_answer.set()
        second.get("/")
        self.assertGreater(self.bank.seen[2].time - began, 1.05)

    def test_without_redis_each_sidecar_keeps_to_the_rate_alone(self):
        for fail in Redis.kill, Redis.freeze:
            with self.subTest(fail.__name__):
                self.setUp()
                self.fleet(size=0)
                self.store = self.redis.store(accept_loss=True, timeout="50ms")
                sidecar = self.sidecar(bank={"rate": "1/1h"}, queues={}, routes=[{"prefix": "/", "to": "bank"}]).start()
                fail(self.redis)
                self.assertEqual([sidecar.get("/").status for _ in range(2)], [200, 503])
                self.assertEqual(sidecar.admin("/api/status").json["store"]["local_decisions"], 1)

    def test_a_turn_is_waited_for_longer_than_the_stores_timeout(self):
        self.fleet(size=0)
        self.store = {"url": self.redis.url, "accept_loss": True}
        sidecar = self.sidecar(bank={"rate": "1/s"}, queues={}, routes=[{"prefix": "/", "to": "bank"}]).start()
        began = time.monotonic()
        self.redis.freeze()
        self.assertEqual(sidecar.get("/").status, 200)
        self.assertGreater(self.bank.seen[0].time - began, 0.2)

    def test_a_429_holds_back_every_sidecar_and_outlasts_a_reload(self):
        first, second = self.fleet(cool_down=True)
        self.bank.status, self.bank.headers = lambda _: 429, {"Retry-After": formatdate(time.time() + 200, usegmt=True)}
        self.assertEqual(first.get("/").status, 429)
        self.assertTrue(100_000 < eventually(lambda: cooling(second)) <= 201_000)
        for each in first, second:
            each.reload()
            refused = each.get("/")
            self.assertEqual(refused.refusal, (503, "throttled"))
            self.assertIn("over its quota", refused.json["detail"])
            self.assertGreater(int(refused.headers["Retry-After"]), 100)
            self.assertEqual(each.post("", path="/either").headers["Seawall-Fallback"], "to")
            self.assertIn("bank is over its quota", each.admin("/api/status").body.decode())
        self.assertEqual(len(self.bank.seen), 1)

        second.policy["dependencies"]["bank"]["cool_down"] = False
        second.reload()
        self.assertEqual(second.get("/").status, 429)

    def test_each_destination_has_its_own_rate_and_cool_down_on_every_sidecar(self):
        self.fleet(size=0)
        self.bank.status, self.bank.headers = lambda _: 429, {"Retry-After": "200"}
        anywhere = {"destinations": {"allow": ["127.0.0.1"]}, "retry": False}
        policy = {"store": self.store,
                  "dependencies": {"paced": anywhere | {"rate": "1/1h"}, "cooled": anywhere | {"cool_down": True}},
                  "routes": [{"prefix": f"/{name}", "to": name} for name in ("paced", "cooled")]}

        def send(sidecar, path, host):
            return fetch(sidecar.port, "GET", path, None, {"Seawall-Destination": host.url}).status

        first = Sidecar(self, policy).start()
        self.assertEqual([send(first, "/paced", self.spare), send(first, "/cooled", self.bank)], [200, 429])
        self.bank.status = lambda _: 200
        second = Sidecar(self, policy).start()
        self.assertEqual([send(second, "/paced", each) for each in (self.spare, self.bank)], [503, 200])
        eventually(lambda: send(second, "/cooled", self.bank) == 503)
        self.assertEqual([send(each, "/cooled", self.spare) for each in (first, second)], [200, 200])

    def test_a_delivery_waits_for_the_end(self):
        first, = self.fleet(size=1, cool_down=True, retry=False)
        self.bank.status = lambda request: 429 if request.method == "GET" else 200
        self.bank.headers = {"Retry-After": "1"}
        first.get("/")
        self.assertEqual(first.once(first.accept("", path="/queued"), "delivered")["tries"], 1)
        self.assertGreaterEqual(self.bank.seen[1].time - self.bank.seen[0].time, 0.95)

    def test_only_a_429_with_a_time_holds_anything_back_and_never_for_long(self):
        sidecar, = self.fleet(size=1, cool_down=True, retry=False)
        for status, wait in (503, "100"), (429, None), (429, "0"), (429, "-5"), (429, "soon"), (429, formatdate(0, usegmt=True)):
            self.bank.status, self.bank.headers = lambda _, status=status: status, {"Retry-After": wait} if wait else {}
            self.assertEqual((sidecar.get("/").status, cooling(sidecar)), (status, None))
        self.bank.headers = {"Retry-After": "99999999999"}
        sidecar.get("/")
        self.assertTrue(200_000 < cooling(sidecar) <= 300_000)


if __name__ == "__main__":
    unittest.main()
