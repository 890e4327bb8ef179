"""Callers of the example servers, for the benchmark and the tests. They come on schedule, however the earlier ones fare."""
import asyncio
import contextlib
import json
import subprocess
import tempfile
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import NamedTuple

import grpc  # type: ignore[import]

CAPACITY = 40  # requests a second, of each example
PATIENCE = 1.0
GAVE_UP = 0

Caller = Callable[[], Awaitable[int]]


class Reply(NamedTuple):
    status: int
    head: str = ""
    body: str = ""


@dataclass
class Tally:
    answered: int = 0  # in time, and before the load ended
    refused: int = 0
    gave_up: int = 0


Verdict = Callable[[Tally, Tally], bool]


class Example(NamedTuple):
    program: str
    flags: Sequence[str] = ()
    says_deadline: bool = True


EXAMPLES = {
    "cpp-httplib": Example("httplib_server"),
    "Beast": Example("beast_server"),
    "Beast, callers only hang up": Example("beast_server", says_deadline=False),
    "Beast, busy loop": Example("beast_server", ["--busy-loop"]),
    "Beast, busy loop, callers only hang up": Example("beast_server", ["--busy-loop"], says_deadline=False),
    "gRPC, synchronous": Example("grpc_server"),
    "gRPC, callback": Example("grpc_server", ["--callback"]),
}


@contextlib.contextmanager
def started(*command: str | Path) -> Iterator[str]:
    """Gives the first line that it prints."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            line = process.stdout.readline().strip()
            assert line, f"{command} did not start"
            yield line
        finally:
            process.kill()


async def post(port: int, headers: str = "", patience: float = PATIENCE) -> Reply:
    try:
        async with asyncio.timeout(patience):
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            with contextlib.closing(writer):
                writer.write("POST /orders HTTP/1.1\r\nHost: shop\r\nConnection: close\r\nContent-Length: 0\r\n"
                             f"{headers}\r\n".encode())
                head, _, body = (await reader.read()).decode().partition("\r\n\r\n")
    except TimeoutError:
        return Reply(GAVE_UP)
    return Reply(int(head.split()[1]), head, body)


def http_caller(port: int, says_deadline: bool = True) -> Caller:
    async def call() -> int:
        return (await post(port, f"Seawall-Timeout-Ms: {PATIENCE * 1000:.0f}\r\n" if says_deadline else "")).status

    return call


def grpc_channel(port: int) -> grpc.aio.Channel:
    return grpc.aio.insecure_channel(f"ipv4:127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)])


async def caller_of(example: Example, port: int, stack: contextlib.AsyncExitStack) -> Caller:
    if example.program != "grpc_server":
        return http_caller(port, example.says_deadline)
    channel = await stack.enter_async_context(grpc_channel(port))
    await channel.channel_ready()
    place = channel.unary_unary("/shop.Orders/Place")
    statuses = {grpc.StatusCode.OK: 200, grpc.StatusCode.UNAVAILABLE: 503, grpc.StatusCode.DEADLINE_EXCEEDED: GAVE_UP}

    async def call() -> int:
        return statuses[await place(b"", timeout=PATIENCE).code()]

    return call


async def offer(calls: Sequence[Caller], load: float, seconds: float, until: Verdict | None = None) -> list[Tally]:
    """Gives each server `load` times its capacity, side by side. `until` can end that early."""
    tallies = [Tally() for _ in calls]
    began, offering = monotonic(), True

    async def count(call: Caller, tally: Tally) -> None:
        status = await call()
        tally.answered += status == 200 and offering
        tally.refused += status > 500
        tally.gave_up += status == GAVE_UP

    async with asyncio.TaskGroup() as group:
        for number in range(round(load * CAPACITY * seconds)):
            if (early := began + number / (load * CAPACITY) - monotonic()) > 0:
                await asyncio.sleep(early)
            if until and until(*tallies):
                break
            for call, tally in zip(calls, tallies, strict=True):
                group.create_task(count(call, tally))
        offering = False
    return tallies


def twice_as_many(guarded: Tally, unguarded: Tally) -> bool:
    """The unguarded server has collapsed, and the guarded one has answered twice as many in time."""
    return unguarded.gave_up > CAPACITY and guarded.answered > max(2 * unguarded.answered, CAPACITY)


async def overload(calls: Sequence[Caller], seconds: float, until: Verdict | None) -> list[Tally]:
    """Three times the capacity, after a calm second."""
    await offer(calls, 0.5, 1)
    return await offer(calls, 3, seconds, until)


async def compare(folder: Path, example: Example, seconds: float, until: Verdict | None = None) -> list[Tally]:
    """Guarded, and unguarded."""
    async with contextlib.AsyncExitStack() as stack:
        ports = [int(stack.enter_context(started(folder / example.program, *flags)))
                 for flags in (list(example.flags), [*example.flags, "--unguarded"])]
        tallies = await overload([await caller_of(example, port, stack) for port in ports], seconds, until)
    return tallies


@contextlib.contextmanager
def evil(seawall: Path) -> Iterator[dict[str, int]]:
    """Gives the port of each behaviour, and of `api`."""
    with started(seawall, "evil", "--port", "0", "--api-port", "0", "--json") as line:
        yield json.loads(line)["ports"]


@contextlib.contextmanager
def order_service(program: Path, dependency: int, *flags: str) -> Iterator[int]:
    """Runs it on its own policy file, with both of its dependencies at that port."""
    policy = (Path(__file__).parents[2] / "examples/order-service/policy.yaml").read_text()
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        file.write(policy.replace(":19739", f":{dependency}"))
        file.flush()
        with started(program, file.name, *flags) as port:
            yield int(port)


async def compare_order_service(program: Path, dependency: int, seconds: float,
                                until: Verdict | None = None) -> list[Tally]:
    with order_service(program, dependency) as guarded, order_service(program, dependency, "--unguarded") as unguarded:
        return await overload([http_caller(guarded), http_caller(unguarded)], seconds, until)
