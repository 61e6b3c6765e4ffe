// The browser of the benchmark's `web` row, which calls these with a line of JSON each.

import { createInterface } from "node:readline";
import { DESK, launch, visit } from "./world.js";

const browser = await launch();
/** @type {import("playwright-core").Page[]} */
const pages = [];

/** Pairs a new browser, whose cache is empty, and gives its number.
 * @param {string} link */
async function pair(link) {
  const page = await (await browser.newContext({ viewport: DESK })).newPage();
  await page.goto(link);
  await page.locator("[data-link=live]").waitFor();
  return pages.push(page) - 1;
}

/** Gives the milliseconds from going to an address until its screen has been painted.
 * @param {import("playwright-core").Page} page
 * @param {string} address */
async function open(page, address) {
  await visit(page, "/new/thread");
  return page.evaluate(async (to) => {
    const main = /** @type {HTMLElement} */ (document.querySelector("main"));
    // Each sample starts just after a frame, so that all have the same wait for the next.
    const paint = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    await paint();
    const began = performance.now();
    history.pushState(null, "", to);
    dispatchEvent(new PopStateEvent("popstate"));
    await new Promise((done) =>
      new MutationObserver(done).observe(main, { attributeFilter: ["aria-busy"] }),
    );
    await paint();
    if (main.hasAttribute("aria-busy")) throw new Error(`${to} is still loading`);
    return performance.now() - began;
  }, address);
}

/** Starts to watch for `text`. `seen` then gives the time at which the page had it.
 * @param {import("playwright-core").Page} page
 * @param {string} text */
function watch(page, text) {
  return page.evaluate((wanted) => {
    const { dataset } = document.body;
    delete dataset.seen;
    const observer = new MutationObserver(() => {
      if (!document.body.textContent.includes(wanted)) return;
      dataset.seen = String(Date.now());
      observer.disconnect();
    });
    observer.observe(document.body, { subtree: true, childList: true, characterData: true });
  }, text);
}

/** @param {import("playwright-core").Page} page */
async function seen(page) {
  return Number(await page.locator("body[data-seen]").getAttribute("data-seen"));
}

/** Gives the bytes that have been fetched, with headers, once some code has its colours.
 * @param {import("playwright-core").Page} page
 * @param {string} address */
async function weigh(page, address) {
  await visit(page, address);
  await page.locator("[data-coloured]").first().waitFor();
  return page.evaluate(() => {
    const size = (/** @type {PerformanceEntry} */ entry) =>
      entry instanceof PerformanceResourceTiming ? entry.transferSize : 0;
    return performance.getEntries().reduce((sum, entry) => sum + size(entry), 0);
  });
}

/** @type {Record<string, (page: import("playwright-core").Page, text: string) => Promise<unknown>>} */
const CALLS = { open, watch, seen, weigh };

for await (const line of createInterface(process.stdin)) {
  const { call, page: number, text } = JSON.parse(line);
  const page = pages[number];
  const result = page ? await CALLS[call]?.(page, text) : await pair(text);
  console.log(JSON.stringify(result ?? 0));
}
await browser.close();
