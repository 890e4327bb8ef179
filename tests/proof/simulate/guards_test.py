"""Each guard and each part of a route, in a scenario whose outcome can be worked out on paper."""

import unittest

from support import Simulation, policy

TWO = 'endpoints: ["http://127.0.0.1:1", "http://127.0.0.1:3"], '
PLAIN = "retry: false, breaker: false, "


def script(fault="", normally="latency: 10ms", load="path: /", seconds=10):
    """100 calls a second. The fault lasts from 2 s to 6 s."""
    faults = f"faults: [{{at: 2s, for: 4s, dependency: bank, {fault}}}]" if fault else ""
    return f"duration: {seconds}s\nload: [{{{load}, rate: 100/s}}]\ndependencies: {{bank: {{{normally}}}}}\n{faults}"


class Guards(Simulation):
    def check(self, cases):
        for policy_text, scenario_text, expected in cases:
            with self.subTest(policy=policy_text, scenario=scenario_text):
                seen = self.play(policy_text, scenario_text)
                for name, value in expected.items():
                    self.assertAlmostEqual(seen[name], value, delta=0.012 * max(1, value), msg=name)

    def test_retries_are_the_engines(self):
        unlimited = "breaker: false, retry: {budget: false, backoff: 1ms}"
        failing = "error_rate: 100%"
        self.check([
            (policy(unlimited), script(normally=failing), {"load multiplier": 3, "availability": 0}),
            (policy("breaker: false"), script(normally=failing), {"load multiplier": 1.21}),
            (policy(unlimited), script(normally=failing, load="path: /, method: POST"), {"load multiplier": 1}),
            (policy(unlimited + ", unprocessed: [503]"), script(normally=failing, load="path: /, method: POST"),
             {"load multiplier": 3}),
            (policy(unlimited), script(normally=failing + ", error_status: 500"), {"load multiplier": 1}),
            (policy(unlimited), script(normally=failing, load="path: /, headers: {Seawall-Attempt: '2'}"),
             {"load multiplier": 1}),
        ])

    def test_a_routes_own_terms_replace_the_dependencys(self):
        failing = script(normally="error_rate: 100%, error_status: 500")
        slow = script(normally="latency: 3s", load="path: /, patience: 1m")
        strict = "retry: false, breaker: {failures: 1, open_for: 1m}, "
        self.check([
            (policy(PLAIN, "retry: {attempts: 4, budget: false, statuses: [500]}"), failing, {"load multiplier": 4}),
            (policy("breaker: false, retry: {statuses: [500]}", "retry: false"), failing, {"load multiplier": 1}),
            (policy(PLAIN + "timeout: {attempt: 1s, total: 2s}"), slow, {"availability": 0}),
            (policy(PLAIN + "timeout: {attempt: 1s, total: 2s}", "timeout: 5s"), slow, {"availability": 1}),
            (policy(strict), failing, {"load multiplier": 0}),
            (policy(strict + "failure_statuses: [503]"), failing, {"load multiplier": 1}),
            (policy(strict + "failure_statuses: [503]", "failure_statuses: [500]"), failing, {"load multiplier": 0}),
        ])

    def test_a_deadline_that_many_healthy_calls_miss_costs_no_others(self):
        for deadline in ["40ms", "60ms", "100ms"]:
            for route, patience in [(f"timeout: {deadline}", "1m"), ("", deadline)]:
                steady = script(normally="latency: 75ms, spread: lognormal, capacity: 40", seconds=30,
                                load=f"path: /, arrivals: poisson, patience: {patience}")
                guarded, bare = (self.play(policy(guards, route), steady)["availability"] for guards in ["", "bulkhead: false"])
                self.assertGreater(guarded, bare - 0.03, (route, patience))

    def test_the_automatic_breaker_cuts_off_only_the_broken_path(self):
        pages = script("error_rate: 100%, error_status: 500, error_path: /reports", load="path: /reports/7")
        pages = pages.replace("load: [", "load: [{path: /home, rate: 10/s}, ")
        seen = self.play(policy(), pages)
        self.assertEqual(seen["availability for GET /home"], 1)
        self.assertLess(seen["time to detect"], 1.2)
        self.assertLess(seen["time to recover"], 0.5)
        self.assertLess(seen["load multiplier"], 0.8)
        self.assertLess(self.play(policy("breaker: {failures: 5}"), pages)["availability for GET /home"], 0.3)

    def test_the_automatic_bulkhead_shares_an_overload_among_callers(self):
        seen = self.play(policy(), """
            duration: 60s
            load:
              - {path: /a/1, headers: {Authorization: Bearer greedy}, rate: 400/s, patience: 2s, from: 5s}
              - {path: /a/2, headers: {Authorization: Bearer modest}, rate: 20/s, patience: 2s}
            dependencies: {bank: {latency: 40ms, capacity: 4}}""")
        self.assertGreater(seen["availability for GET /a/2"], 0.9)
        self.assertGreater(seen["useful throughput"], 80)

    def test_a_route_with_a_fallback_does_not_wait_out_a_backlog(self):
        flood = script(normally="latency: 40ms, capacity: 1", seconds=30)
        self.assertGreater(self.play(policy(), flood)["median latency"], 10)
        self.assertLess(self.play(policy(route="fallback: [{respond: {}}]"), flood)["median latency"], 1.5)

    def test_a_breaker_opens_and_closes_on_time(self):
        self.check([(policy("retry: false, breaker: {failures: 5, open_for: 5s}"), script("behaviour: refuses"),
                     {"time to detect": 0.04, "time to recover": 1.05, "availability": 0.495})])

    def test_a_healthy_route_does_not_hide_one_that_is_still_cut_off(self):
        self.check([(policy("retry: false, breaker: {failures: 1, open_for: 7s}", rest="  - {prefix: /b, to: spare}"),
                     script("behaviour: refuses").replace("load: [", "load: [{path: /b, rate: 2000/s}, "),
                     {"time to recover": 3})])

    def test_timeouts_and_callers_patience(self):
        silent = script(normally="behaviour: silent", load="path: /, patience: 2s")
        bare = PLAIN + "bulkhead: false, "
        self.check([
            (policy(bare + "timeout: {attempt: 300ms}"), silent, {"median latency": 0.3, "accepted calls lost": 0}),
            (policy(bare, "timeout: 200ms"), silent, {"median latency": 0.2}),
            (policy(bare), silent, {"median latency": 2, "accepted calls lost": 1000}),
            (policy(bare), silent.replace("patience: 2s", "headers: {Seawall-Timeout-Ms: '150'}"),
             {"median latency": 0.15}),
            (policy(PLAIN + "timeout: {connect: 400ms}"), script(normally="behaviour: never_accepts"),
             {"median latency": 0.4, "load multiplier": 0}),
        ])

    def test_every_evil_behaviour_ends_as_in_the_sidecar(self):
        shares = {"refuses": 0, "never_accepts": 0, "reads_slowly": 0, "garbage": 0, "answers_slowly": 0,
                  "enormous_body": 0, "endless_garbage": 0, "silent": 0, "never_reads": 0, "smtp": 0, "link_farm": 1,
                  "mp3": 1, "resets": 0, "wrong_length": 0.5, "endless_headers": 0, "drops_idle": 1, "wrong_data": 1,
                  "endless_body": 0}
        guards = policy(PLAIN + "timeout: {attempt: 1s}")
        self.check([(guards, script(normally=f"behaviour: {name}", seconds=1),
                     {"availability": share, "accepted calls lost": 100 if name == "endless_body" else 0})
                    for name, share in shares.items()])
        self.check([(policy(PLAIN + "valid: {json: true}"), script("behaviour: link_farm"), {"availability": 0.6})])
        self.near(self.play(guards, script(normally="behaviour: erratic"))["availability"], 4.5 / 12, 0.1)

    def test_a_restart_breaks_off_what_was_in_progress(self):
        self.check([(policy(PLAIN), script("behaviour: silent"), {"availability": 0.6, "accepted calls lost": 0})])

    def test_endpoints_hedges_and_quorums(self):
        stalls = script(normally="latency: 10ms, stall_rate: 4%, stall: 1s")
        three = TWO.replace("]", ', "http://127.0.0.1:4"]')
        self.check([
            (policy(TWO), script("endpoint: 1, behaviour: refuses"), {"availability": 1, "load multiplier": 1}),
            (policy(TWO), stalls, {"99th percentile of latency": 1.01}),
            (policy(TWO + "hedge: {after: 30ms}"), stalls, {"99th percentile of latency": 0.04}),
            (policy(three + "quorum: 2"), script("endpoint: 1, body: other"), {"availability": 1, "load multiplier": 3}),
            (policy(TWO + "quorum: 2, breaker: false"), script("endpoint: 1, body: other"), {"availability": 0.6}),
        ])

    def test_limits(self):
        def limited(limit, route="", rest=""):
            return policy(route="limits: [few], " + route, rest=f"limits: {{few: {{{limit}}}}}\n{rest}")

        tenants = script(load="path: /?who=a").replace("load: [", "load: [{path: '/?who=b', rate: 10/s}, ")
        replicas = "service: {replicas: 3}\n"
        self.check([
            (limited("rate: 20/s, burst: 1"), script(), {"availability": 0.2}),
            (limited("rate: 20/s, burst: 1, queue: 100, observe: true"), script(), {"availability": 1, "median latency": 0.01}),
            (limited("rate: 20/s, burst: 4", "cost: 2"), script(), {"availability": 0.1}),
            (limited("rate: 50/s, burst: 1, queue: 1000, wait: 20s"), script(), {"availability": 1, "median latency": 5}),
            (limited("rate: 20/s, burst: 1, key: 'query:who'"), tenants.replace("/?who=a", "'/?who=a'"),
             {"availability for GET /?who=a": 0.2, "availability for GET /?who=b": 1}),
            (limited("rate: 10/s, burst: 3", rest=replicas), script(), {"availability": 0.3}),
            (limited("rate: 10/s, burst: 3", rest=replicas + "store: redis://127.0.0.1:1"), script(), {"availability": 0.1}),
            (limited("rate: 20/s, burst: 1, overflow: later", rest="queues: {later: {to: bank}}"),
             script(load="path: /, method: POST"), {"availability": 1, "useful throughput": 20}),
            (limited("rate: 20/s, burst: 1, overflow: later", rest="queues: {later: {to: bank}}"), script(),
             {"availability": 0.2}),
        ])

    def test_replicas_with_a_store_keep_to_one_outbound_rate(self):
        for store, served in ("", 0.3), ("store: redis://127.0.0.1:1", 0.1):
            paced = policy("rate: 10/s", "timeout: 200ms", "service: {replicas: 3}\n" + store)
            self.assertAlmostEqual(self.play(paced, script())["availability"], served, delta=0.03)

    def test_callers_who_are_signed_in_are_told_apart(self):
        identity = "identity: {jwt: {secret: a-secret-of-thirty-two-bytes-or-more}}\n"
        callers = script().replace("load: [", "load: [{path: /in, headers: {Authorization: Bearer a}, rate: 100/s}, ")
        self.check([
            (policy(route="limits: [few]", rest=identity + "limits: {few: {rate: 20/s, burst: 1, applies_to: anonymous}}"),
             callers, {"availability for GET /": 0.2, "availability for GET /in": 1}),
            (policy(route="auth: required", rest=identity), callers,
             {"availability for GET /": 0, "availability for GET /in": 1}),
        ])

    def test_critical_calls_go_first(self):
        seen = self.play(
            policy(PLAIN + "bulkhead: {concurrent: 2, queue: 10}", "priority: sheddable",
                   "  - {prefix: /pay, to: bank, priority: critical}"),
            script(normally="latency: 40ms").replace("load: [", "load: [{path: /pay, rate: 25/s}, "))
        self.assertEqual(seen["availability for GET /pay"], 1)
        self.assertAlmostEqual(seen["availability for GET /"], 0.25, delta=0.02)

    def test_fallbacks(self):
        broken = script("error_rate: 100%")
        post = script("error_rate: 100%", load="path: /, method: POST")
        small = "fallback: [{respond: {}, when: {query: amount, below: 100}}]"
        self.check([
            (policy(PLAIN, "fallback: [{respond: {}}]"), broken, {"availability": 1, "useful throughput": 60}),
            (policy(PLAIN, "fallback: [{respond: {status: 503}}]"), broken, {"availability": 0.6}),
            (policy(PLAIN, "fallback: [{stale: 1s}]"), broken, {"availability": 0.7}),
            (policy(PLAIN, "fallback: [{stale: 1h}]"), post, {"availability": 0.6}),
            (policy(PLAIN, "fallback: [{to: spare}]"), broken, {"availability": 1, "requests to spare, per call": 0.4}),
            (policy(PLAIN, "fallback: [{to: spare}]"), post, {"availability": 0.6, "requests to spare, per call": 0}),
            (policy(PLAIN, "fallback: [{to: spare}]"), post.replace("error_rate: 100%", "behaviour: refuses"),
             {"availability": 1}),
            (policy(PLAIN, small), script("error_rate: 100%", load="path: '/?amount=5'"), {"availability": 1}),
            (policy(PLAIN, small), script("error_rate: 100%", load="path: '/?amount=500'"), {"availability": 0.6}),
            (policy(PLAIN, "fallback: [{respond: {}, when: {reason: timeout}}]"), broken, {"availability": 0.6}),
            (policy("breaker: {failures: 1}", rest="  - {prefix: /b, to: spare, requires: [bank]}"),
             script("behaviour: refuses").replace("load: [", "load: [{path: /b, rate: 100/s}, "),
             {"availability for GET /b": 0.2}),
        ])

    def test_a_queue_fills_in_an_outage_and_drains_at_its_rate(self):
        def queued(options):
            return policy(PLAIN, "fallback: [{queue: later}]", f"queues: {{later: {{to: bank, delays: [50ms], {options}}}}}")

        outage = script("behaviour: refuses", load="path: /, method: POST")
        self.check([
            (queued("rate: 20/s"), outage, {"availability": 1, "most messages in durable queues": 400,
                                            "time to drain them": 20, "messages quarantined": 0}),
            (queued(""), script("behaviour: refuses"), {"availability": 0.6}),
            (queued("max_messages: 100"), outage, {"availability": 0.7, "most messages in durable queues": 100}),
            (queued("").replace("to: bank, fallback: [{queue: later}]", "queue: later"),
             script(normally="error_rate: 100%, error_status: 400"), {"availability": 1, "messages quarantined": 1000}),
        ])
        self.assertIsNone(self.play(queued("").replace("50ms", "10s"), outage.replace("for: 4s, ", ""))["time to drain them"])


unittest.main()
