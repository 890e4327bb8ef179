"""What the tests of the real binary share. SEAWALL in the environment names it."""
import atexit
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from pathlib import Path

SEAWALL = Path(os.environ["SEAWALL"]).resolve()
PROJECT = Path(__file__).resolve().parents[2]
PATIENCE = 30  # seconds; only a test that fails waits this long


def eventually(condition):
    """Gives the first true result."""
    deadline = time.monotonic() + 2 * PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
    return found


def reserve_port():
    """It refuses connections and is kept from other tests, yet a server may take it, and take it again."""
    holder = socket.socket()
    atexit.register(holder.close)
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder.getsockname()[1]


class Server(subprocess.Popen):
    """A child that ends with its test. What it prints is kept, and passed on for ctest to show if the test fails."""

    def __init__(self, test, command, **options):
        reading, writing = os.pipe()
        super().__init__(command, text=True, **{"stdout": writing, "stderr": writing, **options})
        os.close(writing)
        test.enterContext(self)
        test.addCleanup(self.kill)
        self.lines, self.reloaded_at = [], 0
        self.reader = threading.Thread(target=self.keep, args=[reading], daemon=True)
        self.reader.start()

    def keep(self, descriptor):
        with open(descriptor, errors="replace") as output:
            for line in output:
                self.lines.append(line)
                sys.stderr.write(line)

    def log(self):
        return "".join(self.lines)

    def logged(self, pattern):
        """Waits for a match in what it has printed since the last reload."""
        def look():
            running = self.reader.is_alive()
            found = re.search(pattern, "".join(self.lines[self.reloaded_at:]))
            assert found or running, f"it ended without logging {pattern}"
            return found

        return eventually(look)

    def reload(self, expecting="reloaded"):
        self.reloaded_at = len(self.lines)
        self.send_signal(signal.SIGHUP)
        return self.logged(expecting)


class Testbed(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def spawn(self, command, stop=signal.SIGKILL, **options):
        process = self.enterContext(subprocess.Popen(command, text=True, **options))
        self.addCleanup(process.send_signal, stop)
        return process

    def run_sidecar(self, file, launcher=(), **options):
        """Sets `sidecar`, and as host:port its first `address` and its `admin` port, if it has one."""
        self.sidecar = Server(self, [*launcher, SEAWALL, "run", file], **options)
        self.address = self.sidecar.logged(r"listening on (\S+)")[1]
        self.admin = (found := re.search(r"admin port at http://([\d.:]+)", self.sidecar.log())) and found[1]
