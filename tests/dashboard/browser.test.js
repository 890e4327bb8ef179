// An operator uses the dashboard in headless Chromium.
import assert from "node:assert/strict";
import { once } from "node:events";
import { appendFile } from "node:fs/promises";
import { connect } from "node:net";
import { join } from "node:path";
import test from "node:test";
import { button, expand, openBrowser, openTab, partsOf, press, sees } from "./operator.js";
import { eventually, openShop } from "./shop.js";

const token = "a-token-of-some-length";

const openPage = async (t) => openTab(t, await openBrowser(t), { httpCredentials: { username: "anyone", password: token } });

test("the dashboard", async (t) => {
  const shop = await openShop(t, token);
  const page = await openPage(t);

  const complaints = [];
  const origins = new Set();
  page.on("pageerror", (error) => complaints.push(error.message));
  // The test itself stops the sidecar, and reads a chart's pixels.
  const expected = /Failed to load resource|willReadFrequently/;
  page.on("console", (message) => expected.test(message.text()) || complaints.push(message.text()));
  page.on("request", (request) => origins.add(new URL(request.url()).origin));

  const { region, row, concerns, timeline, dialog } = partsOf(page);
  const whilePaying = async (watch) => {
    const paying = setInterval(() => shop.call("/pay").catch(() => {}), 25);
    await watch().finally(() => clearInterval(paying));
  };
  const bank = row("Dependencies", "bank");

  await page.goto(`http://${shop.admin}/`);

  await t.test("shows a breaker open, and recover", () =>
    whilePaying(async () => {
      await sees(concerns, "All is well");
      await sees(bank, "100% served");
      shop.bank.status = 500;
      await sees(concerns, "bank is failing");
      await sees(concerns, /\/pay: .*refused/);
      await sees(bank, /Open, probe in 1 s/);
      await sees(timeline, "bank: opened after 6 failures in a row; next probe in 1 s");
      assert.equal(await page.title(), "bank is failing · Seawall");
      assert.equal(await region("Dependencies").getByRole("article").first().getAttribute("aria-label"), "bank");
      await sees(row("Routes", "/pay"), /MTTF\d+ s/);

      shop.bank.status = 200;
      await sees(bank, /^Closed$/);
      await sees(timeline, "bank: closed after its probes succeeded");
      await sees(row("Routes", "/pay"), /MTTR\d+ s/);
    }),
  );

  await t.test("still has the outage in its charts after a reload", async () => {
    await page.reload();
    await expand(bank);
    await page.waitForFunction(() => {
      const canvas = document.querySelector('[data-part="dependency=bank"] canvas');
      const pixels = canvas?.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data ?? [];
      const [red, green] = getComputedStyle(document.querySelector(".key .refused")).backgroundColor.match(/\d+/g);
      return pixels.some((value, at) => at % 4 === 0 && value === +red && pixels[at + 1] === +green);
    });
    await sees(timeline, "bank: opened after");
  });

  await t.test("forces a breaker by button, but only once that is confirmed", async () => {
    await button(bank, "Force open").click();
    await sees(dialog, `seawall breaker open bank --admin ${shop.admin}`);
    await button(dialog, "Cancel").click();
    assert.equal(await shop.call("/pay"), 200);

    await press(bank, "Force open");
    assert.equal(await shop.call("/pay"), 503);
    await sees(concerns, "bank has its breaker forced open");
    await sees(timeline, "bank: breaker forced open through the admin port");
  });

  await t.test("releases it by keyboard, and keeps the focus while figures change", async () => {
    await button(concerns, "Release").focus();
    await page.waitForResponse(/api\/events/);
    await page.keyboard.press("Enter");
    await dialog.waitFor();
    for (const key of ["Tab", "Enter"]) await page.keyboard.press(key);
    await sees(bank, /^Closed$/);
    assert.equal(await shop.call("/pay"), 200);
  });

  await t.test("drains an endpoint, and says why it will not drain the last", async () => {
    const search = row("Dependencies", "search");
    await expand(search);
    await press(search, "Drain");
    for (let i = 0; i < 4; ++i) await shop.call("/search");
    assert.deepEqual(shop.search.map(({ requests }) => requests), [0, 4]);

    await sees(search, "Drained");
    await button(search, "Drain").click();
    await button(dialog, "Drain").click();
    await sees(dialog, "too few endpoints would be left");
    await page.keyboard.press("Escape");
    await press(concerns, `Restore ${shop.search[0].address}`);
  });

  await t.test("starts and stops fault injection", async () => {
    await press(row("Dependencies", "search"), "Inject faults");
    await press(concerns, "Stop injecting");
    assert.equal(await shop.call("/search"), 200);
  });

  await t.test("pauses a queue, and retries a message from quarantine", async () => {
    const mail = row("Queues", "mail");
    await expand(mail);
    await press(mail, "Pause");
    shop.mailer.status = 422;
    assert.equal(await shop.call("/mail/welcome?token=secret-query", { method: "POST" }), 202);
    await sees(concerns, "Waiting: 1");
    assert.equal(shop.mailer.requests, 0);
    await press(concerns, "Resume");

    await sees(mail, "POST /mail/welcome");
    assert.doesNotMatch(await page.content(), /secret-/);
    shop.mailer.status = 200;
    await press(mail, "Retry");
    await eventually(() => shop.mailer.requests === 2);
  });

  await t.test("shows a caller's key as text, or not at all", async () => {
    const markup = "<img src=x onerror=alert(1)>";
    for (let i = 0; i < 3; ++i) await shop.call("/users", { headers: { User: markup } });
    for (let i = 0; i < 3; ++i) await shop.call("/keys", { headers: { "Api-Key": "secret-key" } });
    await sees(row("Rate limits", "per-user"), markup);
    await sees(row("Rate limits", "per-key"), /^#[0-9a-f]{8}$/);
    await sees(row("Rate limits", "on-trial"), "Observing: would have refused");
    assert.equal(await page.locator("main img").count(), 0);
    assert.doesNotMatch(await page.content(), /secret-/);
  });

  await t.test("fits a phone, and can be dark", async () => {
    await page.setViewportSize({ width: 360, height: 740 });
    await page.waitForFunction(() => document.documentElement.scrollWidth <= 360);
    const brightness = () => page.evaluate(() => +getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]);
    assert.ok((await brightness()) > 200);
    await page.emulateMedia({ colorScheme: "dark" });
    assert.ok((await brightness()) < 50);
    await button(page, "Switch between light and dark").click();
    assert.ok((await brightness()) > 200);
  });

  await t.test("says when the sidecar is gone, and follows the next one", async () => {
    await shop.stop();
    await page.getByRole("heading", { name: "Cannot reach Seawall" }).waitFor();
    assert.ok(await button(bank, "Force open").isDisabled());

    await shop.start();
    await press(bank, "Force closed");
    await sees(timeline, "bank: breaker forced closed");
    assert.equal(await timeline.getByText("opened after").count(), 0);
  });

  await t.test("broke no rule of its security policy, and asked nothing of anyone else", () => {
    assert.deepEqual(complaints, []);
    assert.deepEqual([...origins], [`http://${shop.admin}`]);
  });
});

