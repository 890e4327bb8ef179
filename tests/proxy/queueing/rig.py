"""A real sidecar, a real Redis, and a dependency that remembers."""
import http.client
import json
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections import namedtuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from testbed import PATIENCE, SEAWALL, Server, Testbed, eventually, reserve_port


Request = namedtuple("Request", "method path headers body time")


class Reply(namedtuple("Reply", "status headers body")):
    @property
    def json(self):
        return json.loads(self.body)

    @property
    def refusal(self):
        return self.status, self.json.get("reason")


def fetch(port, method, path, body=None, headers=None, source="127.0.0.1"):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE, source_address=(source, 0))
    try:
        connection.request(method, path, body, headers or {})
        response = connection.getresponse()
        return Reply(response.status, response.headers, response.read())
    finally:
        connection.close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        length = int(self.headers.get("Content-Length", 0))
        request = Request(self.command, self.path, self.headers, self.rfile.read(length), time.monotonic())
        if len(request.body) < length:
            return
        self.server.seen.append(request)
        self.server.may_answer.wait()
        status = self.server.status(request)
        self.send_response(status)
        self.send_header("Content-Length", str(len(self.server.body)))
        for name, value in self.server.headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(self.server.body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def log_message(self, *_):
        pass


class Dependency(ThreadingHTTPServer):
    """Refuses connections until `come_up`. It then answers each request with `status(request)`, `headers`, `body`."""

    request_queue_size = 128

    def __init__(self, test):
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.socket.bind(self.server_address)
        self.url = f"http://127.0.0.1:{self.socket.getsockname()[1]}"
        self.test, self.seen, self.status, self.body = test, [], lambda _: 200, b"done"
        self.headers = {"Set-Cookie": "session=private"}
        self.may_answer = threading.Event()
        self.may_answer.set()
        test.addCleanup(self.server_close)
        test.addCleanup(self.may_answer.set)

    def come_up(self):
        self.server_activate()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        self.test.addCleanup(self.shutdown)
        return self

    def bodies(self):
        return [each.body.decode() for each in self.seen]

    def handle_error(self, *_):
        """Sidecars are killed in mid-request."""


class Process:
    """A server that can be killed, and started again on the same ports."""

    def __init__(self, test):
        self.test, self.process = test, None

    def spawn(self, command):
        self.process = Server(self.test, command)

    def logged(self, pattern):
        return self.process.logged(pattern)

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.reader.join()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)


class Redis(Process):
    def __init__(self, test, *settings):
        super().__init__(test)
        self.port = reserve_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", "",
                        "--dir", tempfile.mkdtemp(dir=test.folder), "--appendonly", "yes", "--appendfsync", "always",
                        *(each.replace("PORT", str(self.port)) for each in settings)]
        self.start()

    def start(self):
        self.spawn(self.command)
        self.logged("Ready to accept")

    def store(self, **keys):
        """Patient, since a busy machine must not look like an outage."""
        return {"url": self.url, "timeout": "30s", **keys}


class Sidecar(Process):
    def __init__(self, test, policy):
        super().__init__(test)
        self.port, self.admin_port = reserve_port(), reserve_port()
        self.file = Path(tempfile.mkdtemp(dir=test.folder)) / "policy.yaml"
        self.state = self.file.parent / "seawall-state"
        self.policy = {"listen": f"127.0.0.1:{self.port}", "admin": {"listen": f"127.0.0.1:{self.admin_port}"},
                       "workers": 2, **policy}

    def launch(self, *wrapper):
        self.file.write_text(json.dumps(self.policy))
        self.spawn([*wrapper, SEAWALL, "run", self.file])

    def start(self, *wrapper):
        self.launch(*wrapper)
        self.logged("listening on")
        return self

    def refusal_to_start(self, exit_code=1):
        self.launch()
        assert self.process.wait(PATIENCE) == exit_code
        self.kill()
        return self.process.log()

    def reload(self, outcome="reloaded"):
        self.file.write_text(json.dumps(self.policy))
        self.process.reload(outcome)

    def get(self, path, headers=None):
        return fetch(self.port, "GET", path, None, headers)

    def post(self, body, headers=None, path="/"):
        return fetch(self.port, "POST", path, body, headers)

    def send(self, method, path, body=None):
        return fetch(self.port, method, path, body)

    def accept(self, body, headers=None, path="/"):
        """Posts a message that must be accepted, and gives its Location."""
        reply = self.post(body, headers, path)
        assert reply.status == 202, reply
        return reply.headers["Location"]

    def once(self, location, state):
        """What a message's Location says, once it is in that state."""
        return eventually(lambda: (told := self.get(location).json).get("state") == state and told)

    def admin(self, path):
        return fetch(self.admin_port, "GET", path)

    def totals(self):
        return self.admin("/api/queues/mail").json

    def command(self, *words, status=0):
        ended = subprocess.run([SEAWALL, *words, "--admin", f"127.0.0.1:{self.admin_port}"], capture_output=True,
                               text=True, timeout=PATIENCE)
        assert ended.returncode == status, ended
        return ended.stdout + ended.stderr


def id_of(location):
    return location.rpartition("/")[2]


class Case(Testbed):
    """Has a dependency, `bank`, and makes sidecars whose one route leads to it through the queue `mail`."""

    def setUp(self):
        super().setUp()
        self.bank = Dependency(self)
        self.store = None

    def sidecar(self, queue=None, bank=None, **rest):
        guards = {"endpoints": [self.bank.url], "breaker": False, "eject": False,
                  "timeout": {"connect": "30s", "attempt": "60s", "total": "60s"}}
        return Sidecar(self, {
            **({"store": self.store} if self.store else {}),
            "dependencies": {"bank": guards | (bank or {})} | rest.pop("dependencies", {}),
            "queues": {"mail": {"to": "bank", "delays": ["50ms"], **(queue or {})}},
            "routes": [{"prefix": "/", "queue": "mail"}],
            **rest,
        })
