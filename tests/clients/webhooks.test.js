// The Standard Webhooks project's own library verifies what a queue signs.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { on, once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { Webhook } from "standardwebhooks";

const [current, former, own, ownFormer] = [24, 32, 64, 25].map((size) => `whsec_${randomBytes(size).toString("base64")}`);
const event = { type: "invoice.paid", data: { note: "naïve ☃" } };

test("deliveries verify with the queue's secrets, or with the customer's own", async (t) => {
  const customer = createServer().listen(0, "127.0.0.1");
  await once(customer, "listening");
  const arrivals = on(customer, "request");
  const folder = mkdtempSync(join(tmpdir(), "seawall-"));
  writeFileSync(join(folder, "policy.json"), JSON.stringify({
    listen: "127.0.0.1:0",
    admin: false,
    dependencies: { customers: { destinations: { allow: ["127.0.0.1"] } } },
    queues: { webhooks: { to: "customers", delays: ["1s"], sign: { secrets: [current, former] } } },
    routes: [{ prefix: "/", queue: "webhooks" }],
  }));
  const sidecar = spawn(process.argv[2], ["run", join(folder, "policy.json")], { stdio: ["ignore", "ignore", "pipe"] });
  t.after(() => {
    sidecar.kill("SIGKILL");
    customer.close();
    rmSync(folder, { recursive: true });
  });
  const port = await new Promise((resolve, reject) => {
    let log = "";
    sidecar.stderr.on("data", (more) => {
      const found = (log += more).match(/listening on [\d.]+:(\d+)\s/);
      if (found) resolve(Number(found[1]));
    });
    sidecar.on("exit", () => reject(new Error(log)));
  });

  async function send(headers) {
    const answer = await fetch(`http://127.0.0.1:${port}/`, {
      method: "POST",
      body: JSON.stringify(event),
      headers: { "Seawall-Destination": `http://127.0.0.1:${customer.address().port}/hook`, ...headers },
    });
    assert.equal(answer.status, 202, await answer.text());
  }
  async function receive(status) {
    const [request, response] = (await arrivals.next()).value;
    const body = await text(request);
    response.writeHead(status).end();
    assert.doesNotMatch(request.rawHeaders.join(), /whsec_|secret/i);
    return { headers: request.headers, verify: (secret) => new Webhook(secret).verify(body, request.headers) };
  }

  await send({ "Webhook-Timestamp": "1", "Webhook-Signature": "v1,stale" });
  const [first, again] = [await receive(503), await receive(204)];
  for (const each of [first, again]) for (const secret of [current, former]) assert.deepEqual(each.verify(secret), event);
  assert.throws(() => first.verify(own));
  assert.equal(again.headers["webhook-id"], first.headers["webhook-id"]);
  assert.ok(Number(again.headers["webhook-timestamp"]) > Number(first.headers["webhook-timestamp"]));

  await send({ "Seawall-Signing-Secret": `${own} ${ownFormer}` });
  const theirs = await receive(204);
  for (const secret of [own, ownFormer]) assert.deepEqual(theirs.verify(secret), event);
  assert.throws(() => theirs.verify(current));
  assert.notEqual(theirs.headers["webhook-id"], first.headers["webhook-id"]);

  await send({ "Webhook-Id": "evt_17" });
  const named = await receive(204);
  assert.equal(named.headers["webhook-id"], "evt_17");
  assert.deepEqual(named.verify(current), event);
});
