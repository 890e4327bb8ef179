"""examples/order-service, as `check` builds it against the installed tree. ORDER_SERVICE in the environment names it."""
import asyncio
import json
import os
import sys
import unittest
import urllib.request
from pathlib import Path

from testbed import PATIENCE, PROJECT, SEAWALL, eventually

sys.path.append(str(PROJECT / "bench/inbound"))
import callers

PROGRAM = Path(os.environ["ORDER_SERVICE"])


def order(port, headers=""):
    return asyncio.run(callers.post(port, headers, PATIENCE))


class OrderService(unittest.TestCase):
    def setUp(self):
        self.evil = self.enterContext(callers.evil(SEAWALL))
        self.api = self.evil.pop("api")

    def serve(self, behaviour):
        return self.enterContext(callers.order_service(PROGRAM, self.evil[behaviour]))

    def mend(self, behaviour):
        request = urllib.request.Request(f"http://127.0.0.1:{self.api}/servers/{behaviour}", method="PATCH",
                                         data=json.dumps({"behaviour": "service"}).encode())
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()

    def test_at_three_times_its_capacity_it_answers_twice_as_many_as_unguarded(self):
        """bench/inbound/run holds it to 90% of the capacity, which a starved machine does not have."""
        guarded, unguarded = asyncio.run(
            callers.compare_order_service(PROGRAM, self.evil["service"], PATIENCE, callers.twice_as_many))
        self.assertTrue(callers.twice_as_many(guarded, unguarded), (guarded, unguarded))

    def test_it_answers_within_the_deadline_whatever_its_dependencies_do_and_recovers(self):
        ports = {behaviour: self.serve(behaviour) for behaviour in self.evil}
        self.assertGreaterEqual(len(ports), 20)

        async def twice(port):
            return {(await callers.post(port, "Seawall-Timeout-Ms: 5000\r\n", 5)).status for _ in range(2)}

        async def play():
            return await asyncio.gather(*map(twice, ports.values()))

        may_work = {"service": {200}, "drops_idle": {200}, "erratic": {200, 502, 504}, "wrong_length": {200, 502, 504}}
        for behaviour, statuses in zip(ports, asyncio.run(play()), strict=True):
            with self.subTest(behaviour):
                self.assertLessEqual(statuses, may_work.get(behaviour, {502, 504}))
            self.mend(behaviour)
        for port in ports.values():
            eventually(lambda port=port: order(port).body == "placed")

    def test_its_calls_keep_to_a_deadline_that_is_shorter_than_their_own_two_seconds(self):
        reply = asyncio.run(callers.post(self.serve("silent"), "Seawall-Timeout-Ms: 200\r\n", 1.9))
        self.assertEqual(reply.status, 504)

    def test_the_policy_files_limit_holds_for_each_customer(self):
        port = self.serve("service")
        replies = [order(port, "X-Plan: trial\r\nX-Customer: ann\r\n") for _ in range(15)]
        self.assertEqual([reply.status for reply in replies[:10]], [200] * 10)
        self.assertIn("Retry-After", next(reply.head for reply in replies if reply.status == 429))
        self.assertEqual(order(port, "X-Plan: trial\r\nX-Customer: bob\r\n").status, 200)


if __name__ == "__main__":
    unittest.main()
