"""With default settings, a caller is no worse off than without the sidecar. What takes long is in patience_test.py."""
import itertools
import os
import random
import signal
import socket
import string
import threading
import time
import unittest
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import grpc
from application import Untuned, Visit, together
from black_box import SANITIZED, dial, fetch, resident_bytes
from testbed import PATIENCE, eventually


def random_word() -> str:
    return "".join(random.choices(string.ascii_lowercase, k=10))


class Breaking(Untuned):
    def is_refused(self, path: str, **more: object) -> bool:
        return b"breaker_open" in fetch(self.port, path, **more)[1]

    def test_a_broken_page_harms_no_other(self) -> None:
        self.guard(self.application(report=lambda visit: visit.answer(500)))
        self.assertEqual({fetch(self.port, "/report")[0] for _ in range(10)}, {500})
        for _ in range(10):
            fetch(self.port, "/report")
        self.assertEqual(fetch(self.port)[0], 200)
        eventually(lambda: self.is_refused("/report"))
        self.assertEqual({fetch(self.port, path)[0] for path in ("/", "/about") * 10}, {200})

    def test_a_broken_page_with_many_addresses_is_cut_off_as_one_and_comes_back(self) -> None:
        app = self.application(wiki=lambda visit: visit.answer(500))
        self.guard(app)
        eventually(lambda: self.assertEqual(fetch(self.port)[0], 200) or self.is_refused(f"/wiki/{random_word()}"))
        self.sidecar.logged(r"GET /wiki/\*")
        del app.pages["wiki"]
        eventually(lambda: fetch(self.port, f"/wiki/{random_word()}")[0] == 200)
        self.assertEqual({fetch(self.port, f"/wiki/{random_word()}")[0] for _ in range(20)}, {200})

    def test_a_broken_grpc_method_harms_no_other(self) -> None:
        channel = self.guard_rpcs(self.rpc_server(
            Talk=lambda messages, _: messages, Report=lambda _, context: context.abort(grpc.StatusCode.INTERNAL, "broken")))

        def failure_of(method: str) -> str:
            return channel.unary_unary(f"/chat.v1.Room/{method}").future(b"", timeout=PATIENCE).details() or ""

        self.assertEqual(failure_of("Talk"), "")
        eventually(lambda: "breaker_open" in failure_of("Report"))
        self.assertEqual({failure_of("Talk") for _ in range(20)}, {""})
        self.sidecar.logged("gRPC /chat.v1.Room/Report")

    def test_one_callers_failures_do_not_refuse_the_others(self) -> None:
        self.guard(self.application(page=lambda visit: visit.answer(500 if "bad" in visit.headers.values() else 200)),
                   top="trusted_proxies: [127.0.0.1/32]")
        for bad, good in [({"X-Api-Key": "bad"}, {"X-Api-Key": "good"}),
                          ({"Authorization": "bad"}, {"Authorization": "good"}),
                          ({"X-Forwarded-For": "2001:db8::1", "X": "bad"}, {"X-Forwarded-For": "2001:db8:1::1"})]:
            with self.subTest(bad):
                path = f"/page/{random_word()}"
                eventually(lambda: self.is_refused(path, headers=bad))
                self.assertEqual(fetch(self.port, path, headers=good)[0], 200)

    def test_callers_who_leave_a_slow_page_harm_no_other(self) -> None:
        self.guard(self.application(slow=lambda visit: visit.answer(after=3)))

        def leave() -> None:
            with dial(self.port) as peer:
                peer.sendall(b"GET /slow HTTP/1.1\r\nHost: a\r\n\r\n")
                time.sleep(1.3)

        together(20, leave)
        self.await_outcomes("/", caller_left=20)
        self.assertEqual({fetch(self.port)[0] for _ in range(5)}, {200})

    def test_only_failure_statuses_count_and_bring_the_fallback(self) -> None:
        app = self.application(**dict.fromkeys("ab", lambda visit: visit.answer(int(visit.path[3:]))))
        fallback = "fallback: [{respond: {status: 203}}]"
        self.guard(app, keys="failure_statuses: [501], breaker: {failures: 2}",
                   routes=[f"prefix: /a, {fallback}", f"prefix: /b, failure_statuses: [404], {fallback}"])
        self.assertEqual([fetch(self.port, path)[0] for path in ("/a/500", "/a/500", "/a/404", "/a/501", "/b/501", "/b/404")],
                         [500, 500, 404, 203, 501, 203])
        self.assertEqual(self.guards()["breaker"]["state"], "closed")
        fetch(self.port, "/b/404")
        self.assertEqual(self.guards()["breaker"]["state"], "open")
        self.assertEqual([words[1] for each in self.status()["concerns"] for words in each["commands"]], ["close"])

    def test_seawalls_own_ceilings_do_not_count_against_the_dependency(self) -> None:
        def endless(visit: Visit) -> None:
            visit.begin(200, Content_Length=1000)
            for _ in range(1000):
                visit.wfile.write(b"x")
                time.sleep(0.02)

        self.guard(self.application(large=lambda visit: visit.begin(200, Content_Length=5000), endless=endless),
                   keys="max_response: 2KB, timeout: {body: 200ms}, breaker: {failures: 1}")
        self.assertEqual([fetch(self.port, path)[0] for path in ("/large", "/endless", "/")], [502, 504, 200])

    def test_answers_that_came_while_seawall_was_stopped_are_relayed(self) -> None:
        stopped = threading.Event()
        app = self.application(page=lambda visit: stopped.wait(PATIENCE) and visit.answer())
        self.guard(app, keys="timeout: {total: 3s}, breaker: {failures: 1}")
        with ThreadPoolExecutor(1) as pool:
            calls = pool.submit(together, 40, lambda: fetch(self.port, "/page")[0])
            eventually(lambda: len(app.seen) == 40)
            self.sidecar.send_signal(signal.SIGSTOP)
            stopped.set()
            time.sleep(3.5)
            self.sidecar.send_signal(signal.SIGCONT)
        self.assertEqual(calls.result(), {200: 40})
        self.assertEqual(self.guards()["breaker"]["state"], "closed")


