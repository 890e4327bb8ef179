// Working in the page: a long quarantine, a large policy, a keyboard, a phone, and the demo.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import test from "node:test";
import { button, expand, lookAt, openBrowser, openTab, partsOf, press, sees } from "./operator.js";
import { eventually, openShop, patience, seawall } from "./shop.js";

const numbers = (length) => [...Array(length).keys()];

const largePolicy = (shop, admin) => `
listen: 127.0.0.1:0
admin: {listen: "${admin}"}
workers: 1
dependencies:
${numbers(40).map((n) => `  service-${n}: {endpoints: ["http://${shop.bank.address}"], retry: false, breaker: {failures: 2, open_for: 1h}}`).join("\n")}
routes:
${numbers(100).map((n) => `  - {prefix: /page-${n}, to: service-${n % 40}}`).join("\n")}
`;

const canaryPolicy = (shop, admin) => `
listen: 127.0.0.1:0
admin: {listen: "${admin}"}
dependencies:
  bank: {endpoints: ["http://${shop.bank.address}"]}
  bank-next: {endpoints: ["http://${shop.mailer.address}"]}
routes: [{prefix: /pay, to: bank, canary: {to: bank-next, share: 25%, steps: [100%]}}]
`;

test("operating", async (all) => {
  const browser = await openBrowser(all);
  const visit = async (t, policy, options) => {
    const shop = await openShop(t, "", policy);
    const page = await openTab(t, browser, options);
    if (options?.hasTouch) await page.clock.install();
    await page.goto(`http://${shop.admin}/`);
    return { shop, page, ...partsOf(page) };
  };

  await all.test("26 messages in quarantine can all be reached and dealt with", async (t) => {
    const { shop, page, row, concerns } = await visit(t);
    Object.assign(shop.mailer, { status: 422, body: "<b>no such mailbox</b>" });
    for (const n of numbers(26)) assert.equal(await shop.call(`/mail/${n}`, { method: "POST" }), 202);
    const list = row("Queues", "mail").getByRole("group", { name: "In quarantine" });
    const seen = new Set();
    for (const span of ["1 to 10", "11 to 20", "21 to 26"]) {
      if (seen.size > 0) await button(list, "Newer").click();
      await sees(list, `${span} of 26`);
      for (const text of await list.getByRole("listitem").allInnerTexts()) {
        assert.match(text, /mailer answered 422\s+.*\d\d:\d\d:\d\d, after 1 try/);
        seen.add(/POST \S+/.exec(text)[0]);
      }
    }
    assert.equal(seen.size, 26);
    await button(list, "Answer").first().click();
    await sees(list, "<b>no such mailbox</b>");
    await lookAt(page, "quarantine");

    shop.mailer.status = 200;
    await press(list, "Retry");
    for (let left = 25; left > 20; --left) {
      await sees(list, `21 to ${left} of ${left}`);
      await eventually(async () => (await list.getByRole("listitem").count()) === left - 20);
      await press(list, "Drop");
    }
    await sees(list, "11 to 20 of 20");
    await press(concerns, "Retry all");
    await sees(concerns, "All is well");
    await eventually(async () => (await shop.status()).queues.mail.delivered === 21);
  });

  await all.test("a canary shows both sides, and can be rolled back and tried again", async (t) => {
    const { shop, page, region, concerns } = await visit(t, canaryPolicy);
    assert.equal(await shop.call("/pay"), 200);
    await sees(region("Canaries").getByRole("row", { name: "bank (main)" }), "75%");
    await sees(region("Canaries").getByRole("row", { name: "bank-next (canary)" }), "25%");
    await press(region("Canaries"), "Roll back");
    await sees(concerns, "The canary bank-next of route /pay was rolled back");
    await lookAt(page, "canary");
    await press(concerns, "Try again");
    await sees(region("Canaries"), "the next step is 100%");
  });

  await all.test("40 dependencies and 100 routes can be navigated", async (t) => {
    const { shop, page, row, region, concerns } = await visit(t, largePolicy);
    const height = () => page.evaluate(() => document.documentElement.scrollHeight);
    const rowsOf = (section) => region(section).getByRole("article").count();
    await button(region("Routes"), "Show all 100").waitFor();
    await lookAt(page, "large");
    assert.ok((await height()) < 2200);

    shop.bank.status = 500;
    for (const n of numbers(300)) await shop.call(`/page-${n % 100}`);
    await sees(concerns, "40 dependencies are failing");
    assert.equal(await concerns.getByRole("article").count(), 1);
    await lookAt(page, "large-outage");
    assert.ok((await height()) < 3600);

    const filter = page.getByRole("searchbox");
    await filter.pressSequentially("SERVICE-39");
    await row("Routes", "/page-79").waitFor();
    assert.deepEqual([await rowsOf("Dependencies"), await rowsOf("Routes")], [1, 2]);
    await filter.fill("nothing");
    await sees(page, "No name matches the filter");

    await concerns.getByRole("button", { name: "service-" }).last().click();
    const reached = region("Dependencies").getByRole("article").filter({ has: page.locator(":focus") });
    await button(reached, "Force open").waitFor();
    const { y } = await reached.boundingBox();
    assert.ok(y >= 0 && y < 900);
    await button(concerns, "32 more").click();
    assert.equal(await rowsOf("Dependencies"), 40);

    const { out } = await shop.command("status");
    assert.match(out, /^FAILING: 40 dependencies are failing\n  Which +service-.* and 32 more$/m);
    assert.ok(out.split("\n").length < 90, out);
    assert.equal((await shop.command("status --all")).out.match(/^\/page-\d+ /gm).length, 100);
    assert.equal((await shop.command("status --filter service-39")).out.match(/^\/page-\d+ /gm).length, 2);
  });

  await all.test("an action by keyboard keeps the focus", async (t) => {
    const { shop, page, row, concerns, dialog } = await visit(t);
    const byKeyboard = async () => {
      await page.keyboard.press("Enter");
      await dialog.waitFor();
      for (const key of ["Tab", "Enter"]) await page.keyboard.press(key);
    };
    const bank = row("Dependencies", "bank");
    await expand(bank);
    await button(bank, "Force open").focus();
    await byKeyboard();
    await button(bank, "Release").and(page.locator(":focus")).waitFor();

    await button(concerns, "Release").focus();
    await byKeyboard();
    await sees(concerns, "All is well");
    await concerns.and(page.locator(":focus")).waitFor();

    await shop.command(`endpoint drain search ${shop.search[0].address}`);
    await sees(row("Dependencies", "search"), "Drained");
    await button(row("Dependencies", "search"), "Drain").focus();
    await byKeyboard();
    await sees(dialog, "Not done");
    assert.equal(await dialog.locator(":focus").count(), 1);
  });

  await all.test("a double tap does not pass the confirmation", async (t) => {
    const { shop, page, row, dialog } = await visit(t, undefined, { hasTouch: true, viewport: { width: 390, height: 800 } });
    const bank = row("Dependencies", "bank");
    await expand(bank);
    const posted = [];
    page.on("request", (request) => request.method() === "POST" && posted.push(request.url()));
    // The page's clock stands still, so the second tap is quick however slow this machine is.
    await page.clock.pauseAt((await page.evaluate(() => Date.now())) + patience);
    await button(bank, "Force open").evaluate((pressed) => Object.assign(pressed, { disabled: false }).click());
    const { x, y, width, height } = await dialog.locator("#proceed").boundingBox();
    await page.touchscreen.tap(x + width / 2, y + height / 2);
    assert.equal(await dialog.locator("#proceed").getAttribute("aria-disabled"), "false");
    assert.deepEqual([await dialog.isVisible(), posted], [true, []]);

    await page.clock.resume();
    await dialog.locator("#proceed").tap();
    await eventually(async () => (await shop.call("/pay")) === 503);
  });

  await all.test("the demo in a terminal serves a page with no dead button until it is interrupted", async (t) => {
    const inTerminal = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";
    const demo = spawn("python3", ["-c", inTerminal, seawall, "demo", "--quick"], { timeout: 3 * patience });
    t.after(() => demo.kill());
    let shown = "";
    demo.stdout.on("data", (bytes) => (shown += bytes));
    const address = await eventually(() => /until you press Ctrl-C: (http:[^\s]+\/)/.exec(shown)?.[1]);
    const page = await openTab(t, browser);
    await page.goto(address);
    const { concerns, row } = partsOf(page);
    await sees(concerns, "All is well");
    assert.equal(await button(page, "Reload policy").count(), 0);
    await press(row("Dependencies", "fraud-check"), "Force open");
    await sees(concerns, /\/check: .*by fallback/);
    demo.stdin.write("\x03");
    assert.deepEqual(await once(demo, "exit"), [0, null]);
  });
});
