"""What browsers get: pages, CORS, a route's headers and quota, and the routes that a website needs."""
import contextlib
import http.client
import json
import re
import subprocess
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from application import Untuned
from black_box import dial, read_to_end
from testbed import PATIENCE, PROJECT, SEAWALL, Server, eventually, reserve_port

BROWSER = {"Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"}
APP = "https://app.example.com"
IDENTITY = "identity: {jwt: {secret: a secret that is long enough for HS256}}"
DEAD = f"secret-db: {{endpoints: ['http://127.0.0.1:{reserve_port()}'], retry: false, breaker: false}}"
ALLOW = "Access-Control-Allow-Origin"


class Website(Untuned):
    def open(self, policy: str) -> None:
        """A line that ends in a comma goes on in the next."""
        self.port = self.start(re.sub(r",\n\s+", ", ", policy))

    def ask(self, path: str = "/", headers: Any = (), method: str = "GET") -> Any:
        """`headers` is a dict, or pairs."""
        lines = list(headers.items() if isinstance(headers, dict) else headers)
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)) as connection:
            connection.putrequest(method, path, skip_host=any(name == "Host" for name, _ in lines))
            for line in lines:
                connection.putheader(*line)
            connection.endheaders()
            response = connection.getresponse()
            response.text = response.read().decode()
            return response

    def preflight(self, path: str, method: str, headers: str = "", origin: str = APP) -> Any:
        asked = {"Origin": origin, "Access-Control-Request-Method": method}
        return self.ask(path, asked | ({"Access-Control-Request-Headers": headers} if headers else {}), "OPTIONS")


class Pages(Website):
    def test_only_a_navigation_gets_a_page(self) -> None:
        self.open(f"""dependencies: {{{DEAD}}}
                      routes: [{{prefix: /a, to: secret-db}}, {{prefix: /json, to: secret-db, error_page: false}}]""")
        page = self.ask("/a", BROWSER | {"X-Request-Id": "<img>'x'"})
        self.assertEqual((page.status, page.headers["Content-Type"], page.headers["Cache-Control"], page.headers["Vary"]),
                         (502, "text/html; charset=utf-8", "no-store", "Accept"))
        self.assertNotRegex(page.text, "secret-db|127.0.0.1|<img|{{|(?i:seawall)")
        for headers in [{}, {"Accept": "*/*"}, {"Accept": "application/json, text/html"}, {"Accept": "text/html;q=0"},
                        {"Accept": "text/html;q=0.5, */*"}, BROWSER | {"Sec-Fetch-Mode": "cors"},
                        BROWSER | {"X-Requested-With": "XMLHttpRequest"},
                        {"Accept": "text/html, image/gif, image/jpeg, *; q=.2, */*; q=.2"}]:
            self.assertEqual(json.loads(self.ask("/a", headers).text)["reason"], "connect_failed", headers)
        self.assertEqual(json.loads(self.ask("/json", BROWSER).text)["status"], 502)
        with dial(self.port) as raw:
            raw.sendall(b"HEAD /a HTTP/1.1\r\nHost: a\r\nAccept: text/html\r\n\r\nnonsense\r\n\r\n")
            head, rest = read_to_end(raw).split(b"\r\n\r\n", 1)
        self.assertIn(b"text/html", head)
        self.assertRegex(rest, rb"(?s)^HTTP/1.1 400 .*problem\+json")

    def test_it_tries_again_only_where_that_is_safe(self) -> None:
        breaks = self.serve(lambda peer: peer.recv(4096))
        self.open(f"""{IDENTITY}
            limits: {{minute: {{rate: 1/1m}}, day: {{rate: 1/24h}}}}
            dependencies: {{{DEAD}, breaks: {{endpoints: ['http://127.0.0.1:{breaks}']}}}}
            queues: {{later: {{to: secret-db}}}}
            routes: [{{prefix: /dead, to: secret-db}}, {{prefix: /breaks, to: breaks}}, {{prefix: /later, queue: later}},""" """
                {prefix: /once, to: breaks, idempotent: false}, {prefix: /mine, to: breaks, auth: required},
                {prefix: /minute, respond: {}, limits: [minute]}, {prefix: /day, respond: {}, limits: [day]}]""")
        waits = {int(self.ask("/dead", BROWSER).headers["Refresh"]) for _ in range(40)}
        self.assertTrue(len(waits) > 2 and min(waits) >= 2 and max(waits) <= 8, waits)
        self.ask("/minute"), self.ask("/day")
        limited = self.ask("/minute", BROWSER)
        self.assertGreaterEqual(int(limited.headers["Refresh"]), int(limited.headers["Retry-After"]))
        for path, method, status, words in [
                ("/dead", "POST", 502, "did not go through"), ("/breaks", "POST", 502, "may have gone through"),
                ("/once", "GET", 502, "may have gone through"), ("/minute", "POST", 429, "did not go through"),
                ("/later", "POST", 202, "no need to send it again"), ("/mine", "GET", 401, "sign in"),
                ("/nowhere", "GET", 404, "not found"), ("/day", "GET", 429, "about 24 hours")]:
            page = self.ask(path, BROWSER, method)
            self.assertEqual((page.status, page.headers["Refresh"]), (status, None), path)
            self.assertIn(words, page.text)

    def test_visitors_who_share_a_call_get_pages_of_their_own(self) -> None:
        release = threading.Event()
        breaks = self.serve(lambda peer: (peer.recv(4096), release.wait(PATIENCE)))
        self.open(f"""limits: {{all: {{rate: 100/1h}}}}
                      dependencies: {{app: {{endpoints: ['http://127.0.0.1:{breaks}'], retry: false}}}}
                      routes: [{{prefix: /, to: app, collapse: true, limits: [all]}}]""")
        with ThreadPoolExecutor(6) as pool:
            pages = pool.map(lambda number: self.ask("/", BROWSER | {"X-Request-Id": f"visitor-{number}"}), range(6))
            eventually(lambda: self.status()["limits"]["all"]["admitted"] == 6)
            release.set()
            pages = list(pages)
        for number, page in enumerate(pages):
            self.assertIn(f"visitor-{number}", page.text)
        self.assertTrue(any("collapsed" in page.headers.get("Cache-Status", "") for page in pages))

    def test_the_policy_replaces_it(self) -> None:
        policy = f"""error_page: busy.html
                     dependencies: {{{DEAD}}}
                     routes: [{{prefix: /, to: secret-db}}]"""
        file = self.folder / "busy.html"
        self.assert_refused_file(policy, "busy.html cannot be read: No such file")
        for text, cause in [("x" * 131073, "larger than 128 KiB"), ("{{staus}}", "unknown placeholder `{{staus}}`")]:
            file.write_text(text)
            self.assert_refused_file(policy, cause)
        file.write_text("{{{status}}} {{ kept }} {{request_id}}")
        self.sidecar = Server(self, [SEAWALL, "run", "--watch", self.policy])
        self.port = int(self.sidecar.logged(r"listening on \S+:(\d+)")[1])
        page = self.ask("/", BROWSER | {"X-Request-Id": "a<{{title}}"})
        self.assertEqual(page.text.partition("<script>")[0], "{502} {{ kept }} a&#60;{{title}}")
        self.assertIn("Refresh", page.headers)
        file.write_text("new")
        eventually(lambda: self.ask("/", BROWSER).text.startswith("new"))
        file.unlink()
        self.sidecar.reload("busy.html cannot be read")
        self.assertRegex(self.ask("/", BROWSER).text, "^new")