class Retrying(Untuned):
    def test_the_applications_own_429_is_relayed_without_a_wait(self) -> None:
        app = self.application(busy=lambda visit: visit.answer(429, Retry_After=8))
        self.guard(app)
        response = self.open("/busy", patience=7)
        self.assertEqual((response.status, response.headers["Retry-After"], app.seen), (429, "8", ["/busy"]))

    def test_another_endpoint_answers_for_one_that_asks_for_a_minute(self) -> None:
        busy = self.application(page=lambda visit: visit.answer(429, Retry_After=60))
        self.guard(busy, self.application(), keys="balance: failover")
        self.assertEqual(fetch(self.port, "/page")[0], 200)
        self.assertEqual(busy.seen, ["/page"])
        self.guard(busy, self.application())
        self.assertEqual({fetch(self.port, "/page")[0] for _ in range(10)}, {200})

    def test_a_route_has_its_own_retry(self) -> None:
        app = self.application(**dict.fromkeys(["never", "often", "usual"], lambda visit: visit.answer(int(visit.path[7:]))))
        self.guard(app, keys="breaker: false", routes=[
            "prefix: /", "prefix: /never, retry: false", "prefix: /often, retry: {attempts: 5, backoff: 1ms, statuses: [500]}"])
        for path, attempts in {"/usual/503": 3, "/usual/500": 1, "/never/503": 1, "/often/500": 5, "/often/503": 1}.items():
            fetch(self.port, path)
            self.assertEqual(app.seen.count(path), attempts, path)


