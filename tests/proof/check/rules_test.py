"""Each rule on a file that triggers it, and on a near miss that does not."""
import re
import unittest

from support import Case, policy
from testbed import PROJECT

KEYED = "idempotency_key: true"
ONCE = "retry: false"
QUICK = "timeout: {attempt: 1s, total: 4s}"
SLOW = "timeout: {attempt: 1m, total: 5m}"
THRICE = "retry: {attempts: 3}"
TEN_OF_30 = "timeout: {attempt: 10s, total: 30s}"
REQUIRED = "waive: {broken-path: Required}"
WINDOWED = f"breaker: {{failure_rate: 50%}}, {REQUIRED}"
FIXED = "bulkhead: {concurrent: 1024}"
OK = "fallback: [{respond: {status: 200}}]"
PUBLIC = "listen: '0.0.0.0:8080'"
SECRET = "headers: {set: {X-Api-Key: a}}"


def outward(allow, dep="", top=""):
    return policy(f"endpoints: null, destinations: {{allow: [{allow}]}}, {dep}", top=top)


def queued(queue="", dep=KEYED, route="", top=""):
    return policy(dep, f"to: null, fallback: null, queue: out, {route}", f"queues: {{out: {{to: bank, {queue}}}}}, {top}")


def two_tiers(outer, inner, **shop):
    return {"shop": policy(outer, to="pay", **shop), "pay": policy(inner)}


def crowd(capacity, bulkhead="{concurrent: 20}"):
    return {"shop": policy(f"{ONCE}, bulkhead: {bulkhead}", top="service: {replicas: 3}", to="pay"),
            "till": policy(f"{ONCE}, bulkhead: {{concurrent: 40}}, facts: {{service: pay}}", to="cards"),
            "pay": policy(QUICK, top=f"service: {{replicas: 2, capacity: {capacity}}}")}


def shared_ceiling(capacity):
    dep = f"bulkhead: {{concurrent: 20, within: all}}, facts: {{service: bank, capacity: {capacity}}}"
    return policy(dep, top="bulkheads: {all: {concurrent: 30}}", more={"cards": (dep, "")})


def promised(share, route="", **rest):
    return policy("facts: {availability: 99.9%}", f"facts: {{availability: {share}}}, {route}", **rest)


def diamond(share):
    return {"shop": policy(ONCE, f"requires: [till], facts: {{availability: {share}}}", to="pay",
                           more={"till": (ONCE, OK)}),
            "pay": policy(f"{QUICK}, facts: {{availability: 99%}}"), "till": policy(f"{QUICK}, facts: {{availability: 99%}}")}


CRM = {"crm": ("facts: {availability: 99%}", "")}
WAIVE_TIMEOUT = "waive: {inner-timeout: Tested apart}"

