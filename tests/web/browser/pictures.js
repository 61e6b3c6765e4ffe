// Saves a picture of each screen, narrow and wide, light and dark, for a person to look at.

import { join } from "node:path";
import { FILES, night, SCREENS } from "./night.js";
import { DESK, launch, PHONE, see, visit, World } from "./world.js";

const browser = await launch();
const world = new World(browser);

/** @param {import("./world.js").Page} page
 * @param {string} name */
async function save(page, name) {
  for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
    await page.emulateMedia({ colorScheme });
    const file = `${name}-${page.viewportSize()?.width}-${colorScheme}.png`;
    await page.screenshot({ path: join(process.argv[2] ?? ".", file) });
  }
}

try {
  await world.start(FILES);
  const pages = [await world.paired(PHONE), await world.paired(DESK)];
  for (const page of pages) {
    for (const name of ["", "jobs", "schedules", "threads", "changes", "report", "policies"]) {
      await visit(page, `/${name}`);
      await save(page, `empty-${name || "inbox"}`);
    }
  }
  await night(world);
  for (const page of pages) {
    for (const [name, address] of Object.entries(SCREENS)) {
      await visit(page, address);
      if (name === "diff") {
        await page.getByLabel("Comment on line 7").first().click();
        await page
          .getByPlaceholder("Ask for a change")
          .fill("Limit by account too, not only by address.");
        await page.evaluate(() => innerWidth > 760 && scrollTo(0, 0));
      }
      await save(page, name);
    }
    await page.route("**/api/report*", () => {});
    await page.getByRole("link", { name: "Report" }).click();
    await page.locator(".skeleton").waitFor();
    await save(page, "loading");
    await visit(page, "/");
    await page.context().setOffline(true);
    await see(page, "Out of touch");
    await save(page, "offline");
    await visit(page, "/jobs");
    await save(page, "unreachable");
  }
  for (const size of [PHONE, DESK]) {
    const page = await world.visitor(size);
    await page.goto("/pair#used");
    await see(page, "Pair this browser");
    await save(page, "refused");
  }
} finally {
  await browser.close();
  await world.stop();
}
