// The inbox, the board and the review of changes. These go on from the night that `access` left.

import assert from "node:assert/strict";
import { it } from "node:test";
import { until } from "./agents.js";
import { press, see, told, visit } from "./world.js";

/** @param {import("./all.js").Stage} stage */
export function jobs(stage) {
  it("lets a phone add a job, answer its request, read its diff, ask for a change and land it", async () => {
    const { world, phone: page } = stage;
    await page.getByRole("link", { name: "Jobs" }).tap();
    await page.getByRole("link", { name: "New job" }).tap();
    await page.getByLabel("What should change?").fill("Greet the customer");
    await press(page, "Add job");

    const first = await world.agents.turn("Greet the customer");
    const verdict = first.ask("Bash", { command: "npm install greeter" });
    await page.getByRole("link", { name: "Inbox" }).tap();
    await press(page.locator("article", { hasText: "npm install greeter" }), "Allow");
    assert.equal((await verdict).behavior, "allow");
    first.write({ "greet.js": 'const greeting = "Hi";\n' }).finish();

    await page
      .locator("article", { hasText: "Greet the customer" })
      .getByText("Review changes")
      .tap();
    await see(page.locator(".added .t-string"), '"Hi"');
    await page.getByLabel("Comment on line 1").tap();
    await page.getByPlaceholder("Ask for a change").fill("Say Hello instead");
    await press(page, "Send to agent");
    const second = await world.agents.turn("Say Hello instead");
    assert.match(second.prompt, /`greet.js`, line 1:\s+const greeting = "Hi";/);
    second.write({ "greet.js": 'const greeting = "Hello";\n' }).finish();

    await see(page.locator(".added"), '"Hello"');
    await see(page.locator(".top .pill"), "Needs review");
    await press(page, "Land");
    await see(page, "The diff has changed since you opened it");
    await press(page, "Confirm");
    await see(page.locator(".top .pill"), "Landed");
    assert.equal(world.git("show", "main:greet.js"), 'const greeting = "Hello";\n');
  });

  it("settles a question, a request and a failure in the inbox", async () => {
    const { world, phone: page } = stage;
    const turn = await world.converse("asker", "Ask me things");
    const options = [{ label: "Red" }, { label: "Blue" }];
    const answered = turn.ask("AskUserQuestion", {
      questions: [{ question: "Which colours?", options }],
    });
    await visit(page, "/");
    const card = page.locator("article", { hasText: "asker" });
    await press(card, "Answer");
    await see(card, "Choose or write an answer");
    await card.getByLabel("Blue").check();
    await card.getByLabel("Something else").fill("Teal");
    await press(card, "Answer");
    assert.deepEqual((await answered).updatedInput?.answers, { "Which colours?": "Blue, Teal" });

    const edit = turn.ask("Edit", {
      file_path: "README.md",
      old_string: "Shop",
      new_string: "Store",
    });
    await see(card.locator(".added"), "Store");
    await press(card, "Decline");
    assert.equal((await edit).behavior, "deny");

    turn.fail("The model fell over");
    await see(card, "The model fell over");
    await press(card, "Retry");
    (await world.agents.turn("Ask me things")).finish();
    await card.waitFor({ state: "detached" });
  });

  it("shows a failed check, and retries and cancels its job", async () => {
    const { world, desk: page } = stage;
    await visit(page, "/jobs");
    await see(page.getByRole("region", { name: "Merge queue" }), "Tolerate typos");
    await see(page.getByRole("region", { name: "Up next" }), "Waits for rate-limit");
    await page.getByRole("link", { name: "Serve product images" }).click();
    await see(page.locator(".output"), "expected webp, got png");
    const { history } = await world.job("webp");
    await press(page, "Retry");
    await until("the retry", async () => (await world.job("webp")).history.length > history.length);

    await visit(page, "/jobs/typos");
    await press(page, "Cancel job");
    await press(page, "Confirm");
    await world.awaitJob("typos", "cancelled");
  });

  it("imports a backlog into a paused project, pages it and prioritises one job", async () => {
    const { world, desk: page } = stage;
    await visit(page, "/jobs/tax");
    await press(page, "Pause the project");
    await see(page, "Resume the project");
    await visit(page, "/new/import");
    const backlog = page.getByLabel("Backlog");
    await backlog.fill("- One\n  after: nothing-like-it");
    await press(page, "Import");
    await see(page.getByRole("alert"), "nothing-like-it");
    await backlog.fill(Array.from({ length: 60 }, (_, n) => `- Chore ${n}`).join("\n"));
    await press(page, "Check first");
    await told(page, "Would add 60 jobs");
    await press(page, "Import");

    await page.getByRole("link", { name: "52 more: ready" }).click();
    await page.getByRole("link", { name: "Next" }).click();
    await page.getByRole("link", { name: "Chore 59" }).click();
    await page.getByLabel("Priority").fill("9");
    await press(page, "Set");
    await told(page, "The priority is set");
    await visit(page, "/jobs");
    assert.match((await page.locator(".job").first().textContent()) ?? "", /Chore 59/);

    await world.rouse("job", "cancel", ...Array.from({ length: 59 }, (_, n) => `chore-${n}`));
    await press(page, "Resume");
    (await world.agents.turn("Chore 59")).finish();
  });

  it("adds, pauses, runs and removes a schedule", async () => {
    const { world, desk: page } = stage;
    await visit(page, "/new/schedule");
    await page.getByLabel("Name", { exact: true }).fill("nudge");
    await page.getByRole("textbox", { name: "When" }).fill("12h");
    await page.getByLabel("Does").selectOption("send");
    await page.getByLabel("Thread, for a message").fill("asker");
    await page.getByLabel("The job, command or message").fill("Sum up the night");
    await press(page, "Add schedule");
    const card = page.locator("article", { hasText: "nudge" });
    await press(card, "Pause");
    await see(card, "Paused");
    await press(card, "Run now");
    (await world.agents.turn("Sum up the night")).finish();
    await press(card, "Remove");
    await press(page, "Confirm");
    await card.waitFor({ state: "detached" });
  });
}