# The rule, its path, words of its consequence or mend, the trigger, and the near miss.
CASES = [
    ("unsafe-retry", "routes[0].idempotent", "act on it 3 times",
     policy(route="methods: [POST], idempotent: true"), policy(route="methods: [PUT], idempotent: true")),
    ("unsafe-retry", "routes[0].idempotent", "act on it 2 times",
     policy(f"{ONCE}, hedge: {{after: 50ms}}", "idempotent: true"), policy(ONCE, "idempotent: true")),
    ("unsafe-retry", "dependencies.bank.unprocessed", "Take 504 out",
     policy("unprocessed: [429, 504]"), policy("unprocessed: [429, 503]")),
    ("unjittered-retry", "dependencies.bank.retry.jitter", "2 waves, the first after exactly 50 ms",
     policy("retry: {jitter: none}"), policy("retry: {jitter: none, attempts: 1}")),
    ("unjittered-retry", "dependencies.bank.retry.backoff", "exactly 1 s",
     policy("retry: {backoff: [1s, 2s]}"), policy("retry: {backoff: 1s}")),
    ("unjittered-retry", "dependencies.bank.retry.backoff", "at once",
     policy("retry: {backoff: 0s}"), queued(dep=f"{KEYED}, retry: {{backoff: 0s}}")),
    ("unbudgeted-retry", "dependencies.bank.retry.budget", "3 times its load (300/s instead of 100/s)",
     policy("retry: {budget: false}, facts: {traffic: 100/s}"), policy("retry: {budget: false, attempts: 1}")),
    ("unbudgeted-retry", "dependencies.bank.retry.budget", "3 times its load",
     policy("retry: {budget: 200%}"), policy("retry: {budget: 199%}")),
    ("unbudgeted-retry", "dependencies.bank.retry.budget_floor", "30/s instead of 10/s",
     policy("retry: {budget_floor: 200}, facts: {traffic: 10/s}"), policy("retry: {budget_floor: 200}, facts: {traffic: 12/s}")),
    ("long-retry-wait", "dependencies.bank.retry.max_backoff", "for 40 s between two attempts.",
     policy(f"{SLOW}, retry: {{backoff: 20s, max_backoff: 1m}}"), policy(f"{SLOW}, retry: {{backoff: 20s}}")),
    ("long-retry-wait", "dependencies.bank.retry.max_backoff", "60 s between two attempts, if `Retry-After`",
     policy(f"{SLOW}, retry: {{max_backoff: 1m}}"), policy(f"{TEN_OF_30}, retry: {{max_backoff: 1m}}")),
    ("long-retry-wait", "routes[0].retry.max_backoff", "for 40 s between",
     *(policy(route=f"timeout: {total}, retry: {{backoff: 20s, max_backoff: 1m}}") for total in ["5m", "30s, methods: [POST], waive: {retry-cannot-fit: Known}"])),
    ("unjittered-retry", "routes[0].retry.jitter", "2 waves",
     policy(route="retry: {jitter: none}"), policy("retry: {jitter: none}", "retry: auto")),
    ("unsafe-retry", "routes[0].idempotent", "act on it 5 times",
     policy(ONCE, "idempotent: true, retry: {attempts: 5}"), policy(route="idempotent: true, retry: false")),
    ("retry-cannot-fit", "routes[0].retry.attempts", "Only 4 of 5",
     policy(QUICK, "retry: {attempts: 5}"), policy(QUICK, "retry: {attempts: 5}, timeout: 1m")),
    ("retry-cannot-fit", "dependencies.bank.retry.attempts", "Only 3 of 4 attempts can start within 30 s",
     policy(f"{TEN_OF_30}, retry: {{attempts: 4}}"), policy(f"{TEN_OF_30}, retry: {{attempts: 4}}", "methods: [POST]")),
    ("retry-cannot-fit", "dependencies.bank.timeout", "Only 1 of 3",
     *(policy(f"retry: {{jitter: equal}}, timeout: {{attempt: 10s, total: {total}}}") for total in ["10.01s", "21s"])),
    ("retry-cannot-fit", "dependencies.bank.retry.attempts", "Only 3 of 4 attempts can start within 30 s: backoffs take about 42 s",
     policy(TEN_OF_30 + ", retry: {attempts: 4, backoff: 8s, max_backoff: 32s, jitter: equal}", "methods: [POST]"),
     policy(TEN_OF_30 + ", retry: {attempts: 4, backoff: 8s}", "methods: [POST]")),
    ("retry-cannot-fit", "routes[0].timeout", "Only 2 of 3", *(policy(f"{QUICK}, {THRICE}", f"timeout: {total}") for total in ["2s", "3s"])),
    ("retry-cannot-fit", "dependencies.bank.timeout", "an attempt that hangs 1 s",
     *(policy(f"endpoints: 'tcp://127.0.0.1:5432', retry: {{jitter: equal}}, timeout: {{connect: 1s, total: {total}}}", "prefix: null") for total in ["2s", "3s"])),
    ("no-breaker", "dependencies.bank.breaker", "waits 3.3 s before it fails, which ties up 165 calls",
     policy("breaker: false, timeout: {attempt: 1s}, retry: {backoff: 200ms}", "facts: {traffic: 100/s}", "service: {replicas: 2}"), policy("breaker: true")),
    ("breaker-cannot-trip", "dependencies.bank.breaker.min_calls", "holds 16.7 of the 20 calls",
     *(policy(WINDOWED + ", facts: {traffic: 10/s}", top=f"service: {{replicas: {count}}}") for count in [6, 5])),
    ("breaker-cannot-trip", "dependencies.bank.breaker.min_calls", "At 30/min",
     policy(WINDOWED, "facts: {traffic: 30/1m}"), policy("breaker: {window: 20}, " + REQUIRED, "facts: {traffic: 30/1m}")),
    ("breaker-cannot-trip", "dependencies.bank.breaker.min_calls", "At a `rate` of 1/s",
     policy(f"rate: 1/s, {WINDOWED}"), policy("rate: 1/s, breaker: {failures: 5}, " + REQUIRED)),
    ("breaker-cannot-trip", "dependencies.bank.breaker.min_calls", "a hang never opens",
     *(policy(f"{WINDOWED}, {TEN_OF_30}, bulkhead: {{concurrent: {slots}}}") for slots in [9, 10])),
    ("broken-path", "dependencies.bank.breaker", "After 5 failures in a row, even if all are on one path",
     policy("breaker: {failures: 5}"), policy("breaker: auto")),
    ("broken-path", "dependencies.bank.breaker", "every call to `bank` is refused for 60 s",
     policy("breaker: {open_for: 1m}"), policy("breaker: {open_for: 1m}", top=REQUIRED)),
    ("broken-path", "dependencies.bank.eject.at_most", "all are left out",
     policy("eject: {at_most: 100%}"), policy("eject: {at_most: 99%}")),
    ("shared-slots", "dependencies.bank.bulkhead.concurrent", "hold all 30 slots of `all`, and calls to `cards`",
     *(policy(f"bulkhead: {{concurrent: {slots}, within: all}}", top="bulkheads: {all: {concurrent: 30}}",
              more={"cards": ("bulkhead: {concurrent: 10, within: all}", "")}) for slots in [30, 29])),
    ("no-fallback", "routes[0].fallback", "fails (600 a minute), after 60 s if it hangs",
     policy(route="fallback: null, methods: [POST], facts: {traffic: 10/s}"), policy(route="fallback: false")),
    ("no-fallback", "routes[0].fallback", "after 2 min if it hangs", policy(QUICK, "fallback: null, timeout: 2m"), policy()),
    ("no-fallback", "routes[0].fallback", "after 1 s if it hangs", policy(QUICK, "fallback: null"), policy()),
    ("no-fallback", "routes[0].fallback", "after 2 s if it hangs",
     policy(f"{QUICK}, endpoints: ['http://127.0.0.1:1', 'http://127.0.0.1:2']", "fallback: null"), policy()),
    ("dead-fallback", "routes[0].fallback[0]", "only GET",
     policy(route="methods: [POST], fallback: [{stale: 1h}]"), policy(route="methods: [POST, GET], fallback: [{stale: 1h}]")),
    ("dead-fallback", "routes[0].fallback[1]", "takes them all",
     policy(route="fallback: [{respond: {}}, {stale: 1h}]"),
     policy(route="fallback: [{respond: {}, when: {reason: timeout}}, {stale: 1h}]")),
    ("fallback-cycle", "routes[0].fallback", "`bank` -> `b` -> `c` -> `bank`",
     policy(route="fallback: [{to: b}]", more={"b": ("", "fallback: [{to: c}]"), "c": ("", "fallback: [{to: bank}]")}),
     policy(route="fallback: [{to: b}, {to: c}]", more={"b": ("", "fallback: [{to: c}]"), "c": ("", "")})),
    ("unsafe-queue", "queues.out.to", "repeat up to 201 messages", queued(dep=""), queued()),
    ("queue-cannot-drain", "queues.out.retention", "Set `max_messages: 7200`",
     queued("rate: 5/1m, retention: 1d"), queued("rate: 5/1m, retention: 1d, max_messages: 7200")),
    ("queue-cannot-drain", "queues.out.rate", "arrive at 50/s and leave at 40/s at best, so the backlog grows by 36000",
     queued("concurrency: 4", f"{KEYED}, facts: {{latency: 100ms}}", "facts: {traffic: 50/s}"),
     queued("concurrency: 4", f"{KEYED}, facts: {{latency: 100ms}}", "facts: {traffic: 50/s}", "service: {replicas: 2}")),
    ("no-limit", "routes[0].limits", "all 1024 slots of `bank`", policy(FIXED, "limits: null"), policy(FIXED)),
    ("no-limit", "routes[0].limits", "`all` only observes",
     policy(FIXED, top="limits: {all: {rate: 1/s, observe: true}}"), policy(FIXED, top="limits: {all: {rate: 1/s, observe: false}}")),
    ("no-limit", "routes[0].limits", "all 30 slots of `bank`",
     policy("bulkhead: {within: all}", "limits: null", "bulkheads: {all: {concurrent: 30}}"), policy(route="limits: null")),
    ("unused-waiver", "dependencies.bank.waive.broken-path", "Remove it",
     policy("waive: {broken-path: Required}"), policy("breaker: {failures: 3}, waive: {broken-path: Required}")),
    ("open-proxy", "routes[0].auth", "any public host", outward("'*'", top=PUBLIC), outward("'*'")),
    ("open-proxy", "routes[0].auth", "the listed addresses", outward("10.0.0.0/8", top=PUBLIC), outward("a.example", top=PUBLIC)),
    ("secret-to-any-host", "dependencies.bank.headers.set", "`X-Api-Key`", outward("'*'", SECRET), outward("a.example", SECRET)),
    ("no-alerts", "alerts", "1 dependency", policy(top="alerts: null"), policy()),
    ("unused-waiver", "dependencies.bank.waive.no-breaker", "Remove it",
     policy("waive: {no-breaker: It is local}"), policy("breaker: false, waive: {no-breaker: It is local}")),
    ("unused-waiver", "waive.call-cylce", "Write `call-cycle`",
     policy(top="waive: {call-cylce: Known}"), policy(top="waive: {call-cycle: Known}")),

    ("retries-multiply", "dependencies.pay.retry", "`shop` -> `pay` -> `bank`, one request can become 3 x 3 = 9 attempts, and a lasting outage 1.44",
     two_tiers(THRICE, QUICK), two_tiers("", QUICK)),
    ("retries-multiply", "routes[0].retry", "4 x 3 = 12",
     two_tiers(ONCE, QUICK, route="retry: {attempts: 4}"), two_tiers(THRICE, QUICK, route="retry: false")),
    ("retries-multiply", "dependencies.pay.retry", "3 x 1 x 3 = 9",
     {**two_tiers(THRICE, f"{ONCE}, timeout: {{total: 5s}}"), "bank": policy(QUICK, to="ledger")},
     {**two_tiers(THRICE, f"{ONCE}, timeout: {{total: 5s}}", route="methods: [POST]"), "bank": policy(QUICK, to="ledger")}),
    ("retries-multiply", "dependencies.app.retry", "`shop` -> `app` -> `bank`",
     policy(THRICE + ", facts: {service: shop}", to="app", more={"bank": (QUICK, "")}), policy(THRICE, to="shop", more={"bank": (QUICK, "")})),
    ("inner-timeout", "dependencies.bank.timeout.total", "may take 60 s, but `shop` gives `pay` only 10 s",
     two_tiers(TEN_OF_30, ""), two_tiers(TEN_OF_30, "timeout: {attempt: 3s, total: 10s}")),
    ("inner-timeout", "routes[0].timeout", "may take 2 min, but `shop` gives `pay` only 60 s",
     *({"shop": policy(route=route, to="pay"), "pay": policy(route="timeout: 2m")} for route in ["", "timeout: 3m"])),
    ("inner-timeout", "dependencies.bank.timeout.total", "the last 2 s",
     two_tiers(ONCE, QUICK, route="timeout: 2s"), two_tiers(ONCE, QUICK, route="timeout: 5s")),
    ("over-capacity", "dependencies.pay.bulkhead.concurrent",
     "98 calls at once, but its callers' bulkheads let in 100: 3 x 20 from `shop` and 1 x 40 from `till`",
     {**crowd(49), "other": policy(to="crm")}, {**crowd(50), "other": policy(to="crm")}),
    ("over-capacity", "dependencies.pay.bulkhead.concurrent", "no bulkhead in `shop`",
     {**crowd(50, "false"), "other": policy(to="crm")}, {**crowd(50, "{concurrent: adaptive}"), "other": policy(to="crm")}),
    ("over-capacity", "dependencies.bank.bulkhead.concurrent", "let in 30", shared_ceiling(29), shared_ceiling(30)),
    ("shared-dependency", "dependencies.bank", "All 2 services call `bank`",
     {"shop": policy(), "till": policy()}, {"shop": policy(), "till": policy(route=OK)}),
    ("shared-dependency", "dependencies.bank", "fails 2 of them",
     {"shop": policy(), "till": policy(), "web": policy(route=OK)}, {"shop": policy(), "till": policy(), "web": policy(to="crm")}),
    ("call-cycle", "dependencies.shop", "`bank` -> `shop` -> `bank`",
     {"shop": policy(f"{ONCE}, {WAIVE_TIMEOUT}"), "bank": policy(ONCE, to="shop")},
     {"shop": queued(), "bank": policy(ONCE, to="shop")}),
    ("sla-inversion", "routes[0].facts.availability", "43.2 min of failure in 30 days, where the promise allows 4.32 min",
     promised("99.99%"), promised("99.9%")),
    ("sla-inversion", "routes[0].facts.availability", "`bank` at 99.9% and `crm` at 99%, and so reaches 98.901%",
     promised("99%", "requires: [crm]", more=CRM), promised("99%", f"requires: [crm], {OK}", more=CRM)),
    ("sla-inversion", "routes[0].facts.availability", "reaches 99.999%",
     promised("99.9999%", "fallback: [{to: crm}]", more=CRM), promised("99.999%", "fallback: [{to: crm}]", more=CRM)),
    ("sla-inversion", "routes[0].facts.availability", "reaches 99.9%",
     promised("99.99%", "fallback: [{respond: {status: 503}}]"), promised("99.99%", "fallback: [{stale: 1h}]")),
    ("sla-inversion", "routes[0].facts.availability", "needs `bank` at 99%, and so reaches 99% at best",
     {**diamond("99.5%"), "web": policy(to="crm")}, {**diamond("99%"), "web": policy(to="crm")}),
    ("sla-inversion", "service.availability", "needs `pay` at 99.5%",
     {"shop": policy(ONCE, top="service: {availability: 99.9%}", to="pay"), "pay": policy(QUICK, top="service: {availability: 99.5%}")},
     {"shop": policy(ONCE, OK, "service: {availability: 99.9%}", to="pay"), "pay": policy(QUICK, top="service: {availability: 99.5%}")}),
]

