"""`stale`, `cache` and `collapse` share their rules for what is private, what a write outdates, and which GETs match."""
import subprocess
import threading
import unittest
import uuid
from concurrent.futures import ThreadPoolExecutor

from application import Untuned, Visit
from black_box import fetch
from testbed import PATIENCE, eventually

STALE = "prefix: /, fallback: [{stale: 1h}]"


class Documents(Untuned):
    def begin(self, *routes, keys="", top="", **fields):
        self.value, self.fields, self.down = "old", fields, False
        self.writing, self.may_write = threading.Event(), threading.Event()
        self.may_write.set()
        self.app = self.application(doc=self.serve_document)
        self.guard(self.app, keys="retry: false, breaker: false, " + keys, routes=routes, top=top)

    def serve_document(self, visit: Visit) -> None:
        if self.down:
            return visit.answer(503)
        if visit.command != "GET":
            self.writing.set()
            self.may_write.wait(PATIENCE)
            self.value = visit.body.decode()
        visit.say(self.value, **self.fields)

    def read(self, path="/doc", **headers):
        status, body = fetch(self.port, path, headers={name.replace("_", "-"): value for name, value in headers.items()})
        return body.decode() if status == 200 else status

    def read_in_outage(self, *path, **headers):
        self.down = True
        answer = self.read(*path, **headers)
        self.down = False
        return answer

    def rewrite(self, old, new):
        self.policy.write_text(self.policy.read_text().replace(old, new))
        self.sidecar.reload()

    def test_a_write_that_spans_a_reload_outdates_the_new_cache(self):
        self.begin("prefix: /, cache: {max_bytes: 1MiB}", Cache_Control="max-age=600")
        self.may_write.clear()
        with ThreadPoolExecutor(1) as pool:
            put = pool.submit(fetch, self.port, "/doc", "PUT", body="new")
            self.writing.wait(PATIENCE)
            self.rewrite("1MiB", "2MiB")
            self.assertEqual([self.read(), self.read(), len(self.app.seen)], ["old", "old", 2])
            self.may_write.set()
        self.assertEqual([put.result()[0], self.read()], [200, "new"])

    def test_a_deleted_document_is_not_served_stale_in_any_spelling_or_view(self):
        self.begin(STALE, "prefix: /admin, strip_prefix: true")
        for write in "/doc/1", "/admin/doc/1/":
            views = ["/doc/1", "/doc/%31", "/doc/1?fields=a", "/doc/2"]
            before = [self.read(each) for each in views]
            self.assertEqual(fetch(self.port, write, "DELETE", body="gone")[0], 200)
            self.assertEqual([self.read_in_outage(each) for each in views], [503, 503, 503, before[3]])

    def test_a_write_that_fails_or_only_searches_outdates_nothing(self):
        self.begin(STALE)
        self.read("/doc/all?q=1")
        fetch(self.port, "/doc/all", "POST", body="search")
        self.down = True
        self.assertEqual(fetch(self.port, "/doc/all?q=1", "DELETE")[0], 503)
        self.assertEqual(self.read("/doc/all?q=1"), "old")

    def test_a_write_that_a_queue_delivers_outdates_too(self):
        self.begin("prefix: /, cache: true", top="queues: {later: {to: app}}", Cache_Control="max-age=600")
        self.rewrite("routes: [", "routes: [{prefix: /later, strip_prefix: true, queue: later}, ")
        self.assertEqual(self.read(), "old")
        self.assertEqual(fetch(self.port, "/later/doc", "PUT", body="new")[0], 202)
        eventually(lambda: self.read() == "new")

    def test_what_must_be_revalidated_is_served_only_while_it_is_fresh_or_by_force(self):
        self.begin(STALE, "prefix: /doc/forced, fallback: [{stale: 1h, force: true}]")
        for control, wanted in {"max-age=0, must-revalidate": 503, "must-revalidate": 503, "no-cache": 503, "proxy-revalidate": 503,
                                "max-age=600, must-revalidate": "old", "max-age=0": "old"}.items():
            self.fields = {"Cache_Control": control}
            self.assertEqual([self.read(), self.read_in_outage()], ["old", wanted], control)
            self.assertEqual([self.read("/doc/forced"), self.read_in_outage("/doc/forced")], ["old", "old"], control)

    def test_a_personal_answer_is_kept_only_under_a_credential(self):
        self.begin(STALE + ", ignore_headers: [X-Csrf-Token]")
        cookie, private = {"Set_Cookie": "session=1"}, {"Cache_Control": "private"}
        for self.fields, headers, wanted in [(cookie, {}, 503), (cookie, {"Cookie": "theme=dark"}, 503), (private, {}, 503),
                                             (cookie, {"X_Csrf_Token": "1"}, 503),
                                             (cookie, {"Authorization": "Bearer ann"}, "old"), (private, {"Cookie": "session=1"}, "old")]:
            self.assertEqual([self.read(**headers), self.read_in_outage(**headers), self.read_in_outage()], ["old", wanted, 503])

    def test_a_reload_that_changes_whom_or_as_whom_it_asks_forgets_stale_answers(self):
        self.begin(STALE, keys="headers: {set: {X-Key: first}}, timeout: {connect: 3s}")
        for old, new, wanted in ("3s", "4s", "old"), ("first", "second", 503), ("X-Key", "X-Token", 503), ("//127.0.0.1", "//localhost", 503):
            self.read()
            self.rewrite(old, new)
            self.assertEqual(self.read_in_outage(), wanted, new)

    def test_the_headers_of_cdns_and_tracers_do_not_matter(self):
        def traced():
            names = ["Cf-Ray", "Cf-Connecting-IP", "sentry-trace", "X-Cloud-Trace-Context", "X-Amz-Cf-Id", "X-Azure-Ref", "X-Varnish",
                     "x-datadog-trace-id", "X-Request-Start", "uber-trace-id", "X-Own-Id"]
            return {name: uuid.uuid4().hex for name in names} | {"baggage": f"sentry-trace_id={uuid.uuid4().hex}, tenant=7"}

        self.begin(STALE + ", ignore_headers: [x-own-id]", "prefix: /doc/cached, cache: true, ignore_headers: [X-Own-Id]",
                   Cache_Control="max-age=600")
        for path in "/doc", "/doc/cached":
            self.assertEqual([self.read(path, **traced()), self.read_in_outage(path, **traced())], ["old", "old"])
            self.assertEqual(self.read_in_outage(path, **traced() | {"baggage": "tenant=8"}), 503)

    def test_a_header_that_defeats_them_is_named(self):
        self.begin(STALE)
        for turn in range(40):
            self.read(X_Span=str(turn), X_User=str(turn % 5), Authorization=f"Bearer {turn}")
        concerns = eventually(lambda: "ignore_headers" in (text := self.concerns()) and text)
        self.assertIn("ignore_headers: [X-Span]", concerns)
        self.assertNotIn("X-User", concerns)

    def test_a_large_stale_answer_reaches_an_http2_caller_who_has_waited_long(self):
        self.begin(STALE, keys="timeout: {total: 1s, idle: 500ms}")
        self.value = "x" * 200_000
        curl = ["curl", "-sf", "--http2-prior-knowledge", "--noproxy", "*", f"http://127.0.0.1:{self.port}/doc"]
        self.assertEqual(subprocess.check_output(curl, text=True), self.value)
        self.app.pages["doc"] = lambda visit: visit.rfile.read()
        self.assertEqual(subprocess.check_output(curl, text=True), self.value)

    def test_a_credential_cannot_be_ignored(self):
        self.assert_refused_file("""dependencies: {app: {endpoints: 'http://127.0.0.1:1'}}
            routes: [{prefix: /, to: app, cache: true, ignore_headers: [cookie]}]""", "identifies the caller")


if __name__ == "__main__":
    unittest.main()