class Cors(Website):
    def test_preflights_come_before_auth_and_limits(self) -> None:
        app = self.application()
        self.open(f"""{IDENTITY}
            limits: {{once: {{rate: 1/1h}}}}
            dependencies: {{app: {{endpoints: ['{app.url}']}}}}""" """
            routes: [{name: put, prefix: /a, methods: [PUT], to: app, auth: required, limits: [once],
                      cors: {origins: ['https://*.example.com:443/', 'http://localhost:3000'], credentials: true}},
                     {prefix: /b, match_headers: {X-Beta: '1'}, to: app, cors: {origins: ['null'], headers: [X-Beta]}},
                     {prefix: /c, to: app, cors: {origins: ['*']}}, {prefix: /c, methods: [PUT], to: app}]""")
        for origin in [APP, "https://a.b.example.com", "http://localhost:3000"]:
            allowed = self.preflight("/a", "PUT", "authorization,x-mine", origin)
            self.assertEqual([allowed.status, *(allowed.headers[f"Access-Control-Allow-{name}"]
                                                for name in ["Origin", "Credentials", "Methods", "Headers"])],
                             [204, origin, "true", "PUT", "authorization,x-mine"])
        for origin in ["https://example.com", "https://badexample.com", "http://app.example.com", APP + ":8443", "null",
                       APP + ".bad.test", "https://bad.test/.example.com", "https://.example.com"]:
            refused = self.preflight("/a", "PUT", origin=origin)
            self.assertEqual((refused.status, refused.headers[ALLOW]), (403, None), origin)
        for status in [401, 429]:
            answer = self.ask("/a", {"Origin": APP}, "PUT")
            self.assertEqual((answer.status, answer.headers[ALLOW], answer.headers["Vary"]), (status, APP, "Accept, Origin"))
            self.assertIn("Retry-After", answer.headers["Access-Control-Expose-Headers"])
        self.assertEqual(self.preflight("/b", "GET", "a,x-beta", "null").headers["Access-Control-Allow-Headers"], "X-Beta")
        self.assertEqual(self.preflight("/b", "GET", "a", "null").status, 404)
        self.assertEqual(self.preflight("/a", "DELETE").status, 404)
        self.assertEqual((self.ask("/c").headers[ALLOW], self.ask("/c").headers["Vary"]), ("*", None))
        self.assertIsNone(self.preflight("/c", "PUT").headers[ALLOW])
        self.await_outcomes("put", preflight=3)
        self.assertEqual(self.status()["routes"]["put"]["recent"]["served"], 0)

    def test_stored_answers_get_each_callers_own_headers(self) -> None:
        own = {"Access_Control_Allow_Origin": "*", "Access_Control_Expose_Headers": "X-Total", "Vary": "Accept-Language",
               "Server": "old", "X_Frame_Options": "ALLOW"}
        app = self.application(cached=lambda visit: visit.say("page", Cache_Control="max-age=600", **own),
                               stale=lambda visit: visit.say("page", 500 if app.seen.count("/stale") > 1 else 200, **own))
        self.open(f"""limits: {{all: {{rate: 100/1000h}}}}
            dependencies: {{app: {{endpoints: ['{app.url}'], retry: false}}, {DEAD}}}""" """
            queues: {later: {to: secret-db}}
            routes: [{prefix: /, to: app, cache: true, collapse: true, ignore_headers: [Origin], fallback: [stale: 1h],
                      limits: [all], show_quota: true, cors: &cors {origins: ['https://*.example.com']},
                      response_headers: &edits {set: {X-Frame-Options: DENY, Cache-Control: max-age=9}, remove: [server]}},
                     {prefix: /later, queue: later, cors: *cors, response_headers: *edits},
                     {prefix: /dead, to: secret-db, cors: *cors, response_headers: *edits}]""")
        left = 100
        for path, mark in [("/cached", "Age"), ("/stale", "Seawall-Fallback")]:
            for origin, allowed in [(APP, [APP]), ("https://b.example.com", ["https://b.example.com"]), ("https://b.test", None)]:
                got = self.ask(path, {"Origin": origin}).headers
                left -= 1
                self.assertEqual([got.get_all(name) for name in [ALLOW, "Vary", "X-Frame-Options", "Server", "RateLimit"]],
                                 [allowed, ["Accept-Language, Origin"], ["DENY"], None, [f'"all";r={left}']])
                self.assertEqual((mark in got, got["Cache-Control"]), (origin != APP, "max-age=9"))
                self.assertEqual("X-Total" in got.get("Access-Control-Expose-Headers", ""), allowed is not None)
        queued = self.ask("/later", {"Origin": APP}, "POST")
        for own_answer in [queued, self.ask(queued.headers["Location"], {"Origin": APP}), self.ask("/dead", BROWSER | {"Origin": APP})]:
            self.assertEqual([own_answer.headers[name] for name in [ALLOW, "X-Frame-Options", "Cache-Control"]],
                             [APP, "DENY", "no-store"])