CACHED = "cache: true, fallback: [{stale: 1h}]"
PER_IP = "limits: {all: {key: ip, rate: 1/s}}"
QUEUE = "queues: {out: {to: bank}}"
STORE = "store: 'redis://127.0.0.1:6379'"

# For each area, a policy at each level from 1 to 5, and then one that cannot tell.
LADDERS = {
    "failure_units": [{"shop": policy(), "bank": policy(to="shop")}, policy("facts: {service: shop}"),
                      policy("bulkhead: false"), policy(), policy(route=OK), "workers: 1"],
    "data_handling": [queued(top="store: {url: 'redis://127.0.0.1:6379', accept_loss: true}"), queued(), queued(top=STORE),
                      policy(route="fallback: [{stale: 1h}]", top=f"{QUEUE}, {STORE}"),
                      policy(route=CACHED, top=f"{QUEUE}, {STORE}"), policy()],
    "control_circuit": [policy(top="alerts: null, admin: false"), policy("breaker: false, waive: {no-breaker: Local}"),
                        policy(top="alerts: null"), policy(FIXED), policy(), "workers: 1"],
    "rate_limitation": [policy("bulkhead: false", "limits: null"),
                        policy(FIXED, top="limits: {all: {key: ip, rate: 1/s, observe: true}}"), policy(FIXED),
                        policy(FIXED, top=PER_IP, more={"out": (FIXED, "limits: null, waive: {no-limit: Only we call it}")}),
                        policy(route="limits: null"), "dependencies: {bank: {}}"],
    "dependencies": [policy("breaker: false, bulkhead: false"), policy(WINDOWED + ", facts: {traffic: 1/s}"), policy(),
                     policy(route="fallback: [{respond: {status: 503}}]"), policy(route=OK), "workers: 1"],
}


