// OpenAI's own client, through the sidecar of examples/providers.yaml to mocks of two providers.
import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import http from "node:http";
import http2 from "node:http2";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json, text } from "node:stream/consumers";
import { describe, test } from "node:test";
import { fileURLToPath } from "node:url";

import OpenAI from "openai";

const example = fileURLToPath(new URL("../../examples/providers.yaml", import.meta.url));
const env = { ...process.env, FIRST_KEY: "first-key", SECOND_KEY: "second-key" };
const head = (response) => response.writeHead(200, { "Content-Type": "text/event-stream" }).flushHeaders?.();
const event = (content) => `data: ${JSON.stringify({ choices: [{ delta: { content } }] })}\n\n`;

const answers = (name) => (response, body) => {
  if (!body.stream) return response.setHeader("Content-Type", "application/json").end(`{"id": "${name}"}`);
  head(response);
  response.write(event("from "));
  setTimeout(() => response.end(`${event(name)}data: [DONE]\n\n`), 10);
};
const limits = (response) => response.writeHead(429, { "Retry-After": "200" }).end("{}");
const staysOpen = (response) => {
  head(response);
  response.write(event("open"));
};

async function provider(t, behave, protocol = http) {
  const seen = [];
  const server = protocol.createServer(async (request, response) => {
    seen.push(request.headers);
    behave(response, await json(request));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close());
  return { seen, server, port: server.address().port };
}

/** `edits` are pairs: a text of the example, and what replaces it. */
async function begin(t, behave, { protocol, edits = [] } = {}) {
  const [first, second] = [await provider(t, behave, protocol), await provider(t, answers("second"))];
  const folder = mkdtempSync(join(tmpdir(), "seawall-"));
  const policy = [
    ["listen: 127.0.0.1:8080", "listen: 127.0.0.1:0\nadmin: false\nworkers: 1"],
    ["alerts: {webhook: http://127.0.0.1:9000/alerts}", ""],
    [":9001]", `:${first.port}]${protocol === http2 ? "\n    protocol: http2" : ""}`],
    [":9002]", `:${second.port}]`],
    ...edits,
  ].reduce((made, [from, to]) => (assert.notEqual(made.replace(from, to), made), made.replace(from, to)), readFileSync(example, "utf8"));
  writeFileSync(join(folder, "policy.yaml"), policy);
  const sidecar = spawn(process.argv[2], ["run", join(folder, "policy.yaml")], { env, stdio: ["ignore", "ignore", "pipe"] });
  t.after(() => {
    sidecar.kill("SIGKILL");
    rmSync(folder, { recursive: true });
  });
  const origin = await new Promise((resolve, reject) => {
    let log = "";
    sidecar.stderr.on("data", (more) => {
      const found = (log += more).match(/listening on ([\d.]+:\d+)\s/);
      if (found) resolve(`http://${found[1]}`);
    });
    sidecar.on("exit", () => reject(new Error(log)));
  });
  const openai = new OpenAI({ apiKey: "callers-key", baseURL: `${origin}/v1`, maxRetries: 0 });
  const chat = (stream) => openai.chat.completions.create({ model: "mock", messages: [], stream });
  const streamed = async () => {
    let whole = "";
    for await (const chunk of await chat(true)) whole += chunk.choices[0].delta.content;
    return whole;
  };
  return { first, second, origin, chat, streamed };
}

const impatient = ["first_event: 10s", "first_event: 200ms"];
const unsafe = [/ {4}idempotent: true\n.*\n/, ""];
const keys = (mock) => new Set(mock.seen.map((headers) => headers.authorization));

describe("examples/providers.yaml", { concurrency: 4 }, () => {
  test("check finds nothing", () => {
    const checked = spawnSync(process.argv[2], ["check", example, "--json"], { env, encoding: "utf8" });
    assert.equal(checked.status, 0, checked.stdout + checked.stderr);
    assert.deepEqual(JSON.parse(checked.stdout).files[0].findings, []);
  });

  test("the first provider answers while it works, and the second once it refuses connections", async (t) => {
    const { first, streamed } = await begin(t, answers("first"));
    assert.equal(await streamed(), "from first");
    assert.equal(first.seen[0]["accept-encoding"], "identity");
    first.server.close();
    first.server.closeAllConnections();
    assert.equal(await streamed(), "from second");
  });

  const failures = {
    "answers 429": limits,
    "hangs after its headers": head,
    "sends only keep-alives": (response) => {
      head(response);
      const timer = setInterval(() => response.write(": wait\r\n\r\nretry: 5\n\n\n"), 20);
      response.on("close", () => clearInterval(timer));
    },
    "stops within its first event": (response) => (head(response), response.write("data: {}\r\n")),
    "sends an empty stream": (response) => response.writeHead(200, { "Content-Type": "text/event-stream", "Content-Length": 0 }).end(),
    "ends without an event": (response) => (head(response), response.end(": bye\n\n")),
  };
  for (const [name, protocol] of Object.entries({ http, http2 })) {
    for (const [what, behave] of Object.entries(failures)) {
      test(`the answer is whole when the first provider ${what}, over ${name}`, async (t) => {
        const { first, second, streamed } = await begin(t, behave, { protocol, edits: [impatient] });
        assert.equal(await streamed(), "from second");
        assert.deepEqual([keys(first), keys(second)], [new Set(["Bearer first-key"]), new Set(["Bearer second-key"])]);
      });
    }
  }

  test("so it is for a caller that speaks HTTP/2", async (t) => {
    const { origin } = await begin(t, head, { edits: [impatient] });
    const session = http2.connect(origin).on("error", () => {});
    const request = session.request({ ":method": "POST", ":path": "/v1/chat/completions" }).end('{"stream": true}');
    assert.equal(await text(request), `${event("from ")}${event("second")}data: [DONE]\n\n`);
    session.close();
  });

  test("a stream is committed once 64 KiB of it are held", async (t) => {
    const { second, chat } = await begin(t, (response) => (head(response), response.write(": wait\n".repeat(10_000))));
    (await chat(true)).controller.abort();
    assert.equal(second.seen.length, 0);
  });

  test("after a 429, calls go straight to the second provider", async (t) => {
    const { first, streamed } = await begin(t, limits);
    for (let call = 0; call < 3; ++call) assert.equal(await streamed(), "from second");
    assert.equal(first.seen.length, 1);
  });

  test("a request that is not safe to repeat is sent once", async (t) => {
    const { first, second, streamed } = await begin(t, head, { edits: [impatient, unsafe] });
    await assert.rejects(streamed, { status: 504, message: /first_event/ });
    assert.deepEqual([first.seen.length, second.seen.length], [1, 0]);
  });

  test("its 429 falls back only if the policy says that nothing was processed", async (t) => {
    await assert.rejects((await begin(t, limits, { edits: [unsafe] })).streamed, { status: 429 });
    const { streamed } = await begin(t, limits, { edits: [unsafe, ["streams: 500", "unprocessed: [429]"]] });
    assert.equal(await streamed(), "from second");
  });

  test("streams past the maximum are never sent to the first provider, and plain calls still are", async (t) => {
    const behave = (response, body) => (body.stream ? staysOpen : answers("first"))(response, body);
    const { first, second, chat } = await begin(t, behave, { edits: [["streams: 500", "streams: 3"]] });
    const open = await Promise.all(Array.from({ length: 8 }, () => chat(true)));
    assert.deepEqual([first.seen.length, second.seen.length], [3, 5]);
    assert.equal((await chat(false)).id, "first");
    for (const stream of open) stream.controller.abort();
  });
});
