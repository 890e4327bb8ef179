"""How a stream that has been committed is counted, and how one is foreseen."""
import http.client
import queue
import socket
import threading
import time
import unittest

from rig import Sidecar
from testbed import PATIENCE, Testbed, eventually

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n"
EVENT, END = b"9\r\ndata: 1\n\n\r\n", b"0\r\n\r\n"


class Streams(Testbed):
    def begin(self, **guards):
        listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        self.accepted = queue.Queue()
        threading.Thread(target=self.accept, args=[listener], daemon=True).start()
        feed = {"endpoints": [f"http://127.0.0.1:{listener.getsockname()[1]}"], **guards}
        self.proxy = Sidecar(self, {"dependencies": {"feed": feed}, "routes": [{"prefix": "/", "to": "feed"}]}).start()

    def accept(self, listener):
        while listener.fileno() >= 0:
            self.accepted.put(listener.accept()[0])

    def ask(self, method="POST", headers=None):
        caller = http.client.HTTPConnection("127.0.0.1", self.proxy.port, timeout=PATIENCE)
        self.addCleanup(caller.close)
        caller.request(method, "/", None, headers or {})
        return caller

    def open(self, sent=HEAD + EVENT, method="POST"):
        """Gives the caller's connection, its response, and the dependency's end."""
        caller = self.ask(method)
        origin = self.enterContext(self.accepted.get(timeout=PATIENCE))
        origin.recv(65536)
        origin.sendall(sent)
        response = caller.getresponse()
        self.assertEqual(response.status, 200)
        return caller, response, origin

    def cut(self, *streams):
        for _, _, origin in streams:
            origin.close()
        for _, response, _ in streams:
            self.assertRaises(http.client.IncompleteRead, response.read)

    def leave(self, *streams):
        for caller, response, _ in streams:
            response.close()
            caller.close()
        eventually(lambda: self.proxy.admin("/api/status").json["streams"]["feed"] == 0)

    def standing(self):
        feed = self.proxy.admin("/api/status").json["dependencies"]["feed"]
        return feed["events"]["stream_failed"], feed["breaker"]["state"]

    def test_streams_that_keep_breaking_open_the_automatic_breaker_and_a_whole_one_closes_it(self):
        self.begin()
        while self.standing()[1] == "closed":
            self.assertLess(self.standing()[0], 30)
            self.cut(self.open())
            time.sleep(0.1)
        self.assertIn(f'event="stream_failed"}} {self.standing()[0]}', self.proxy.admin("/metrics").body.decode())
        self.assertIn("feed is failing", self.proxy.admin("/api/status").body.decode())
        time.sleep(0.3)
        _, response, origin = self.open()
        self.assertNotEqual(self.standing()[1], "closed")
        origin.sendall(END)
        response.read()
        self.assertEqual(self.standing()[1], "closed")

    def test_a_stall_counts(self):
        self.begin(timeout={"idle": "200ms"}, breaker={"failures": 2, "open_for": "1h"})
        for sent in HEAD, HEAD + EVENT:
            self.assertRaises(http.client.IncompleteRead, self.open(sent)[1].read)
        self.assertEqual(self.standing(), (2, "open"))

    def test_streams_that_are_cut_together_or_after_a_while_leave_the_breaker_closed(self):
        self.begin(breaker={"failures": 2, "open_for": "1h"})
        self.cut(*[self.open(method="GET") for _ in range(20)])
        later = [self.open(method="GET") for _ in range(5)]
        self.assertTrue(all(response.read(9) for _, response, _ in later))
        time.sleep(1.3)
        self.cut(*later)
        self.assertEqual(self.standing(), (25, "closed"))

    def test_neither_a_caller_that_leaves_nor_one_that_does_not_read_counts(self):
        self.begin(timeout={"idle": "1s"}, breaker={"failures": 1, "open_for": "1h"})
        self.leave(self.open(HEAD))
        self.leave(self.open())
        origin = self.open()[2]
        with self.assertRaises(OSError):
            for _ in range(10_000):
                origin.sendall(b"10000\r\n" + b"x" * 0x10000 + b"\r\n")
        self.assertEqual(self.standing(), (0, "closed"))

    def test_a_hang_after_the_head_shows_while_it_lasts(self):
        self.begin()
        self.open(HEAD + EVENT + END)[1].read()
        hung = [self.open(HEAD) for _ in range(6)]
        eventually(lambda: self.proxy.admin("/api/status").json["health"] == "failing")
        time.sleep(0.3)
        self.leave(*hung)
        self.assertGreaterEqual(self.standing()[0], 5)

    def test_a_stream_is_foreseen_by_its_accept_header_or_by_its_kind(self):
        self.begin(streams=4)
        for _ in range(4):
            self.open(method="GET")
        self.assertEqual(self.ask("GET").getresponse().status, 503)
        self.assertEqual(self.ask("POST", {"Accept": "text/event-stream"}).getresponse().status, 503)
        self.assertTrue(self.accepted.empty())
        self.open(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")


if __name__ == "__main__":
    unittest.main()