const untunedPolicy = (shop, admin) => `
listen: 127.0.0.1:0
admin: {listen: "${admin}"}
workers: 1
dependencies:
  site: {endpoints: ["http://${shop.bank.address}"]}
  search: {endpoints: ["http://${shop.search[0].address}", "http://${shop.search[1].address}"]}
routes: [{prefix: /, to: site}, {prefix: /search, to: search}]
`;

test("the page, the terminal and the metrics tell what the automatic guards do", async (t) => {
  const shop = await openShop(t, "", untunedPolicy);
  const page = await openPage(t);
  await page.goto(`http://${shop.admin}/`);
  const main = page.getByRole("main");
  const row = (name) => page.getByRole("region", { name: "Dependencies" }).getByRole("article", { name, exact: true });
  const terminal = (pattern) => eventually(async () => pattern.test((await shop.command("status")).out));
  const metrics = async () => (await fetch(`http://${shop.admin}/metrics`)).text();
  const calling = setInterval(() => ["/", "/reports/17", "/search"].forEach((path) => shop.call(path).catch(() => {})), 25);
  t.after(() => clearInterval(calling));

  await expand(row("site"));
  await sees(row("site"), "no limit needed");
  await terminal(/^site +closed \(auto\) +\d+, no limit \(auto\)/m);

  shop.bank.broken = /^\/reports/;
  await sees(main, /site is failing for .*\/reports\/\*/);
  await sees(row("site"), "1 kind cut off");
  await sees(row("site").getByRole("table").first(), /\/reports\/\*/);
  await terminal(/CUT OFF\nsite +.*\/reports\/\*$/m);
  await eventually(() => /site: cut off .*\/reports\/\* after/.test(shop.log));
  assert.match(await metrics(), /^seawall_breaker_kinds_cut_off{dependency="site"} 1$/m);
  assert.doesNotMatch(await metrics(), /reports/);
  assert.equal(await shop.call("/"), 200);

  shop.bank.broken = /^$/;
  await sees(row("site"), /^Closed$/);
  await sees(page.getByRole("complementary", { name: "Timeline" }), "is let through again");

  shop.search[1].delay = 1000;
  await expand(row("search"));
  await sees(row("search"), "Avoided");
  await sees(main, "search has 1 of 2 endpoints doing poorly");
  await terminal(new RegExp(`${shop.search[1].address} +search +avoided`));
});

