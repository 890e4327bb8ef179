// The page tells the truth about each sort of outage. How soon it does is tested in virtual time, in tests/admin.
import assert from "node:assert/strict";
import test from "node:test";
import { button, lookAt, openBrowser, openTab, partsOf, press, sees } from "./operator.js";
import { eventually, openShop } from "./shop.js";

const policy = (shop, admin) => `
listen: 127.0.0.1:0
admin: {listen: "${admin}"}
workers: 1
trusted_proxies: [127.0.0.1/32]
limits:
  per-address: {rate: 1/1h, key: ip}
  overall: {rate: 1/1h}
dependencies:
  bank: {endpoints: ["http://${shop.bank.address}"]}
  plain: {endpoints: ["http://${shop.bank.address}"], breaker: false, bulkhead: false}
  mailer: {endpoints: ["http://${shop.mailer.address}"], breaker: false}
  search:
    endpoints: ["http://${shop.search[0].address}", "http://${shop.search[1].address}"]
    health: {path: /, every: 100ms, timeout: 30s}
queues:
  mail: {to: mailer}
routes:
  - {prefix: /pay, to: bank}
  - {prefix: /a, to: plain}
  - {prefix: /b, to: plain}
  - {prefix: /login, to: bank, limits: [per-address]}
  - {prefix: /export, to: bank, limits: [overall]}
  - {prefix: /search, to: search}
  - {prefix: /mail, queue: mail}
`;