class Routes(Website):
    def test_precedence(self) -> None:
        (self.folder / "closed.html").write_text("<h1>Closed</h1>")
        self.open(IDENTITY + """
            routes: [{prefix: /, respond: {body: any}}, {prefix: /, host: '*.Example.com', respond: {body: wide}},
                {prefix: /, host: '*.eu.example.com', respond: {body: narrow}}, {prefix: /, host: a.eu.example.com, respond: {body: exact}},
                {prefix: /closed, respond: {status: 503, file: closed.html}}, {prefix: /, methods: [POST], respond: {body: post}},
                {prefix: /, match_headers: {X-A: '*'}, respond: {body: one}},
                {prefix: /, match_headers: {X-A: '1', X-B: '1'}, respond: {body: two}},
                {prefix: /, match_headers: {X-Role: admin}, auth: required, respond: {}}]""")
        for host, body in [("example.com", "any"), ("A.example.com.:80", "wide"), ("a.b.example.com", "wide"),
                           ("aexample.com", "any"), ("b.eu.example.com", "narrow"), ("a.eu.example.com", "exact")]:
            self.assertEqual(self.ask("/", {"Host": host}).text, body, host)
        self.assertEqual([self.ask("/", headers, "POST").text for headers in [{}, {"x-a": "1"}, {"X-A": "1", "X-B": "1"}]],
                         ["post", "one", "two"])
        self.assertEqual(self.ask("/").headers["Vary"], "X-A, X-B, X-Role")
        for lines in [[("X-Role", "Admin")], [("X-Role", "a, admin")], [("X-Role", "a"), ("X-Role", "admin")]]:
            self.assertEqual(self.ask("/", [("X-A", "1"), ("X-B", "1"), *lines]).status, 401, lines)
        closed = self.ask("/closed", {"Host": "a.eu.example.com"})
        self.assertEqual((closed.status, closed.headers["Content-Type"], closed.text), (503, "text/html; charset=utf-8", "<h1>Closed</h1>"))
        eventually(lambda: self.ask("/closed") and "gives its fixed answer, 503" in json.dumps(self.status()["concerns"]))
        self.sidecar.reload()
        self.assertEqual(self.ask("/closed").status, 503)

    def test_a_tunnel_opens_through_a_routes_headers(self) -> None:
        app = self.application(socket=lambda visit: visit.echo_after_upgrade())
        self.open(f"""dependencies: {{app: {{endpoints: ['{app.url}']}}}}
                      routes: [{{prefix: /, to: app, response_headers: {{set: {{X-A: b}}}}}}]""")
        with dial(self.port) as raw, raw.makefile("rb") as reader:
            raw.sendall(b"GET /socket HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
            self.assertIn(b"X-A: b\r\n", list(iter(reader.readline, b"\r\n")))
            raw.sendall(b"!")
            self.assertEqual(reader.read(1), b"!")

    def test_mistakes_are_found_at_load(self) -> None:
        guarded = "{prefix: /, to: app, auth: required}, {prefix: /a, to: app, match_headers: {X-A: '1'}"
        for routes, cause in [
                (guarded + "}", "get round the `auth` of routes[0]"),
                ("{prefix: /a, to: app, auth: required}, {prefix: /A, to: app, match_headers: {X-A: '1'}}", "get round"),
                (guarded + ", auth: none}", None), (guarded + "}, {prefix: /a, to: app}", None),
                ("{prefix: /, to: app, match_headers: {A: x, B: y}}, {prefix: /, to: app, match_headers: {b: Y, a: x}}", "already matches"),
                ("{prefix: /, to: app, host: 'a.*.com'}", "`*.` and a domain"),
                ("{prefix: /, to: app, respond: {}}", "cannot go with `respond`"), ("{respond: {}}", "`prefix` is required"),
                ("{prefix: /, respond: {status: 301}}", "needs a `Location`"),
                ("{prefix: /, respond: {status: 308, headers: {location: /new}}}", None),
                ("{prefix: /, to: app, cors: {origins: ['*'], credentials: true}}", "any site could"),
                ("{prefix: /, to: app, cors: {origins: ['https://a.com/b']}}", "with no path"),
                ("{prefix: /, to: app, cors: {origins: ['https://*.com']}}", "top-level domain"),
                ("{prefix: /, to: app, response_headers: {set: {Content-Length: '1'}}}", "Seawall manages"),
                ("{prefix: /, to: app, response_headers: {remove: [Content-Encoding]}}", "how to read the body"),
                ("{prefix: /, to: app, show_quota: true}", "no quota to show")]:
            self.write(f"{IDENTITY}\ndependencies: {{app: {{endpoints: ['http://127.0.0.1:1']}}}}\nroutes: [{routes}]")
            said = self.tool("check", self.policy)
            self.assertIn(cause or ": valid", said.stdout + said.stderr, routes)

    def test_the_quota_is_that_of_the_fleet(self) -> None:
        port = reserve_port()
        Server(self, ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""], cwd=self.folder).logged("Ready to accept")
        policy = f"""store: {{url: 'redis://127.0.0.1:{port}', timeout: 30s}}""" """
            limits: {wide: {rate: 9/1h}, tight: {rate: 2/1h, challenge: 'https://a.test/'}}
            routes: [{prefix: /, respond: {}, limits: [wide, tight], show_quota: true}]"""
        self.open(policy)
        first = self.ask().headers
        self.assertEqual([first[name] for name in ["RateLimit", "RateLimit-Policy", "Retry-After", "Link"]],
                         ['"tight";r=1', '"tight";q=2;w=3600', None, None])
        self.open(policy)
        self.assertEqual(self.ask().headers["RateLimit"], '"tight";r=0')
        self.assertRegex(" ".join(self.ask().headers.get_all("RateLimit")), r'^"tight";r=0;t=\d+$')

    def tool(self, *words: Any) -> Any:
        return subprocess.run([SEAWALL, *words], capture_output=True, text=True, timeout=4 * PATIENCE, cwd=self.folder)

    def test_the_tools_cope(self) -> None:
        self.assertIn("no findings", self.tool("check", PROJECT / "examples/website.yaml").stdout)
        self.write("""dependencies: {app: {endpoints: ['http://127.0.0.1:1']}}
            routes: [{prefix: /, respond: {status: 503}}, {prefix: /, host: '*.a.test', match_headers: {X-A: '*'}, to: app}]""")
        for words in [("simulate", "--scenario", "healthy"), ("drill", "--gate", "breaker")]:
            said = self.tool(*words, self.policy)
            self.assertEqual(said.returncode, 0, said.stdout + said.stderr)
            self.assertIn("gives a fixed answer", said.stdout)


if __name__ == "__main__":
    unittest.main()
