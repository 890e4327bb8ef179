"""The example servers on loopback. SERVERS in the environment names their folder."""
import asyncio
import os
import sys
import unittest
from pathlib import Path

import grpc
from testbed import PATIENCE, PROJECT

sys.path.append(str(PROJECT / "bench/inbound"))
import callers

SERVERS = Path(os.environ["SERVERS"])


def port_of(test, example):
    return int(test.enterContext(callers.started(SERVERS / example.program, *example.flags)))


class Servers(unittest.TestCase):
    def test_in_an_overload_a_guarded_server_answers_twice_as_many_in_time(self):
        # One after another, since a starved machine cannot make the load of all at once. Callers who name a deadline
        # are the easier case, so Beast meets only the others.
        for name, example in callers.EXAMPLES.items():
            if example.program == "beast_server" and example.says_deadline:
                continue
            with self.subTest(name):
                guarded, unguarded = asyncio.run(callers.compare(SERVERS, example, PATIENCE, callers.twice_as_many))
                print(name, guarded, unguarded)
                self.assertTrue(callers.twice_as_many(guarded, unguarded))
                self.assertGreater(guarded.refused, 0)

    def test_a_burst_of_patient_callers_is_served_whole(self):
        async def burst(port):
            header = f"Seawall-Timeout-Ms: {PATIENCE * 1000}\r\n"
            return await asyncio.gather(*(callers.post(port, header, PATIENCE) for _ in range(40)))

        async def play(ports):
            return await asyncio.gather(*map(burst, ports))

        ports = [port_of(self, callers.EXAMPLES[name]) for name in ("cpp-httplib", "Beast", "Beast, busy loop")]
        self.assertEqual([{reply.status for reply in each} for each in asyncio.run(play(ports))], [{200}] * 3)

    def test_an_http_refusal_has_a_status_and_a_retry_after(self):
        for name in "cpp-httplib", "Beast":
            with self.subTest(name):
                port = port_of(self, callers.EXAMPLES[name])
                first, second, malformed = (asyncio.run(callers.post(port, f"{header}\r\n", PATIENCE)) for header in
                                            ("x-trial-key: a", "x-trial-key: a", "seawall-timeout-ms: soon"))
                self.assertEqual((first.status, second.status, malformed.status), (200, 429, 400))
                self.assertRegex(second.head, r"Retry-After: 3[56]\d\d")
                self.assertIn("Seawall-Timeout-Ms", malformed.body)

    def test_grpc_hands_on_the_deadline_and_refuses_with_a_pushback(self):
        async def play(port):
            async with callers.grpc_channel(port) as channel:
                place = channel.unary_unary("/shop.Orders/Place")
                receipt = await place(b"", timeout=PATIENCE, metadata=[("x-trial-key", "a")])
                refused = place(b"", timeout=PATIENCE, metadata=[("x-trial-key", "a")])
                return receipt, await refused.code(), await refused.trailing_metadata()

        for name in "gRPC, synchronous", "gRPC, callback":
            with self.subTest(name):
                receipt, code, trailers = asyncio.run(play(port_of(self, callers.EXAMPLES[name])))
                # Its one field is a varint. The pipeline's own timeout is 60 s, and gRPC rounds a deadline up.
                bank_timeout_ms = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(receipt[1:]))
                self.assertTrue(0 < bank_timeout_ms <= (PATIENCE + 1) * 1000, bank_timeout_ms)
                self.assertEqual(code, grpc.StatusCode.RESOURCE_EXHAUSTED)
                self.assertAlmostEqual(int(trailers["grpc-retry-pushback-ms"]), 3600_000, delta=2 * PATIENCE * 1000)


if __name__ == "__main__":
    unittest.main()