test("outages", async (all) => {
  const browser = await openBrowser(all);
  const scene = (name, play) =>
    all.test(name, async (t) => {
      const shop = await openShop(t, "", policy);
      const page = await openTab(t, browser);
      await page.goto(`http://${shop.admin}/`);
      const parts = partsOf(page);
      const began = { at: Date.now() };
      const says = async (health, headline) => {
        await parts.concerns.locator(`article:first-child.${health}`).getByRole("heading", { name: headline }).waitFor();
        await sees(page.getByRole("banner"), new RegExp(`^${health}$`, "i"));
        t.diagnostic(`${health} after ${Date.now() - began.at} ms`);
      };
      const whenWell = async (path) => {
        await eventually(async () => (await shop.status()).routes[path].recent.served >= 40);
        await says("healthy", "All is well");
        began.at = Date.now();
      };
      await play({ t, shop, page, says, whenWell, ...parts });
    });

  await scene("a hang that callers leave after 500 ms is failing", async ({ shop, page, says, whenWell, row, concerns }) => {
    const callers = shop.keepCalling(["/a", "/search"]);
    await whenWell("/a");
    await lookAt(page, "healthy");
    await whenWell("/a");
    callers.patience = 500;
    shop.bank.hangs = true;
    await says("failing", "plain is not answering");
    await sees(concerns, /\/a: .*gave up waiting/);
    await sees(row("Routes", "/a"), /Available\d\d?(\.\d+)?%/);
    await lookAt(page, "outage");
  });

  await scene("a hang that callers wait out is failing", async ({ shop, says, whenWell, row }) => {
    shop.keepCalling(["/a"]);
    await whenWell("/a");
    shop.bank.hangs = true;
    await says("failing", "plain is not answering");
    await sees(row("Routes", "/a"), /\d+ unanswered/);
    assert.equal((await shop.status()).routes["/a"].outcomes.timeout, 0);
  });

  await scene("streams that their callers end are served", async ({ shop, says, row }) => {
    shop.bank.streams = true;
    const streams = await Promise.all([...Array(8)].map(() => fetch(`http://${shop.address}/pay`)));
    const opened = (await shop.status()).uptime_ms;
    await eventually(async () => (await shop.status()).uptime_ms > opened + 2500);
    assert.equal((await shop.status()).routes["/pay"].unanswered, 0);
    for (const stream of streams) await stream.body.cancel();
    await sees(row("Routes", "/pay"), "100% served");
    await says("healthy", "All is well");
  });

  for (const [status, headers] of [[409, {}], [429, { "Retry-After": "3600" }]]) {
    await scene(`a queue that gets only ${status} is a concern`, async ({ shop, says, row, concerns }) => {
      Object.assign(shop.mailer, { status, headers });
      for (let i = 0; i < 3; ++i) assert.equal(await shop.call("/mail", { method: "POST" }), 202);
      await says("degraded", `Queue mail delivers nothing: mailer answered ${status}`);
      await sees(row("Queues", "mail"), "Stalled");
      if (status === 429) await sees(concerns, /tried again in \d+ min/);
      assert.match((await shop.command("status")).out, /^mail +stalled +3 /m);
      assert.match((await shop.command("queue list mail")).out, /NEXT TRY.*\n\S+ +waiting +\S+Z +\d+ +\S+Z +POST \/mail/);
    });
  }

  await scene("one endpoint drained and the other unhealthy is failing, until Restore", async ({ shop, page, says, concerns }) => {
    assert.equal((await shop.command(`endpoint drain search ${shop.search[0].address}`)).code, 0);
    shop.search[1].status = 500;
    await says("failing", "search has 2 of 2 endpoints out");
    assert.equal(await shop.call("/search"), 503);
    assert.doesNotMatch(await page.content(), /The rest take/);
    await press(concerns, `Restore ${shop.search[0].address}`);
    assert.equal(await shop.call("/search"), 200);
  });

  await scene("every call failing with the breaker forced closed is failing", async ({ shop, says, concerns }) => {
    await shop.command("breaker close bank");
    shop.bank.status = 500;
    shop.keepCalling(["/pay"]);
    await says("failing", "100% of calls to bank fail");
    await button(concerns.getByRole("article").first(), "Release").waitFor();
  });

  await scene("one route of two failing wholly is failing", async ({ shop, says }) => {
    shop.bank.broken = /^\/b/;
    shop.keepCalling(["/a", "/a", "/a", "/b"]);
    await says("failing", /of calls to plain fail/);
    assert.deepEqual(Object.values((await shop.status()).routes).slice(1, 3).map(({ health }) => health), ["healthy", "failing"]);
  });

  await scene("requests that match no route are shown, and a concern", async ({ shop, says, row, region }) => {
    shop.keepCalling(["/nowhere"]);
    await says("failing", "Requests match no route");
    await sees(row("Routes", "No route"), "100% refused");
    await sees(region("All traffic"), "100% refused");
    assert.match((await shop.command("status")).out, /^\(no route\) .*100% refused/m);
  });

  await scene("an outage of two routes, and a restart that ends a forced state, are in the timeline", async ({ shop, page, whenWell, timeline }) => {
    const callers = shop.keepCalling(["/a", "/b"]);
    await whenWell("/a");
    shop.bank.status = 500;
    for (const route of ["/a", "/b"]) await sees(timeline, new RegExp(`${route}.*: failing`));
    shop.bank.status = 200;
    for (const route of ["/a", "/b"]) await sees(timeline, new RegExp(`${route}.*: recovered after`));
    callers.stop();

    await shop.command("breaker open bank");
    await sees(page, "bank has its breaker forced open");
    await shop.stop();
    await sees(page, "Cannot reach Seawall");
    await shop.start();
    await sees(timeline, "the restart ended bank's breaker being forced open");
    await page.reload();
    await sees(timeline, "started, with no breaker forced and no endpoint drained");
  });

  await scene("a flooder is shown by its address and is no concern, unlike a limit that all share", async ({ shop, says, row }) => {
    for (let i = 0; i < 20; ++i) {
      for (const from of ["203.0.113.7", `2001:db8:1:2::${i + 1}`]) await shop.call("/login", { headers: { "X-Forwarded-For": from } });
    }
    for (const key of ["203.0.113.7", "2001:db8:1:2::/64"]) {
      await sees(row("Rate limits", "per-address"), key);
      assert.ok((await shop.command("status")).out.includes(`${key} (`));
    }
    assert.deepEqual((await shop.status()).concerns, []);
    shop.keepCalling(["/export"]);
    await says("failing", "The limit overall is turning callers away");
  });
});
