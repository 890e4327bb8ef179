"""examples/procurement.yaml under 600 concurrent users, while each outside service fails in turn.

The file's ports are rewritten and its long waits are scaled down, as SCALED lists.
Its limits, bulkheads, attempt counts and routes run as written. The run is shorter than the limits' minute.
This one process plays the users and the application. If a busy machine holds it up, the application really is
overloaded, so a bid that is shed just then is excused, and the summary says how many were.
"""
import asyncio
import collections
import itertools
import json
import os
import random
import re
import resource
import tempfile
import time
import unittest
from pathlib import Path

from issuer import SECRET, token
from testbed import PROJECT, SEAWALL

EXAMPLE = PROJECT / "examples/procurement.yaml"

SCALED = {
    "backoff: 2s, max_backoff: 30s": "backoff: 100ms, max_backoff: 1s",
    "open_for: 30s}": "open_for: 1s}",
    "open_for: 60s}": "open_for: 1s}\n    timeout: {attempt: 1s}",  # from the default of 10 s
    "<<: *payments": "<<: *payments\n    timeout: {attempt: 10s}",  # which only the bank, that hangs, has need of
    "retention: 7d}": "retention: 7d, delays: [1s]}",  # from 10 s and up
    "retention: 3d}": "retention: 3d, delays: [1s]}",
    "to: reports, rate: 5/1m": "to: reports, rate: 5/1s",
    "to: crm, rate: 20/1m": "to: crm, rate: 200/1s",
    "delays: [2s, 8s, 30s, 60s]": "delays: [1s]",
    "rate: 2/1m": "rate: 2/1s",
}
USERS, TENANTS, THINKING, OUTAGE = 600, 30, 3.0, 3.5
PORTS = {"app": 9001, "messaging": 9002, "crm": 9003, "bank": 9004, "gift-cards": 9005, "alerts": 9100}
FAULTS = {"messaging": "is slow and then fails", "crm": "drops connections", "bank": "hangs", "gift-cards": "fails"}
NOTIFICATIONS = ["email", "sms", "crm", "gift-cards"]

Message = collections.namedtuple("Message", "words headers body")
Answer = collections.namedtuple("Answer", "status headers body")


async def read_message(reader):
    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().split("\r\n")[:-2]
    headers = {name.lower(): value for name, value in (line.split(": ", 1) for line in lines)}
    return Message(first.split(), headers, await reader.readexactly(int(headers.get("content-length", 0))))


class Client:
    """Keeps its connections, and opens another when all are busy."""

    def __init__(self, port, claims=None, secret=SECRET):
        self.port, self.idle = port, []
        self.signed = f"Authorization: Bearer {token(claims, secret)}\r\n" if claims else ""

    async def ask(self, method, path):
        reader, writer = self.idle.pop() if self.idle else await asyncio.open_connection("127.0.0.1", self.port)
        writer.write(f"{method} {path} HTTP/1.1\r\nHost: localhost\r\n{self.signed}\r\n".encode())
        try:
            words, headers, body = await read_message(reader)
        except BaseException:
            writer.close()
            raise
        self.idle.append((reader, writer))
        return Answer(int(words[1]), headers, body)