class Rules(Case):
    def test_a_trigger_gives_its_one_finding_and_a_near_miss_none(self):
        for rule, path, words, trigger, near_miss in CASES:
            with self.subTest(rule=rule, words=words):
                found = self.check(trigger)["findings"]
                self.assertEqual([(each["rule"], each["path"]) for each in found], [(rule, path)])
                self.assertIn(words, found[0]["message"] + found[0]["mend"])
                self.assertEqual(self.rules(near_miss), [])

    def test_guards_that_are_left_alone_give_no_findings(self):
        plain = "limits: null"
        for files in [policy("facts: {traffic: 1/1h, capacity: 2}", plain), policy("rate: 1/s", plain),
                      policy("timeout: {total: 200ms}", plain), policy(QUICK, "timeout: 1s"), policy(THRICE),
                      policy("retry: auto, breaker: auto, bulkhead: auto", "timeout: 10m"),
                      policy("endpoints: 'tcp://127.0.0.1:5432'", f"{plain}, prefix: null"),
                      {"shop": policy(route=plain, to="pay"), "pay": policy(route=plain), "bank": policy(to="db")}]:
            with self.subTest(files=files):
                self.assertEqual(self.rules(files), [])

    def test_the_manual_lists_these_rules_with_their_grades(self):
        page = (PROJECT / "docs/check.md").read_text()
        listed = set(re.findall(r"^\| `([a-z-]+)` \|.*\| (\w+) \| (\w+) \|$", page, re.MULTILINE))
        found = [self.check(trigger)["findings"][0] for trigger in {case[0]: case[3] for case in CASES}.values()]
        self.assertEqual(listed, {(each["rule"], each["impact"], each["likelihood"]) for each in found})

    def test_each_maturity_level_can_be_reached(self):
        for area, rungs in LADDERS.items():
            for level, files in zip([1, 2, 3, 4, 5, None], rungs, strict=True):
                with self.subTest(area=area, level=level):
                    rated = self.check(files)["files"][0]["maturity"][area]
                    self.assertEqual(rated["level"], level, rated)
                    self.assertTrue(rated["evidence"] and rated["cannot_tell"])
                    self.assertEqual(rated["next_step"] == "", level == 5)

    def test_the_order_of_files_and_a_file_named_twice_change_nothing(self):
        names = self.save({**crowd(10), "bank": policy(to="shop")})
        forward = self.seawall("check", *names).stdout
        self.assertIn("call-cycle", forward)
        backward = self.seawall("check", *reversed(names), "./shop.yaml").stdout
        self.assertEqual(sorted(forward.splitlines()), sorted(backward.splitlines()))

    def test_a_callee_that_two_files_claim_to_be_is_not_guessed(self):
        report = self.check({"shop": policy(to="pay"), "pay": policy(), "staging": policy(top="service: {name: pay}")})
        self.assertEqual(report["findings"], [])
        self.assertIn("several files are the service `pay`", report["notes"][0])


if __name__ == "__main__":
    unittest.main()
