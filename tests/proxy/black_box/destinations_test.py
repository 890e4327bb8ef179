"""Requests that name their own URL. Every destination here is a server of the test's, on loopback."""
import base64
import concurrent.futures
import contextlib
import hmac
import http.client
import http.server
import json
import os
import selectors
import socket
import ssl
import subprocess
import threading
import unittest

from black_box import Case, dial, fetch, read_to_end
from testbed import PATIENCE, SEAWALL, eventually, reserve_port


class Customer(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_GET(self):
        site = self.server
        site.seen.append((self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"] or 0))))
        site.answering.wait(PATIENCE)
        body = site.url.encode()
        self.send_response(site.status)
        for name, value in (site.fields | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_OPTIONS = do_GET

    def log_message(self, *_):
        pass


class Site:
    def __init__(self, status, fields):
        self.status, self.fields, self.seen, self.answering, self.url = status, fields, [], threading.Event(), ""
        self.answering.set()


class Outward(Case):
    def site(self, status=200, host="127.0.0.1", tls=None, **fields):
        made = Site(status, {name.replace("_", "-"): value for name, value in fields.items()})

        def talk(peer):
            with tls.wrap_socket(peer, server_side=True) if tls else peer as plain:
                Customer(plain, None, made)

        made.port = self.serve(talk, (host, 0))
        made.url = f"{'https' if tls else 'http'}://{host}:{made.port}"
        self.addCleanup(made.answering.set)
        return made

    def policy_of(self, allow="127.0.0.1", keys="", route="", others="", routes="", top=""):
        return f"""dependencies: {{out: {{destinations: {{allow: [{allow}]}}, {keys}}}, {others}}}
            routes: [{{prefix: /, to: out, {route}}}, {routes}]
            {top}"""

    def guard(self, *allow, **parts):
        self.port = self.start(self.policy_of(*allow, **parts))

    def send(self, url, method="GET", headers=None, **more):
        return fetch(self.port, "/send?own=1", method, headers={"Seawall-Destination": url} | (headers or {}), **more)

    def reason(self, url):
        status, body = self.send(url)
        return status, json.loads(body)["reason"]

    def connect(self, authority, ahead=b""):
        peer = self.enterContext(dial(self.port))
        peer.sendall(f"CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n\r\n".encode() + ahead)
        return peer

    def hosts(self):
        return self.status()["dependencies"]["out"]["destinations"]

    def command(self, *words):
        return subprocess.run([SEAWALL, *words, "--admin", f"127.0.0.1:{self.admin}"], capture_output=True, text=True,
                              timeout=PATIENCE).stdout


class Requests(Outward):
    def test_a_request_goes_to_its_url_with_nothing_that_was_for_seawall(self):
        log = self.folder / "requests.log"
        self.guard(top=f"logs: {{requests: {log}}}")
        site = self.site()
        inside = dict.fromkeys(["Proxy-Authorization", "Proxy-Other", "X-Forwarded-For", "X-Real-IP", "Forwarded"], "hush")
        self.assertEqual(self.send(site.url + "/T1/hush?a=1", "POST", inside | {"Authorization": "theirs"}, body=b"hi")[0], 200)
        path, headers, body = site.seen[0]
        self.assertEqual((path, body, headers["Host"], headers["Authorization"]),
                         ("/T1/hush?a=1", b"hi", f"127.0.0.1:{site.port}", "theirs"))
        self.assertNotRegex(str(headers), "(?i)hush|seawall|forwarded")
        self.assertIn(f"POST {site.url}", eventually(log.read_text))
        self.assertNotIn("hush", log.read_text())

    def test_the_token_that_let_a_caller_in_stays_here_and_still_tells_callers_apart(self):
        def encoded(data):
            return base64.urlsafe_b64encode(data).rstrip(b"=")

        def token_of(name):
            signed = encoded(b'{"alg":"HS256"}') + b"." + encoded(b'{"sub":"%s","exp":34359738368}' % name)
            return {"Authorization": b"Bearer " + signed + b"." + encoded(hmac.digest(secret.encode(), signed, "sha256"))}

        secret, site = "s" * 32, self.site()
        self.guard(route="auth: required, limits: [each]", routes="{prefix: /later, queue: q, auth: required}",
                   top=f"""identity: {{jwt: {{secret: {secret}}}}}
            limits: {{each: {{rate: 1/1h, key: 'header:Authorization'}}}}
            queues: {{q: {{to: out}}}}
            state_dir: {self.folder / "state"}""")
        callers = {}, token_of(b"ann"), token_of(b"bob"), token_of(b"ann")
        self.assertEqual([self.send(site.url, headers=each)[0] for each in callers], [401, 200, 200, 429])
        self.assertEqual(fetch(self.port, "/later", "POST", headers={"Seawall-Destination": site.url} | callers[1])[0], 202)
        eventually(lambda: len(site.seen) == 3)
        for _, headers, _ in site.seen:
            self.assertNotRegex(str(headers), "(?i)authorization|claims")

    def test_only_what_is_listed_is_reached_and_no_fallback_hides_a_refusal(self):
        listed, unlisted, local = self.site(host="127.0.0.2"), self.site(host="127.0.0.3"), self.site()
        self.guard("127.0.0.2, 'localhost:*'", route="fallback: [{respond: {body: sorry}}]")
        self.assertEqual(self.send(listed.url)[0], 200)
        for url in (unlisted.url, f"http://localhost:{local.port}"):
            self.assertEqual(self.reason(url), (403, "destination_refused"))
            self.assertIn(b" 403 ", read_to_end(self.connect(url.removeprefix("http://"))))
        self.assertEqual((self.reason("nonsense"), fetch(self.port)[0]), ((400, "bad_request"), 400))
        self.assertEqual(unlisted.seen + local.seen, [])

    def test_a_reload_takes_an_address_away_from_a_pooled_connection(self):
        site = self.site()
        self.guard("127.0.0.1, 'localhost:*'")
        self.assertEqual([self.send(f"http://localhost:{site.port}")[0] for _ in range(2)], [200] * 2)
        self.write(self.policy_of("'localhost:*'"))
        self.sidecar.reload()
        self.assertEqual([self.send(f"http://localhost:{site.port}")[0] for _ in range(2)], [403] * 2)

    def test_seawall_is_never_its_own_destination(self):
        self.guard("127.0.0.1, 'localhost:*'")
        for url in (f"http://127.0.0.1:{self.admin}/api/status", f"http://localhost:{self.admin}", f"http://127.0.0.1:{self.port}"):
            self.assertEqual(self.reason(url), (403, "destination_refused"))

    def test_a_redirect_is_relayed_as_it_is(self):
        site = self.site(302)
        site.fields["Location"] = site.url + "/next"
        self.guard(routes="{prefix: /send, strip_prefix: true, to: out}")
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)) as caller:
            caller.request("GET", "/send", headers={"Seawall-Destination": site.url})
            self.assertEqual((caller.getresponse().headers["Location"], len(site.seen)), (site.url + "/next", 1))

    def test_stored_answers_are_each_hosts_own(self):
        cached = [self.site(Cache_Control="public, max-age=600") for _ in range(2)]
        plain, dead = self.site(), self.site(500)
        self.guard(keys="retry: false", route="cache: true, collapse: true, fallback: [{stale: 1h}]")
        for site in [*cached, *cached, plain]:
            self.assertEqual(self.send(site.url + "/a"), (200, site.url.encode()))
        self.assertEqual([len(site.seen) for site in cached], [1, 1])
        self.assertEqual(self.send(f"https://127.0.0.1:{cached[0].port}/a", headers={"Seawall-Timeout-Ms": "100"})[0] // 100, 5)
        plain.status = 500
        self.assertEqual([self.send(site.url + "/a")[0] for site in (plain, dead)], [200, 500])

    def test_a_fallback_gets_the_destinations_path(self):
        spare = self.site()
        self.guard(keys="retry: false", others=f"spare: {{endpoints: '{spare.url}'}}", route="fallback: [{to: spare}]")
        dead = f"127.0.0.1:{reserve_port()}"
        self.assertEqual(self.send(f"http://{dead}/v1/a?b=1")[0], 200)
        self.assertIn(b" 502 ", read_to_end(self.connect(dead)))
        self.assertEqual([path for path, *_ in spare.seen], ["/v1/a?b=1"])

    def test_a_proxy_request_for_an_allowed_host_is_not_taken_for_one_of_our_routes(self):
        ours, theirs = self.site(), self.site()
        self.guard(others=f"ours: {{endpoints: '{ours.url}'}}", routes="{prefix: /api, to: ours}")
        self.assertEqual(fetch(self.port, theirs.url + "/api/a")[1], theirs.url.encode())
        self.assertEqual(fetch(self.port, "http://localhost/api/a")[1], ours.url.encode())

    def test_nor_is_its_preflight_answered_by_one(self):
        ours, theirs = self.site(), self.site()
        self.guard(others=f"ours: {{endpoints: '{ours.url}'}}", routes="{prefix: /api, to: ours, cors: {origins: ['*']}}")
        asking = {"Origin": "https://shop.example", "Access-Control-Request-Method": "PUT"}
        self.assertEqual(fetch(self.port, theirs.url + "/api/a", "OPTIONS", headers=asking), (200, theirs.url.encode()))
        self.assertEqual(fetch(self.port, "http://localhost/api/a", "OPTIONS", headers=asking), (204, b""))


class Tunnels(Outward):
    def test_curl_takes_it_for_its_proxy(self):
        key, cert = self.folder / "key.pem", self.folder / "cert.pem"
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", key,
                        "-out", cert, "-subj", "/CN=a", "-addext", "subjectAltName=IP:127.0.0.1"], check=True, capture_output=True)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(cert, key)
        plain, secure = self.site(), self.site(tls=tls)
        self.guard(keys=f"tls: {{ca_file: {cert}}}")
        proxies = {"PATH": os.environ["PATH"], "http_proxy": self.address, "HTTPS_PROXY": self.address}
        for site in (plain, secure):
            said = subprocess.run(["curl", "-sS", "--cacert", cert, site.url + "/a?b"], env=proxies, stdout=subprocess.PIPE, timeout=PATIENCE)
            self.assertEqual((said.stdout.decode(), site.seen[0][0]), (site.url, "/a?b"))
        self.assertEqual(self.send(secure.url), (200, secure.url.encode()))
        self.assertEqual(self.hosts()["known"], 3)

    def test_bytes_sent_ahead_belong_to_the_tunnel(self):
        echo, site = self.serve(lambda peer: peer.sendall(peer.recv(100))), self.site(host="127.0.0.2")
        self.guard(f"'127.0.0.1:{echo}', 'http://127.0.0.2'")
        self.assertRegex(read_to_end(self.connect(f"127.0.0.1:{echo}", b"early")), rb"(?s)^HTTP/1.1 200 .*\r\n\r\nearly$")
        refused = self.connect(f"127.0.0.2:{site.port}", f"GET {site.url}/ HTTP/1.1\r\nHost: a\r\n\r\n".encode())
        self.assertEqual((read_to_end(refused).count(b"HTTP/1.1 "), site.seen), (1, []))

    def test_a_host_that_hangs_up_opens_its_breaker(self):
        mute = self.serve(lambda peer: peer.recv(100))
        self.guard(keys="breaker: {failures: 2, open_for: 1h}")
        for _ in range(2):
            with contextlib.suppress(ConnectionResetError):
                read_to_end(self.connect(f"127.0.0.1:{mute}", b"hello"))
        # The caller can see the end of its tunnel before the breaker is told.
        eventually(lambda: self.hosts()["breakers_open"] == 1)
        self.assertIn(b"breaker_open", read_to_end(self.connect(f"127.0.0.1:{mute}")))

    def test_without_destinations_there_is_no_tunnel(self):
        site = self.site()
        self.port = self.start(f"dependencies: {{a: {{endpoints: '{site.url}'}}}}\nroutes: [{{prefix: /, to: a}}]")
        self.assertIn(b" 400 ", read_to_end(self.connect(f"127.0.0.1:{site.port}")))


class Guards(Outward):
    BREAKER = "retry: false, breaker: {failures: 3, open_for: 1h}"

    def test_a_dead_host_is_cut_off_alone_and_a_reload_does_not_forget_it(self):
        dead, well = self.site(500), self.site()
        self.guard(keys=self.BREAKER)
        self.assertEqual([self.send(dead.url)[0] for _ in range(20)], [500] * 3 + [503] * 17)
        self.write(self.policy_of("127.0.0.1, 127.0.0.2", keys=self.BREAKER))
        self.sidecar.reload()
        self.assertEqual((self.reason(dead.url), self.send(well.url)[0]), ((503, "breaker_open"), 200))
        self.assertEqual(self.hosts()["worst"], [{"origin": dead.url, "failures": 21, "in_flight": 0, "breaker": "open"}])
        self.assertEqual(self.status()["dependencies"]["out"]["calls"], 22)
        self.assertIn(f"1 of the destinations of out is failing: {dead.url}", self.command("status"))
        self.assertEqual(self.status()["health"], "degraded")

    def test_a_webhook_that_asks_to_be_signed_is_not_sent_unsigned(self):
        site = self.site()
        self.guard(others=f"fixed: {{endpoints: ['{site.url}']}}", routes="{prefix: /fixed, to: fixed}")
        secret = {"Seawall-Signing-Secret": "whsec_" + "A" * 32}
        for status, body in (self.send(site.url, "POST", secret), fetch(self.port, "/fixed", "POST", headers=secret)):
            self.assertEqual((status, site.seen), (400, []))
            self.assertIn(b"only a route to a queue", body)

    def test_a_refusal_says_which_ports_a_name_allows(self):
        self.guard("localhost, 127.0.0.1")
        self.assertIn(b"only 80 and 443", self.send(f"http://localhost:{self.site().port}")[1])

    def test_what_an_operator_forces_holds_for_every_host(self):
        dead, well = self.site(500), self.site()
        self.guard(keys=self.BREAKER)
        self.command("breaker", "open", "out")
        self.assertEqual(self.reason(well.url), (503, "breaker_open"))
        self.command("breaker", "release", "out")
        eventually(lambda: self.send(dead.url)[0] == 503)
        self.command("breaker", "close", "out")
        eventually(lambda: self.send(dead.url)[0] == 500)

    def test_one_hosts_streams_do_not_make_anothers_answers_pass_for_streams(self):
        feed, plain = self.site(Content_Type="text/event-stream"), self.site()
        self.guard(keys="streams: 1")
        self.assertEqual([self.send(feed.url)[0] for _ in range(5)], [200] * 5)
        self.assertIn(b" 200 ", self.connect(f"127.0.0.1:{plain.port}").recv(999))
        self.assertEqual((self.reason(feed.url), len(feed.seen)), ((503, "bulkhead_full"), 5))
        self.assertEqual(self.send(plain.url)[0], 200)
        self.assertEqual(self.hosts()["failing"], 0)

    def test_a_hung_host_fills_only_its_own_bulkhead(self):
        hung, well = self.site(), self.site()
        hung.answering.clear()
        self.guard(keys="bulkhead: {concurrent: 1, queue: 0}")
        with concurrent.futures.ThreadPoolExecutor() as pool:
            held = pool.submit(self.send, hung.url)
            eventually(lambda: hung.seen)
            self.assertEqual((self.reason(hung.url), self.send(well.url)[0]), ((503, "bulkhead_full"), 200))
            hung.answering.set()
            self.assertEqual(held.result()[0], 200)

    def crowd(self, count):
        """Many servers in one thread. Gives their URLs."""
        ready = self.enterContext(selectors.DefaultSelector())
        servers = [self.enterContext(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        for server in servers:
            ready.register(server, selectors.EVENT_READ, "listens")
        over = threading.Event()

        def answer():
            while not over.is_set():
                for key, _ in ready.select(0.05):
                    if key.data:
                        ready.register(key.fileobj.accept()[0], selectors.EVENT_READ)
                    elif key.fileobj.recv(4096):
                        key.fileobj.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")
                    else:
                        ready.unregister(key.fileobj).fileobj.close()
            for key in list(ready.get_map().values()):
                key.fileobj.close()

        thread = threading.Thread(target=answer)
        thread.start()
        self.addCleanup(lambda: [over.set(), thread.join()])
        return [f"http://127.0.0.1:{server.getsockname()[1]}" for server in servers]

    def test_a_crowd_of_hosts_grows_no_metric_and_pushes_out_no_open_breaker(self):
        dead = self.site(500)
        self.guard(keys=self.BREAKER)
        eventually(lambda: self.send(dead.url)[0] == 503)
        lines = fetch(self.admin, "/metrics")[1].count(b"\n")
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)) as caller:
            for url in self.crowd(400):
                caller.request("GET", url)
                answer = caller.getresponse()
                self.assertEqual((answer.status, answer.read()), (204, b""))
        self.assertEqual(fetch(self.admin, "/metrics")[1].count(b"\n"), lines)
        self.assertEqual((self.hosts()["known"], self.hosts()["guarded"]), (401, 257))
        self.assertEqual(self.status()["dependencies"]["out"]["delivered"], 400)
        self.assertLess(len(os.listdir(f"/proc/{self.sidecar.pid}/fd")), 320)
        self.assertEqual(self.reason(dead.url), (503, "breaker_open"))


class Files(Outward):
    def test_what_cannot_work_is_refused_with_its_cause(self):
        for cause, parts in {"a wildcard is": {"allow": "'api.*.com'"}, "it has no path": {"allow": "a.example/hooks"},
                             "a port is from": {"allow": "'a.example:0'"}, "an IP address or a CIDR": {"allow": "10.0.0.0/33"},
                             "`health` cannot go": {"keys": "health: {path: /up}"}, "retry budget": {"route": "retry: {attempts: 2}"},
                             "often its password": {"top": "logs: {requests: stdout, include: ['header:Seawall-Destination']}"},
                             "like a credential": {"top": "logs: {requests: stdout, include: ['header:Seawall-Signing-Secret']}"},
                             "each name one": {"others": "b: {endpoints: 'http://127.0.0.1:1'}", "route": "fallback: [{queue: q}]",
                                               "top": "queues: {q: {to: b}}"},
                             "needs endpoints of its own": {"others": "b: {destinations: {allow: a.example}}", "route": "fallback: [{to: b}]"}}.items():
            self.assert_refused_file(self.policy_of(**parts), cause)


class EndpointQueries(Outward):
    def test_the_query_is_merged_follows_a_reload_and_is_shown_nowhere(self):
        site, log = self.site(), self.folder / "requests.log"

        def policy(key):
            return f"""dependencies: {{a: {{endpoints: ['{site.url}/v1?key={key}&v=2', '{site.url}/v1?key=hush0'], balance: failover, health: {{path: /up}}}}}}
                routes: [{{prefix: /, to: a}}]
                logs: {{requests: {log}}}"""

        def sent(path):
            fetch(port, path)
            return [each for each, *_ in site.seen if each.startswith("/v1")][-1]

        port = self.start(policy("hush1"))
        self.assertEqual([sent("/a"), sent("/a?q=x%20y&key=mine")], ["/v1/a?key=hush1&v=2", "/v1/a?key=hush1&v=2&q=x%20y"])
        eventually(lambda: "/up?key=hush1&v=2" in [each for each, *_ in site.seen])
        self.write(policy("hush2"))
        self.sidecar.reload()
        eventually(lambda: sent("/a") == "/v1/a?key=hush2&v=2")
        shown = [fetch(self.admin, path)[1].decode() for path in ("/api/status", "/api/events", "/metrics")]
        self.assertNotIn("hush", "".join([*shown, eventually(log.read_text), self.sidecar.log()]))


if __name__ == "__main__":
    unittest.main()