class World:
    """The application, the four outside services and the webhook. Each answers with a status, or None to hang up."""

    def __init__(self):
        self.failing = None
        self.at_app = []  # (time, path, claims)
        self.called_out = []  # (path, the sidecar's answer)
        self.delivered, self.alerts = set(), []
        self.busy, self.busiest, self.failed = (collections.Counter() for _ in range(3))

    async def serve(self, name, reader, writer):
        try:
            while True:
                request = await read_message(reader)
                status = await {"app": self.app, "alerts": self.webhook}.get(name, self.outside)(name, request, reader)
                if status is None:
                    break
                writer.write(f"HTTP/1.1 {status} -\r\nContent-Length: 0\r\n\r\n".encode())
        except (asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            pass
        writer.close()

    async def app(self, _, request, __):
        method, path = request.words[:2]
        self.at_app.append((time.monotonic(), path, json.loads(request.headers.get("seawall-claims", "{}"))))
        await asyncio.sleep(0.01)
        if path.startswith("/orders/"):  # it holds its user's request while it calls out
            target = path.removeprefix("/orders")
            self.called_out.append((target, await self.outbound.ask(method, target)))
        return 200

    async def webhook(self, _, request, __):
        self.alerts += [(alert["kind"], alert.get("subject")) for alert in json.loads(request.body)["alerts"]]
        return 200

    async def outside(self, name, request, reader):
        fault = FAULTS[name] if self.failing == name else None
        self.failed[name] += fault is not None
        if fault == "hangs":  # not counted as busy: it learns late that the sidecar has given up
            await reader.read()
        if fault in ("hangs", "drops connections"):
            return None
        self.busy.update([name, "all"])
        self.busiest |= self.busy
        await asyncio.sleep(0.6 if fault == "is slow and then fails" else 0.01)
        self.busy.subtract([name, "all"])
        if fault:
            return 503
        self.delivered.add(request.words[1])
        return 200

    def served(self, **claims):
        return [(at, path) for at, path, found in self.at_app if claims.items() <= found.items()]


class Procurement(unittest.IsolatedAsyncioTestCase):
    async def asyncSetUp(self):
        asyncio.get_running_loop().set_debug(False)
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
        self.world, self.clients = World(), []
        text = EXAMPLE.read_text() + "admin: {listen: '127.0.0.1:0'}\n"
        changes = {":8080": ":0", ":8081": ":0", **SCALED}
        for name, port in PORTS.items():
            server = await asyncio.start_server(lambda *ends, name=name: self.world.serve(name, *ends), "127.0.0.1", 0, backlog=1024)
            self.addCleanup(server.close)
            changes[f":{port}"] = f":{server.sockets[0].getsockname()[1]}"
        self.assertEqual([old for old in changes if old not in text], [])
        policy = Path(self.enterContext(tempfile.TemporaryDirectory()), "procurement.yaml")
        policy.write_text(re.sub("|".join(map(re.escape, changes)), lambda found: changes[found[0]], text))

        sidecar = await asyncio.create_subprocess_exec(SEAWALL, "run", policy, stderr=asyncio.subprocess.PIPE, env=os.environ | {"JWT_SECRET": SECRET})
        self.addAsyncCleanup(self.stop, sidecar)
        log = (await sidecar.stderr.readuntil(b"(outbound)")).decode()
        self.admin, self.public, outbound = map(int, re.findall(r"(?:admin port at|listening on) \S+:(\d+)", log))
        self.log = asyncio.create_task(sidecar.stderr.read())
        self.world.outbound = self.client(outbound)

    async def stop(self, sidecar):
        for client in self.clients:
            for _, writer in client.idle:
                writer.close()
        sidecar.kill()
        await sidecar.wait()

    def client(self, *arguments):
        self.clients.append(Client(*arguments))
        return self.clients[-1]

    def user(self, name, tenant=None, secret=SECRET):
        return self.client(self.public, {"sub": name, "tenant_id": tenant or name, "exp": time.time() + 3600}, secret)

    async def eventually(self, probe):
        deadline = time.monotonic() + 60
        while not probe() and time.monotonic() < deadline:
            await asyncio.sleep(0.05)

    async def notice_stalls(self):
        while not self.over:
            due = time.monotonic() + 0.05
            await asyncio.sleep(0.05)
            if time.monotonic() - due > 0.1:
                self.stalled = time.monotonic()

    async def bid(self, client, path):
        began = time.monotonic()
        answer = await client.ask("POST", path)
        reason = json.loads(answer.body)["reason"] if answer.status != 200 else "taken"
        return "excused" if reason == "overloaded" and self.stalled > began - 2 else reason

    async def ordinary_user(self, number):
        client, chance = self.user(f"user-{number}", f"tenant-{number % TENANTS}"), random.Random(number)
        await asyncio.sleep(chance.random() * THINKING)
        for turn in itertools.count():
            if self.over:
                return
            began, mark = time.monotonic(), f"{number}-{turn}"
            bid, notice = ("POST", f"/auctions/{mark}/bids"), ("POST", f"/orders/{chance.choice(NOTIFICATIONS)}/{mark}")
            method, path = chance.choice([bid, bid, notice, ("GET", "/catalogue"), ("GET", "/orders/bank/rates")]) if turn else bid
            during = self.world.failing
            if path.endswith("/bids"):
                status = await self.bid(client, path)
                self.bids.append((path, status, during, time.monotonic() - began))
            else:
                await client.ask(method, path)
            await asyncio.sleep(began + THINKING - time.monotonic())

    async def outages(self):
        await asyncio.sleep(THINKING)
        for name in FAULTS:
            self.world.failing = name
            await asyncio.sleep(OUTAGE)
            await self.eventually(lambda: ("breaker_opened", name) in self.world.alerts)
        self.world.failing, self.over = None, True

    @staticmethod
    async def in_a_row(client, count, method="GET", path="/catalogue"):
        """A request that overload sheds has spent its quota all the same, so 429s are what is exact."""
        return [await asyncio.sleep(random.uniform(0, 0.5), await client.ask(method, path)) for _ in range(count)]

    @staticmethod
    def refusals(answers):
        return collections.Counter(json.loads(answer.body)["limit"] for answer in answers if answer.status == 429)

    async def greedy_user(self):
        client = self.user("greedy")
        runs = await asyncio.gather(*(self.in_a_row(client, 10) for _ in range(10)))
        self.assertEqual(self.refusals(itertools.chain(*runs)), {})
        more = [asyncio.create_task(client.ask("GET", "/catalogue")) for _ in range(25)]
        await self.eventually(lambda: sum(task.done() for task in more) >= 15)
        # Ten may wait for the next minute, if that begins within their timeout.
        answered = [task.result() for task in more if not task.cancel()]
        self.assertEqual(self.refusals(answered), {"per-user": max(len(answered), 15)})
        self.assertLessEqual(len(self.world.served(sub="greedy")), 100)

    async def greedy_tenant(self):
        runs = await asyncio.gather(*(self.in_a_row(self.user(f"clerk-{each}", "big"), 30) for each in range(36)))
        self.assertEqual(self.refusals(itertools.chain(*runs)), {"per-tenant": 80})
        self.assertLessEqual(len(self.world.served(tenant_id="big")), 1000)

    async def strangers(self):
        impostor = await self.in_a_row(self.user("impostor", secret="another"), 5, "POST", "/auctions/1/bids")
        self.assertEqual([answer.status for answer in impostor], [401] * 5)
        visits = await self.in_a_row(self.client(self.public), 25)
        self.assertEqual(self.refusals(visits), {"per-ip": 10})
        self.assertEqual(json.loads(visits[-1].body)["challenge"], "/captcha")
        self.assertEqual(self.world.served(sub="impostor"), [])

    async def sniper(self):
        client, began = self.user("sniper"), time.monotonic()
        fates = collections.Counter(await asyncio.gather(*(self.bid(client, "/auctions/1/bids") for _ in range(30))))
        self.assertEqual((fates["taken"] + fates["excused"], fates["rate_limited"]), (20, 10))
        self.assertLessEqual(sum(at - began < 10 for at, _ in self.world.served(sub="sniper")), 10)

    async def analyst(self):
        client = self.user("analyst")
        answers = await self.in_a_row(client, 8, "POST", "/reports") + await self.in_a_row(client, 2, "POST", "/imports")
        self.assertEqual([answer.status for answer in answers], [200] * 5 + [202] * 5)
        await self.eventually(lambda: len(self.world.served(sub="analyst")) == 10)
        self.assertCountEqual([path for _, path in self.world.served(sub="analyst")], ["/reports"] * 8 + ["/imports"] * 2)

    async def test_every_limit_holds_no_notification_is_lost_and_bids_are_unharmed(self):
        world, self.bids, self.over, self.stalled = self.world, [], False, 0
        self.assertEqual((await world.outbound.ask("GET", "/bank/rates")).status, 200)
        async with asyncio.timeout(240):
            await asyncio.gather(self.outages(), self.notice_stalls(), self.greedy_user(), self.greedy_tenant(), self.strangers(), self.sniper(),
                                 self.analyst(), *map(self.ordinary_user, range(USERS)))

        # Bids: each was taken, exactly once, through every outage.
        fates = collections.Counter(fate for _, fate, _, _ in self.bids)
        self.assertLessEqual(set(fates), {"taken", "excused"}, fates)
        arrived = collections.Counter(path for _, path, _ in world.at_app)
        self.assertEqual({arrived[path] for path, fate, *_ in self.bids if fate == "taken"}, {1})
        self.assertEqual({during for _, fate, during, _ in self.bids if fate == "taken"}, {None, *FAULTS})
        self.assertEqual(len({path.split("/")[2].split("-")[0] for path, *_ in self.bids}), USERS)

        # Notifications: each was sent or queued, and arrived in the end. The bank's last rates covered for it.
        owed = {"/" + target.rsplit("/", 1)[1] for target, _ in world.called_out}
        await self.eventually(lambda: owed <= world.delivered)
        self.assertEqual(owed - world.delivered, set())
        ways = {(target.split("/")[1], answer.status, answer.headers.get("seawall-fallback")) for target, answer in world.called_out}
        self.assertEqual(ways, {("bank", 200, None), ("bank", 200, "stale"), *((kind, 200, None) for kind in NOTIFICATIONS),
                                *((kind, 202, "queue") for kind in NOTIFICATIONS)})
        queues = json.loads((await self.client(self.admin).ask("GET", "/api/status")).body)["queues"]
        self.assertEqual({queue["quarantined"] for queue in queues.values()}, {0})

        # Bulkheads and alerts.
        self.assertLessEqual(world.busiest.pop("all"), 20)
        self.assertEqual(max(world.busiest.values()), 10)
        self.assertLessEqual({("limit_refusing", "per-tenant"), *(("breaker_opened", name) for name in FAULTS)}, set(world.alerts))

        took = sorted(seconds for *_, seconds in self.bids)
        queued = sum(answer.status == 202 for _, answer in world.called_out)
        print(f"{len(world.at_app)} requests served; bids {dict(fates)}, 99% within {took[len(took) * 99 // 100]:.2f} s; "
              f"{len(owed) - 1} notifications, {queued} through a queue; failed calls to outside services: {dict(world.failed)}")


if __name__ == "__main__":
    unittest.main()
