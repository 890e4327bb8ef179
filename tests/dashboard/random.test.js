// A few seeded outages on real sockets. tests/admin draws many more in virtual time.
import assert from "node:assert/strict";
import test from "node:test";
import { eventually, openShop } from "./shop.js";

const policy = (shop, admin) => `
listen: 127.0.0.1:0
admin: {listen: "${admin}"}
workers: 2
dependencies:
  search:
    endpoints: ["http://${shop.search[0].address}", "http://${shop.search[1].address}"]
    faults: {errors: 100%}
  bank: {endpoints: ["http://${shop.bank.address}"]}
routes: [{prefix: /search, to: search}, {prefix: /pay, to: bank}]
`;

const both = (shop, change) => shop.search.forEach((each) => Object.assign(each, change));

// Each fails every call to `search`, and these words would be true of it.
const faults = [
  [(shop) => both(shop, { status: 500 }), /^search is failing|of calls to search fail/],
  [(shop) => both(shop, { hangs: true }), /^search is (failing|not answering)/],
  [(shop) => shop.command("breaker open search"), /^search has its breaker forced open/],
  [(shop) => shop.command("faults start search"), /injected into search|^search is failing/],
];
// None of these fails a call.
const distractions = [
  (shop) => shop.command("breaker close search"),
  (shop) => shop.command("breaker close bank"),
  (shop) => shop.command(`endpoint drain search ${shop.search[0].address}`),
];

test("random outages", { concurrency: true }, async (all) => {
  const draw = (seed) =>
    all.test(`seed ${seed}`, async (t) => {
      let state = seed;
      const below = (limit) => Math.floor(((state = (state * 48271 + 12345) % 2147483647) / 7) % limit);
      const shop = await openShop(t, "", policy);
      const callers = shop.keepCalling(["/search", "/search", "/pay"], 100);
      await eventually(async () => (await shop.status()).routes["/search"].recent.served >= 20);
      for (const distract of distractions) if (below(2)) await distract(shop);
      callers.patience = [500, 60_000][below(2)];
      const [cause, words] = faults[seed % faults.length];
      await cause(shop);

      // By the sidecar's own clock, and once it has had the calls to judge by.
      const { uptime_ms: began, dependencies } = await shop.status();
      const status = await eventually(async () => {
        const now = await shop.status();
        return now.uptime_ms >= began + 5000 && now.dependencies.search.calls >= dependencies.search.calls + 80 && now;
      });
      assert.equal(status.health, "failing");
      assert.match(status.concerns[0].what, words);
    });
  await Promise.all([1, 2, 3, 4].map(draw));
});
