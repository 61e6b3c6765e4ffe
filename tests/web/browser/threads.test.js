// Conversations: the transcript, the queue, and what can be done to a thread and its files.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { it } from "node:test";
import { until } from "./agents.js";
import { press, see, told, visit } from "./world.js";

/** @param {import("./all.js").Stage} stage */
export function threads(stage) {
  it("starts a thread, streams its words, and queues, steers, attaches and stops", async () => {
    const { world, desk: page } = stage;
    await visit(page, "/new/thread");
    await page.getByText("More options").click();
    await page.getByLabel("Name", { exact: true }).fill("story");
    // A message that is refused must leave no thread behind, or its name would be taken.
    await page.getByLabel("First message").fill("Tell me a story");
    const tooLong = {
      id: "0".repeat(32),
      fields: Object.entries({ name: "story", folder: world.shop, text: "x".repeat(2 << 20) }),
    };
    const status = await page.evaluate(async (form) => {
      const headers = { Authorization: `Bearer ${localStorage.getItem("rouse.token")}` };
      return (
        await fetch("/api/do/thread", { method: "POST", headers, body: JSON.stringify(form) })
      ).status;
    }, tooLong);
    assert.equal(status, 422);
    await page.keyboard.press("Control+Enter");
    const turn = await world.agents.turn("Tell me a story");
    turn.tool("Bash", { command: "ls" }, "tale.txt").say("Once **upon");
    await see(page, "Once **upon");
    await page.locator(".step summary").click();
    turn.say(" a time**");
    await see(page.locator(".answer strong"), "upon a time");
    assert.ok(await page.getByText("tale.txt").isVisible(), "an open fold stays open");

    const box = page.getByLabel("Message", { exact: true });
    const queued = (/** @type {string} */ text) => page.locator(".queued", { hasText: text });
    for (const text of ["Add a dragon", "Add a moat"]) {
      await box.fill(text);
      await press(page, "Queue");
      await queued(text).waitFor();
    }
    await press(queued("moat"), "Move up");
    await see(page.locator(".queued").first(), "moat");
    await press(queued("dragon"), "Steer now");
    await world.agents.turn("Add a dragon");
    await queued("moat").getByText("Edit").click();
    await page.getByLabel("Queued message").fill("Add a deep moat");
    await press(page, "Save");
    await page.getByLabel("Queued message").waitFor({ state: "hidden" });
    await queued("deep moat").getByText("Edit").click();
    await page.getByLabel("Queued message").fill("An unsaved edit");
    await press(queued("deep moat"), "Remove");
    await queued("moat").waitFor({ state: "detached" });
    assert.equal(await box.inputValue(), "An unsaved edit");
    await box.fill("Make it short");
    await press(page, "Steer");
    await world.agents.turn("Make it short");

    await box.fill("Look at this");
    await page
      .getByLabel("Attach files")
      .setInputFiles({ name: "map.txt", mimeType: "text/plain", buffer: Buffer.from("X") });
    await press(page, "Queue");
    await queued("Look at this").waitFor();
    await page.locator(".files:empty").waitFor({ state: "attached" });
    await press(page, "Stop");
    await press(page, "Confirm");
    await press(page, "Resume");
    const next = await world.agents.turn("Look at this");
    assert.equal(readFileSync(/\/\S+map\.txt/.exec(next.prompt)?.[0] ?? "", "utf8"), "X");
    next.finish();
    await see(page.locator(".prompt .tag"), "map.txt");
  });

  it("rolls back, merges, forks, changes the agent and archives", async () => {
    const { world, phone: page } = stage;
    (await world.converse("editor", "Write notes", "--worktree"))
      .write({ "notes.txt": "kept\n" })
      .finish();
    await world.rouse("send", "editor", "Write a list");
    const long = Array.from({ length: 1600 }, (_, n) => `item ${n}\n`).join("");
    (await world.agents.turn("Write a list")).write({ "list.txt": long }).finish();
    await world.rouse("wait", "editor");

    await visit(page, "/changes/editor");
    await page.getByRole("link", { name: "Show 1601 lines" }).click();
    await page.locator(".pager a").click();
    await see(page, "item 1599");
    await visit(page, "/changes/editor");
    await press(page, "Roll back last turn");
    await press(page, "Confirm");
    await told(page, "Rolled back.");
    await see(page.locator(".index"), "1 file");
    await press(page, "Merge");
    await world.rouse("send", "editor", "Write more");
    (await world.agents.turn("Write more")).finish();
    await world.rouse("wait", "editor");
    await press(page, "Confirm");
    await told(page, "has had another turn");
    await see(page, "Turn 3");
    await press(page, "Merge");
    await press(page, "Confirm");
    await told(page, "Merged.");
    assert.equal(readFileSync(join(world.shop, "notes.txt"), "utf8"), "kept\n");

    await page.getByRole("link", { name: "Settings" }).click();
    await page.getByLabel("Name of the fork").fill("twin");
    await press(page, "Fork");
    await page.getByPlaceholder("Message twin").waitFor();
    await page.getByRole("link", { name: "Settings" }).click();
    await page.locator("[data-do=settings] [name=agent]").selectOption("spare");
    await press(page, "Save");
    const twin = () => world.call("orchestration.resolveThread", { reference: "twin" });
    await until("the new agent", async () => (await twin()).modelSelection.instanceId === "spare");
    await press(page, "Archive");
    await press(page, "Confirm");
    await see(page, "Unarchive");
    assert.ok((await twin()).archivedAt);
  });

  it("pages a long thread, and leads from a parent to its tasks", async () => {
    const { world, desk: page } = stage;
    await world.rouse("new", "--name", "long", "--agent", "replay", "--model", "echo");
    for (let n = 1; n <= 12; n++) await world.rouse("send", "long", `number ${n}.`);
    await visit(page, "/threads/long");
    await see(page.locator(".answer"), "number 12.");
    await page.getByRole("link", { name: "Earlier turns" }).click();
    await see(page.locator(".answer"), "number 1.");
    assert.ok((await page.locator(".turn").count()) <= 2);

    await visit(page, "/threads/release");
    assert.equal(await page.getByRole("navigation", { name: "Tree" }).getByRole("link").count(), 3);
    await page.locator(".task").first().click();
    await see(page, "From an agent");
  });

  it("keeps an agent's hostile text as text", async () => {
    const { world, desk: page } = stage;
    const markup = '"><img src=x onerror=document.title=1><script>document.title=1</script>';
    const name = '"><img src=x onerror=alert(1)>.html';
    const turn = await world.begin("hostile", `Echo ${markup}`);
    turn.think(markup).plan([markup], 0).tool("Bash", { command: markup }, markup);
    turn.say(
      `${markup}\n\n[run](javascript:alert(1)) ![pixel](${world.origin}/pixel.png)\n\n\`\`\`html\n${markup}\n\`\`\``,
    );
    turn.write({ [name]: markup }).ask("Bash", { command: `echo \u202egnp.sh ${markup}` });

    for (const address of [
      "/",
      "/jobs",
      "/jobs/hostile",
      "/threads",
      "/threads/hostile",
      "/report",
      "/changes/hostile",
    ]) {
      await visit(page, address);
      await see(page, "<img src=x");
      if (address === "/") await see(page, "echo ‹U+202E›gnp.sh");
      if (address === "/threads/hostile") await see(page, "pixel");
      const injected = page.locator("main :is(img, script, [onerror], [href^=javascript])");
      assert.equal(await injected.count(), 0, address);
    }
    await see(page.locator(".file .path"), name.slice(1));
    await world.rouse("job", "cancel", "hostile");
  });
}