// The bank's server stands in for a store that speaks no Redis and for an issuer without keys, and the mailer's for a collector.
const troubledPolicy = (shop, admin) => `
listen: {web: "127.0.0.1:0", db: "unix:${shop.folder}/db.sock"}
admin: {listen: "${admin}"}
workers: 1
store: redis://${shop.bank.address}
traces: {collector: "http://${shop.mailer.address}", sample: 100%}
identity: {jwt: {jwks_url: "http://${shop.bank.address}/keys", issuer: us, audience: shop}}
limits: {all: {rate: 1000/s}}
dependencies:
  search:
    endpoints: ["http://${shop.search[0].address}", "http://${shop.search[1].address}"]
    health: {path: /, every: 100ms, timeout: 30s}
  ledger: {discover: {file: missing.txt}}
  db: {endpoints: ["tcp://${shop.search[0].address}"], timeout: {idle: 1h}}
  app:
    run: {command: ["${process.execPath}", -e, "http.createServer((_, r) => r.end()).listen(process.env.PORT, '127.0.0.1')"]}
routes:
  - {listener: web, prefix: /, to: search, limits: [all]}
  - {listener: db, to: db}
`;

test("the page and the terminal tell of everything else that a sidecar keeps up", async (t) => {
  const shop = await openShop(t, "", troubledPolicy);
  shop.search[1].status = 500;
  shop.mailer.status = 400;
  const page = await openPage(t);
  await page.goto(`http://${shop.admin}/`);
  const main = page.getByRole("main");
  const app = page.getByRole("region", { name: "Dependencies" }).getByRole("article", { name: "app" });
  const bothSay = async (pattern) => {
    await sees(main, pattern);
    await eventually(async () => pattern.test((await shop.command("status")).out));
  };

  const tunnel = connect(join(shop.folder, "db.sock")).on("error", () => {});
  t.after(() => tunnel.destroy());
  await once(tunnel, "connect");
  await shop.call("/");
  for (const name of ["db", "app", "search"]) await expand(main.getByRole("article", { name, exact: true }).first());
  for (const pattern of [
    /search has 1 of 2 endpoints healthy/,
    /unhealthy/i,
    /Discovery of ledger fails/,
    /The shared store cannot be used/,
    /The keys for tokens cannot be fetched/,
    /Seawall cannot deliver its traces/,
    /0 sent, \d+ waiting, [1-9]\d* dropped/,
    /db\.sock, TCP/,
    /1 open/,
    /1 of 1 serving/,
  ]) {
    await bothSay(pattern);
  }

  await press(app, "Restart replicas");
  await bothSay(/every replica runs release 2/);

  await press(main, "Reload policy");
  await bothSay(/1 applied, 0 refused/);
  await appendFile(join(shop.folder, "policy.yaml"), "rootes: []");
  await button(main, "Reload policy").click();
  await page.locator("#proceed").click();
  await sees(page.getByRole("dialog"), /Not done: kept the old policy: .*rootes/);
  await page.keyboard.press("Escape");
  await bothSay(/The new policy was refused/);
});
