// Everyone can get in and find their way: pairing, the keyboard, small screens and screen readers.

import assert from "node:assert/strict";
import { it } from "node:test";
import axe from "axe-core";
import { night, SCREENS } from "./night.js";
import { PHONE, press, see, visit } from "./world.js";

/** What axe finds on the page, and whether it is wider than its window.
 * @param {import("./world.js").Page} page */
async function problems(page) {
  if (!(await page.evaluate("'axe' in window"))) await page.evaluate(axe.source);
  /** @type {import("axe-core").AxeResults} */
  const { violations } = await page.evaluate(
    "axe.run({ resultTypes: ['violations'], preload: false })",
  );
  const found = violations.flatMap(({ id, nodes }) =>
    nodes.map((it) => `${id}: ${it.html} ${it.failureSummary}`),
  );
  if (await page.evaluate(() => document.body.scrollWidth > innerWidth))
    found.push("it scrolls sideways");
  return found.map((problem) => `${page.url()}: ${problem}`);
}

/** @param {import("./world.js").Page} page */
function loadedBytes(page) {
  return page.evaluate(() => {
    const entries = /** @type {PerformanceResourceTiming[]} */ (performance.getEntries());
    return entries.reduce((sum, it) => sum + (it.transferSize ?? 0), 0);
  });
}

/** @param {import("./all.js").Stage} stage */
export function access(stage) {
  it("pairs a browser from a pasted link, loads under 200 KB, and signs out", async () => {
    const page = await stage.world.visitor(PHONE);
    await page.goto("/pair#stale");
    await see(page, "Pair this browser");
    assert.notEqual(await page.getByRole("alert").textContent(), "");
    assert.deepEqual(await problems(page), []);
    const shell = await loadedBytes(page);
    await page.getByLabel("Pairing link").fill(await stage.world.link());
    await press(page, "Pair");
    await see(page, "Nothing needs you");

    const bytes = shell + (await loadedBytes(page));
    assert.ok(bytes > 50_000 && bytes < 200_000, `${bytes} bytes`);
    const manifest = await (await page.request.get("/assets/app.webmanifest")).json();
    for (const { src } of manifest.icons) assert.ok((await page.request.get(src)).ok());

    await visit(page, "/policies");
    await press(page, "Sign out");
    await press(page, "Confirm");
    await page.waitForFunction(() => localStorage.length === 0);
    await see(page, "Pair this browser");
    await page.context().close();
  });

  it("says how to begin on each empty screen", async () => {
    for (const name of ["", "jobs", "schedules", "threads", "changes", "report"]) {
      await visit(stage.phone, `/${name}`);
      assert.equal(await stage.phone.locator(".empty a.primary[href^='/new/']").count(), 1, name);
    }
    assert.deepEqual(await problems(stage.phone), []);
  });

  it("passes axe on every screen, on a phone in the dark and at a desk in the light", async () => {
    await night(stage.world);
    await stage.phone.emulateMedia({ colorScheme: "dark" });
    const check = async (/** @type {import("./world.js").Page} */ page) => {
      const found = [];
      for (const [name, address] of Object.entries(SCREENS)) {
        await visit(page, address);
        assert.equal((await page.title()).includes("Not found"), name === "missing", name);
        if (name === "diff") await page.locator(".t-keyword").first().waitFor();
        found.push(...(await problems(page)));
      }
      return found;
    };
    assert.deepEqual((await Promise.all([stage.phone, stage.desk].map(check))).flat(), []);
  });

  it("shows the night's report and the policies' reasons", async () => {
    const page = stage.desk;
    await visit(page, "/report");
    await see(page, "$3.31");
    await see(page, "78% used");
    assert.ok(
      (await page.locator(".timeline a", { hasText: "rate limiting" }).locator("rect").count()) >=
        3,
    );
    assert.match((await page.locator(".columns").getAttribute("aria-label")) ?? "", /\$\d/);
    await visit(page, "/policies");
    await page.getByRole("link", { name: "rules" }).click();
    await see(page, "Only those of");
    await see(page.locator(".decision", { hasText: "Allow" }), "allow_commands covers");
  });

  it("works by keyboard", async () => {
    const page = stage.desk;
    for (const key of "gc") await page.keyboard.press(key);
    await see(page, "To review");
    for (const key of ["j", "Enter"]) await page.keyboard.press(key);
    await page.locator("button.numbers").first().focus();
    for (const key of ["ArrowDown", "Enter"]) await page.keyboard.press(key);
    await see(page, "rate-limit.ts, line 2");
    await press(page, "Discard");
    await page.keyboard.press("/");
    await page.locator("[type=search]:focus").waitFor();
    await page.keyboard.type("Redis instances\n");
    await page.getByRole("link", { name: "from the agent" }).click();
    await see(page, "five tries a minute");
    await page.goBack();
    await see(page, "1 message");
  });
}
