"""Follows a page as a reader would: saves its policies, types its commands into one shell, and checks their output.

- A `yaml` block whose first line is `# NAME.yaml` is saved under that name.
- In a `console` block, `$ ` starts a command, indented lines continue it, and the rest is what it prints.
- In that output `...` is any text, and a percentage, a time or a number of points may be any other.
- After `<!-- repeat -->`, each command of the next block is run until it prints that, as for a breaker that soon opens.

The page's ports are replaced by free ones, so that tests can run side by side.
"""

import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import time
import urllib.request
from pathlib import Path

from testbed import PATIENCE, eventually, reserve_port  # type: ignore[import]

from manual import SEAWALL, Block, Page

LISTENER, ADMIN, EVIL_API, EVIL_SERVICE = "8080", "9901", "8474", "19739"
OTHER_PORTS = ["6380", "8081", "9000", "9001", "9002", "9902"]
STEP = re.compile(r"^\$ (?P<command>.*\n(?: {4}\S.*\n)*)(?P<output>(?:(?!\$ ).*\n)*)", re.M)
FIGURE = re.compile(r"\d[\d.]*(?=%| m?s\b| points)")
END = "The command ended with "
# Stands in for `seawall`, and gives it free ports where it would take its default ones.
WRAPPER = """#!/bin/sh
case "$1 $2" in
    "evil "*) set -- "$@" --port 0 --api-port {api} ;;
    "run --to") set -- "$@" --listen 127.0.0.1:{listener} --admin 127.0.0.1:{admin} ;;
    "status "* | "reload "* | "queue "* | "breaker "*) set -- "$@" --admin 127.0.0.1:{admin} ;;
esac
exec {seawall} "$@"
"""


def matches(shown: str, printed: str) -> bool:
    def essence(text: str) -> str:
        return " ".join(FIGURE.sub("N", text).split())

    pattern = ".*".join(re.escape(essence(piece)) for piece in shown.split("..."))
    return re.fullmatch(pattern, essence(printed)) is not None


def fetch(port: str, path: str) -> bytes:
    """The body, or nothing if the server is not ready."""
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with without_proxy.open(f"http://127.0.0.1:{port}{path}") as reply:
            return bytes(reply.read())
    except OSError:
        return b""


class Reader:
    def __init__(self, page: Page, folder: Path) -> None:
        self.page, self.folder = page, folder
        self.ports = {port: str(reserve_port()) for port in [LISTENER, ADMIN, EVIL_API, *OTHER_PORTS]}
        wrapper = folder / "build/seawall"
        wrapper.parent.mkdir()
        wrapper.write_text(WRAPPER.format(api=self.ports[EVIL_API], listener=self.ports[LISTENER],
                                          admin=self.ports[ADMIN], seawall=shlex.quote(str(SEAWALL))))
        wrapper.chmod(0o755)
        # The function hides curl's progress meter, as a terminal does.
        variables = {"PATH": f"{wrapper.parent}:{os.environ['PATH']}",
                     "BASH_FUNC_curl%%": '() { command curl --no-progress-meter "$@"; }'}
        self.shell = subprocess.Popen(["bash"], cwd=folder, env=variables, text=True, start_new_session=True,
                                      stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    def close(self) -> None:
        with self.shell, contextlib.suppress(ProcessLookupError):
            os.killpg(self.shell.pid, signal.SIGKILL)
        for log in self.folder.glob("*.log"):
            print(log.read_text())

    def localise(self, text: str) -> str:
        on_loopback = text.replace("0.0.0.0", "127.0.0.1")
        return re.sub(r"\b\d{4,5}\b", lambda port: self.ports.get(port[0], port[0]), on_loopback)

    def enter(self, command: str) -> tuple[str, int]:
        assert self.shell.stdin and self.shell.stdout
        print(f"{self.localise(command)}\nprintf '\\n{END}%d\\n' $?", file=self.shell.stdin, flush=True)
        printed = ""
        for line in self.shell.stdout:
            if line.startswith(END):
                return printed, int(line.removeprefix(END))
            printed += line
        raise AssertionError(f"the shell ended at {command}")

    def save(self, name: str, policy: str) -> None:
        defaults = {"listen": f"127.0.0.1:{LISTENER}", "admin": f"{{listen: '127.0.0.1:{ADMIN}'}}"}
        added = [f"{key}: {value}\n" for key, value in defaults.items() if f"\n{key}:" not in policy]
        (self.folder / name).write_text(self.localise(policy + "".join(added)))

    def wait_until_ready(self, command: str) -> None:
        """A reader takes a moment to type the next command."""
        if "seawall evil" in command:
            service = eventually(lambda: fetch(self.ports[EVIL_API], "/servers/service"))
            self.ports[EVIL_SERVICE] = str(json.loads(service)["port"])
        elif "seawall run" in command:
            admin = re.search(r"ADMIN_PORT=(\d+)", command)
            eventually(lambda: fetch(self.ports[admin[1] if admin else ADMIN], "/readyz"))

    def step(self, command: str, shown: str, line: int, repeat: bool) -> None:
        deadline = time.monotonic() + (2 * PATIENCE if repeat else 0)
        while True:
            printed, status = self.enter(command)
            if matches(self.localise(shown), printed) and (shown or status == 0):
                break
            assert time.monotonic() < deadline, (
                f"{self.page.path.name}:{line}: `{command}` ended with {status}, and printed:\n{printed}\n"
                f"and not:\n{shown}")
            time.sleep(0.1)
        if command.endswith("&"):
            self.wait_until_ready(command)

    def follow(self, blocks: list[Block]) -> None:
        commands = 0
        for block in blocks:
            if block.kind == "yaml" and (name := re.match(r"# (\S+\.yaml)\n", block.text)):
                self.save(name[1], block.text)
            elif block.kind == "console":
                repeat = self.page.text.splitlines()[block.line - 3] == "<!-- repeat -->"
                for step in STEP.finditer(block.text):
                    line = block.line + block.text.count("\n", 0, step.start())
                    self.step(step["command"].strip(), step["output"], line, repeat)
                    commands += 1
        assert commands, "there was no command to run"
