// A visitor meets Seawall's own answers in headless Chromium.
import assert from "node:assert/strict";
import { join } from "node:path";
import test from "node:test";
import { openBrowser, openTab, sees } from "./operator.js";
import { openShop } from "./shop.js";

const policy = (shop, admin) => `
listen: 127.0.0.1:0
admin: {listen: "${admin}"}
workers: 1
limits:
  once: {rate: 1/1h}
dependencies:
  site: {endpoints: ["http://${shop.bank.address}"], retry: false, breaker: false, valid: {content_type: [text/html]}}
routes:
  - {prefix: /, to: site}
  - {prefix: /closed, respond: {}}
  - prefix: /api
    methods: [PUT]
    respond: {body: done}
    limits: [once]
    show_quota: true
    cors: {origins: ["http://${shop.mailer.address}"], credentials: true}
`;

test("a visitor", async (t) => {
  const shop = await openShop(t, "", policy);
  const browser = await openBrowser(t);
  const page = await openTab(t, browser, { viewport: { width: 360, height: 640 }, colorScheme: "dark" });

  // Until it has a type, the site's answer is not valid.
  const first = await page.goto(`http://${shop.address}/basket#total`, { waitUntil: "commit" });
  assert.equal(first.status(), 502);
  await sees(page, "will try again by itself");
  if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, "error-page.png") });
  Object.assign(shop.bank, { headers: { "Content-Type": "text/html" }, body: "Your basket" });

  const other = await openTab(t, browser);
  shop.mailer.headers = { "Content-Type": "text/html" };
  await other.goto(`http://${shop.mailer.address}/`);
  const put = (path) =>
    other.evaluate(async (url) => {
      const answer = await fetch(url, { method: "PUT", credentials: "include", headers: { Authorization: "Bearer x" } });
      return { status: answer.status, quota: answer.headers.get("RateLimit"), wait: answer.headers.get("Retry-After"), body: await answer.text() };
    }, `http://${shop.address}${path}`);
  assert.deepEqual(await put("/api"), { status: 200, quota: '"once";r=0', wait: null, body: "done" });
  const refused = await put("/api");
  assert.equal(JSON.parse(refused.body).reason, "rate_limited");
  assert.ok(Number(refused.wait) > 3000);
  await assert.rejects(put("/closed"), /Failed to fetch/);

  await sees(page, "Your basket");
});