class Connections(Untuned):
    def assert_new_streams_go_to(self, idle: str, begin: Callable[[], object]) -> None:
        """Opens six streams, adds the endpoint `idle`, and opens six more."""
        for _ in range(6):
            begin()
        self.policy.write_text(self.policy.read_text().replace("']", f"', '{idle}']"))
        self.sidecar.reload()
        for _ in range(6):
            begin()
        self.assertEqual([each["in_flight"] for each in self.guards()["endpoints"]], [6, 6])

    def test_new_event_streams_go_to_the_endpoint_that_has_none(self) -> None:
        first, second = (self.application(events=lambda visit: visit.begin_events() or visit.rfile.read()) for _ in "12")
        self.guard(first)
        self.assert_new_streams_go_to(second.url, lambda: self.open("/events"))
        self.assertEqual((len(first.seen), len(second.seen)), (6, 6))

    def test_new_websockets_go_to_the_endpoint_that_has_none(self) -> None:
        first, second = (self.application(chat=Visit.echo_after_upgrade) for _ in "12")
        self.guard(first)
        self.assert_new_streams_go_to(second.url, lambda: self.upgrade("/chat"))

    def test_new_grpc_streams_go_to_the_endpoint_that_has_none(self) -> None:
        def watch(_: object, context: grpc.ServicerContext) -> Iterator[bytes]:
            ended = threading.Event()
            context.add_callback(ended.set)
            yield b"first"
            ended.wait()

        first, second = (self.rpc_server(Watch=watch) for _ in "12")
        call, streams = self.guard_rpcs(first).unary_stream("/chat.v1.Room/Watch"), []
        self.assert_new_streams_go_to(second, lambda: streams.append(call(b"")) or next(streams[-1]))

    def converse(self) -> None:
        peer = self.enterContext(dial(self.port))
        peer.sendall(b"x")
        self.assertEqual(peer.recv(1), b"x")

    def test_new_tcp_connections_go_to_the_endpoint_that_has_none(self) -> None:
        self.guard_tcp(self.echo_server())
        self.assert_new_streams_go_to(self.echo_server(), self.converse)

    def test_tcp_connections_that_stay_open_are_no_backlog(self) -> None:
        self.guard_tcp(self.echo_server())
        for _ in range(300):
            self.converse()
            time.sleep(0.01)
        self.assertEqual(self.status()["streams"]["app"], 300)

    def test_a_post_avoids_a_connection_that_may_be_closing(self) -> None:
        def page(visit: Visit) -> None:
            # As if its close, after 2 s of silence, had crossed the request.
            visit.close_connection = time.monotonic() - getattr(visit, "idle_since", time.monotonic()) >= 2
            if not visit.close_connection:
                visit.answer()
                visit.idle_since = time.monotonic()

        self.guard(self.application(page=page))
        connection = self.connect()
        for pause in (0, 2.05):
            time.sleep(pause)
            connection.request("POST", "/page", "x")
            with connection.getresponse() as response:
                self.assertEqual(response.status, 200)

    def test_a_post_uses_an_idle_connection_that_was_promised_for_longer(self) -> None:
        peers = set()
        self.guard(self.application(page=lambda visit: peers.add(visit.client_address) or visit.answer(Keep_Alive="timeout=60")))
        connection = self.connect()
        for pause in (0, 1.2):
            time.sleep(pause)
            connection.request("POST", "/page", "x")
            connection.getresponse().read()
        self.assertEqual(len(peers), 1)

    def test_a_lost_syn_fails_no_request(self) -> None:
        server = self.enterContext(socket.create_server(("127.0.0.1", 0), backlog=0))
        port = self.start(f"""dependencies: {{app: {{endpoints: 'http://127.0.0.1:{server.getsockname()[1]}'}}}}
            routes: [{{prefix: /, to: app}}]""")
        # While this fills its backlog, the kernel drops any further SYN.
        with dial(server.getsockname()[1]), ThreadPoolExecutor(1) as pool:
            call = pool.submit(fetch, port, method="POST")
            time.sleep(1.2)
            server.settimeout(PATIENCE)
            with server.accept()[0], server.accept()[0] as peer:
                peer.recv(4096)
                peer.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")
                self.assertEqual(call.result()[0], 204)
        self.assertEqual(self.guards()["attempts"], 1)

    def test_a_download_that_pauses_has_begun_meanwhile(self) -> None:
        begun = threading.Event()

        def download(visit: Visit) -> None:
            visit.begin(200, Content_Length=2)
            visit.wfile.write(b"a")
            visit.wfile.write(b"b" if begun.wait(PATIENCE) else b"?")

        self.guard(self.application(download=download))
        response = self.open("/download", patience=5)
        self.assertEqual(response.read(1), b"a")
        begun.set()
        self.assertEqual(response.read(), b"b")

    def test_2_gib_arrive_either_way(self) -> None:
        block, blocks = bytes(1 << 20), 2048

        def mirror(peer: socket.socket) -> None:
            with peer.makefile("rb") as request:
                list(iter(request.readline, b"\r\n"))
                size = sum(len(request.read(len(block))) for _ in range(blocks))
            peer.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % size)
            for _ in range(blocks):
                peer.sendall(block)

        self.port = self.start(f"""dependencies: {{app: {{endpoints: 'http://127.0.0.1:{self.serve(mirror)}'}}}}
            routes: [{{prefix: /, to: app}}]""")
        response = self.open("/", "POST", body=itertools.repeat(block, blocks), headers={"Content-Length": 2 << 30})
        self.assertEqual((response.status, sum(map(len, iter(lambda: response.read(1 << 20), b"")))), (200, 2 << 30))
        self.assertLess(resident_bytes(self.sidecar.pid), 256 << 20)


class Memory(Untuned):
    """DISTINCT_CALLS sets the number of calls. kinds_test.cpp makes a million without sockets."""

    def test_distinct_paths_and_callers_leave_memory_level(self) -> None:
        self.port = self.start(f"""trusted_proxies: [127.0.0.1/32]
            dependencies: {{app: {{endpoints: 'http://127.0.0.1:{self.start_evil()["service"]}'}}}}
            routes: [{{prefix: /, to: app}}]""")
        connections, numbers = [self.connect() for _ in range(50)], itertools.count()

        def memory_after(calls: int) -> int:
            for _ in range(calls // len(connections)):
                for each in connections:
                    caller = "2001:db8:{:x}:{:x}::1".format(*divmod(next(numbers), 1 << 16))
                    each.request("GET", f"/{random_word()}/{random_word()}",
                                 headers={"X-Forwarded-For": caller, "X-Api-Key": random_word()})
                for each in connections:
                    with each.getresponse() as response:
                        self.assertEqual((response.status, bool(response.read())), (200, True))
            return resident_bytes(self.sidecar.pid)

        warm, last = memory_after(2000), memory_after(int(os.environ.get("DISTINCT_CALLS", "20000")))
        print(f"resident bytes: {warm} and then {last}")
        if not SANITIZED:
            self.assertLess(last, warm + (512 << 10))


if __name__ == "__main__":
    unittest.main()
