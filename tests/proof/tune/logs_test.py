"""The model that a request log gives, on logs whose truth is known."""

import gzip
import heapq
import json
import random
import unittest

from support import Tuning, log_line, policy


def served_by(workers, phases, seed=1):
    """Each phase is its seconds, its requests a second, and the mean time that a worker takes."""
    draw, free_at, now, end = random.Random(seed), [0.0] * workers, 0.0, 0
    for seconds, rate, mean in phases:
        end += seconds
        while (now := now + draw.expovariate(rate)) < end:
            done = max(heapq.heappop(free_at), now) + mean * draw.uniform(0.5, 1.5)
            heapq.heappush(free_at, done)
            yield log_line(now, done - now)


class Logs(Tuning):
    def simulate(self, lines, *flags):
        self.file.write_text(policy("retry: false"))
        (self.folder / "log").write_text("".join(lines))
        return json.loads(self.seawall("simulate", "policy.yaml", "--log", "log", "--scenario", "healthy", "--json", *flags).stdout)

    def test_capacity_is_measured_where_the_log_shows_saturation(self):
        for seed in range(5):
            notes = self.simulate(served_by(6, [(30, 50, 0.05), (10, 160, 0.05), (30, 50, 0.05)], seed))["notes"]
            self.assertRegex(notes[1], r"mean latency of (49|5[0-3]) ms \(measured\), 6 at once on each \(measured\)")

    def test_a_slowdown_or_a_surge_that_fits_shows_no_capacity(self):
        for seed in range(5):
            for trouble in [(20, 50, 0.5), (20, 200, 0.05)]:
                notes = self.simulate(served_by(100, [(30, 50, 0.05), trouble, (30, 50, 0.05)], seed))["notes"]
                self.assertIn("on each (assumed)", notes[1])

    def test_each_kind_has_its_own_latency_and_errors_and_an_outage_is_not_copied(self):
        lines = [log_line(at / 50, 0.01) for at in range(3000)]
        lines += [log_line(at / 5, 0.4, "GET /reports/*") for at in range(300)]
        lines += [log_line(at / 5, 0.01, "POST /broken", outcome="failure", status=500) for at in range(300)]
        lines += [log_line(61 + at / 50, 0.01, outcome="failure") for at in range(600)]
        figures = self.simulate(lines)["gates"][0]["figures"]
        self.assertAlmostEqual(figures["availability"], 1 - 300 / 4200, delta=0.01)
        self.assertGreaterEqual(figures["p99_seconds"], 0.4)

    def test_a_slow_kind_is_not_taken_for_a_tail_that_hedging_could_cut(self):
        by_chance = [log_line(at / 50, 1 if at % 50 == 7 else 0.02) for at in range(3000)]
        self.tune(policy(), log=by_chance)
        self.assertIn("hedge", self.bank())
        by_kind = [log_line(at / 50, *((1, "GET /export") if at % 50 == 7 else (0.02,))) for at in range(3000)]
        self.assertIn("Nothing to propose", self.tune(policy(), log=by_kind))

    def test_a_timeout_is_found_for_calls_that_hang(self):
        lines = [log_line(at / 50, 60, outcome="timeout") if at % 30 == 7 else log_line(at / 50, 0.02) for at in range(3000)]
        printed = self.tune(policy("retry: false", route="fallback: [{stale: 1h}]"), log=lines)
        self.assertIn("0 are assumed to have needed twice as long, and 100 to have hung", printed)
        self.assertRegex(self.bank()["timeout"]["attempt"], r"^\d{3,4}ms$", printed)

    def test_a_kind_that_always_times_out_is_taken_to_need_longer(self):
        lines = [log_line(at / 50, *((0.3, "GET /export") if at % 20 == 7 else (0.02,)), outcome="timeout" if at % 20 == 7 else "success")
                 for at in range(3000)]
        self.tune(policy("timeout: {attempt: 300ms}"), log=lines)
        self.assertNotEqual(self.bank().get("timeout"), {"attempt": "300ms"})

    def test_policies_may_follow_the_logs(self):
        self.simulate([log_line(at / 10, 0.02) for at in range(100)])
        for name in ("a.yaml", "b.yml"):
            (self.folder / name).write_text("rutes: []")
            said = self.seawall("simulate", "--log", "log", name, "policy.yaml", statuses=[2]).stderr
            self.assertRegex(said, name + r".*did you mean .routes")

    def test_rotated_logs_are_read_together_and_a_damaged_one_is_named(self):
        lines = [log_line(at / 10, 0.02, "GET /%2F/../ x\x1b") for at in range(1000)]
        packed = gzip.compress("".join(lines[:600]).encode())
        (self.folder / "log.1.gz").write_bytes(packed)
        self.assertIn("send 10/s (measured)", self.simulate(lines[600:], "--log", "log.1.gz")["notes"][0])
        together = self.seawall("simulate", "policy.yaml", "--log", "log", "log.1.gz", "--scenario", "healthy", "--json")
        self.assertIn("send 10/s (measured)", json.loads(together.stdout)["notes"][0])
        (self.folder / "log.1.gz").write_bytes(packed[:len(packed) // 2])
        self.assertIn("log.1.gz: unexpected end of file", self.seawall("tune", "policy.yaml", "--log", "log.1.gz", statuses=[2]).stderr)


unittest.main()
