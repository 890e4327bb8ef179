"""Two programs with registries and a sidecar, on one policy and one Redis."""
import json
import os
import subprocess
import unittest

from redis_cli import ask
from rig import Case, Redis, fetch
from testbed import PATIENCE, Server, eventually


class Replica(Server):
    def __init__(self, test, file):
        super().__init__(test, [os.environ["REPLICA"], file], stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def __call__(self, command):
        print(command, file=self.stdin, flush=True)
        return self.stdout.readline().strip()


class Replicas(Case):
    def fleet(self, limit, timeout="30s", **bank):
        self.redis = Redis(self, "--appendonly", "no")
        self.store = self.redis.store(timeout=timeout)
        self.bank.come_up()
        self.proxy = self.sidecar(bank=bank, queues={}, limits={"each": limit},
                                  routes=[{"prefix": "/", "to": "bank", "limits": ["each"]}]).start()
        replicas = [Replica(self, self.proxy.file) for _ in range(2)]
        self.assertEqual([each("start") for each in replicas], ["done"] * 2)
        return replicas

    def test_a_limit_by_header_holds_for_all_three(self):
        first, second = self.fleet({"rate": "3/1h", "key": "header:X-User"})

        def everywhere(user):
            return [int(first(f"admit - {user}")), self.proxy.get("/", {"X-User": user}).status,
                    int(second(f"acquire each {user}"))]

        self.assertEqual([everywhere("ann"), everywhere("ann"), everywhere("bob")], [[200] * 3, [429] * 3, [200] * 3])
        self.proxy.policy["limits"]["each"]["rate"] = "6/1h"
        self.proxy.reload()
        self.assertEqual([first("reload"), second("reload")], ["done"] * 2)
        self.assertEqual([everywhere("ann"), everywhere("ann")], [[200] * 3, [429] * 3])

        first("drop")
        self.assertEqual([first("admit - ann"), first("admit - eve")], ["429", "200"])
        for each in first, second:
            each.stdin.close()
            self.assertEqual(each.wait(PATIENCE), 0)

    def test_an_address_is_one_bucket_everywhere(self):
        first, second = self.fleet({"rate": "2/1h", "key": "ip"})
        self.assertEqual(fetch(self.proxy.port, "GET", "/", source="127.0.0.2").status, 200)
        self.assertEqual([first("admit 127.0.0.2:4000"), second("admit 127.0.0.2"), second("admit 127.0.0.3")],
                         ["200", "429", "200"])

    def test_an_observed_limit_spends_the_shared_count(self):
        first, second = self.fleet({"rate": "1/1h", "observe": True})
        self.assertEqual([first("admit"), second("admit"), second("acquire each")], ["200"] * 3)
        eventually(lambda: int(first("would_refuse each")) + int(second("would_refuse each")) == 2)

    def test_without_redis_each_goes_on_from_the_last_shared_count(self):
        first, second = self.fleet({"rate": "3/1h"})
        self.assertEqual([second("admit"), first("admit")], ["200"] * 2)
        self.redis.kill()
        self.assertEqual([first("admit"), first("admit")], ["200", "429"])
        first.logged("store down")
        late = Replica(self, self.proxy.file)
        self.assertEqual(late("admit"), "200")
        self.redis.start()
        late.logged("store up")
        first.logged("store up")
        self.assertEqual([late("admit"), late("admit"), first("admit"), late("admit")], ["200"] * 3 + ["429"])

    def test_a_silent_redis_holds_a_request_only_for_the_timeout(self):
        first, _ = self.fleet({"rate": "1/1h"}, timeout="50ms")
        self.redis.freeze()
        self.assertEqual([first("admit"), first("acquire each")], ["200", "429"])

    def test_a_dependencys_rate_holds_for_all_and_for_each_key(self):
        first, second = self.fleet({"rate": "9/1h"}, rate="1/1h")
        self.assertEqual([first("call"), second("call"), self.proxy.get("/").status], ["200", "503", 503])
        self.assertEqual([first("call secret"), second("call secret"), second("call other")], ["200", "503", "200"])
        self.assertNotIn("secret", ask(self.redis, "KEYS", "*"))

    def test_a_cool_down_reaches_all(self):
        first, second = self.fleet({"rate": "9/1h"}, cool_down=True)
        self.assertEqual(second("cooling"), "no")
        first("cool")
        eventually(lambda: second("cooling") == "yes")
        eventually(lambda: self.proxy.admin("/api/status").json["dependencies"]["bank"].get("cooling_down_for_ms"))
        self.assertEqual([second("call"), self.proxy.get("/").status], ["503", 503])

    def test_a_store_cannot_move_and_a_wrong_password_stops_the_start(self):
        first, _ = self.fleet({"rate": "9/1h"})
        self.proxy.file.write_text(json.dumps(self.proxy.policy | {"store": self.redis.store(password="wrong")}))
        self.assertIn("store cannot change without a restart", first("reload"))
        ask(self.redis, "CONFIG", "SET", "requirepass", "right")
        self.assertIn("password", Replica(self, self.proxy.file)("start").lower())


if __name__ == "__main__":
    unittest.main()
