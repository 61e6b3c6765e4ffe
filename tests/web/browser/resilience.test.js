// What must hold when the daemon, the network or the reader's finger misbehaves.

import assert from "node:assert/strict";
import { it } from "node:test";
import { until } from "./agents.js";
import { press, see, told, visit } from "./world.js";

/** @param {import("./all.js").Stage} stage */
export function resilience(stage) {
  it("takes one of two browsers' answers, and never lets a tap slip onto the next request", async () => {
    const { world, phone, desk } = stage;
    const turn = await world.converse("twice", "Run two commands");
    const first = turn.ask("Bash", { command: "make first" });
    for (const page of [phone, desk]) {
      await visit(page, "/threads/twice");
      await see(page, "make first");
    }
    // The phone falls behind, and goes on showing the first request.
    await phone.route("**/api/threads/**", (route) => route.abort());
    await press(desk, "Decline");
    assert.equal((await first).behavior, "deny");
    const second = turn.ask("Bash", { command: "make second" });
    await see(desk, "make second");
    await press(phone, "Allow");
    await told(phone, "already");
    await phone.unrouteAll();

    // This taps the next request's button in the instant in which it appears.
    await desk.evaluate(() => {
      const observer = new MutationObserver(() => {
        const card = [...document.querySelectorAll(".request")].find((it) =>
          it.textContent.includes("make third"),
        );
        card?.querySelector("button")?.click();
        if (card) observer.disconnect();
      });
      observer.observe(document.body, { childList: true, subtree: true });
    });
    await press(desk, "Allow for session");
    assert.equal((await second).behavior, "allow");
    const third = turn.ask("Bash", { command: "rm third && make third" });
    await press(desk.locator(".request", { hasText: "make third" }), "Decline");
    assert.equal((await third).behavior, "deny");
    turn.finish();
  });

  it("acts once on a double tap, and once when a reply is lost and the page is reloaded", async () => {
    const { world, phone: page } = stage;
    await world.rouse("new", "--name", "once", "--agent", "replay", "--model", "echo");
    await visit(page, "/threads/once");
    const box = page.getByLabel("Message", { exact: true });
    await box.fill("tapped twice");
    await page.getByRole("button", { name: "Send" }).dblclick();
    await see(page.locator(".answer"), "tapped twice");

    await page.evaluate(() => {
      const real = fetch;
      window.fetch = async (url, options) => {
        const response = await real(url, options);
        if (options?.method === "POST") throw new TypeError("the reply was lost");
        return response;
      };
    });
    await box.fill("reply lost");
    await press(page, "Send");
    await see(page, "it will not be done twice");
    await page.reload();
    assert.equal(await box.inputValue(), "reply lost");
    await press(page, "Send");
    await page.locator("textarea:placeholder-shown").waitFor();
    const { id } = await world.call("orchestration.resolveThread", { reference: "once" });
    assert.equal(
      (await world.call("orchestration.getThreadProjection", { threadId: id })).runs.length,
      2,
    );
  });

  it("sends only what was there, however the reader goes on while a reply is slow", async () => {
    const page = stage.desk;
    const box = page.getByLabel("Message", { exact: true });
    await visit(page, "/threads/once");
    for (const [typed, left] of [
      ["slow", ""],
      ["slow and more", "and more"],
      ["new", "new"],
    ]) {
      let release = () => {};
      const gate = new Promise((resolve) => {
        release = () => resolve(undefined);
      });
      await page.route("**/api/do/send*", (route) => gate.then(() => route.continue()), {
        times: 1,
      });
      await box.fill("slow");
      await page.locator(".composer .primary").click();
      await visit(page, "/threads/long");
      await visit(page, "/threads/once");
      if (typed !== "slow") await box.fill(typed ?? "");
      const turns = await page.locator(".turn").count();
      const replied = page.waitForResponse("**/api/do/send*");
      release();
      await replied;
      await page.locator(".turn").nth(turns).getByText("slow").nth(1).waitFor();
      await until("the sent text to go", async () => (await box.inputValue()) === left);
      await visit(page, "/threads/long");
      await visit(page, "/threads/once");
      assert.equal(await box.inputValue(), left);
    }
  });

  it("keeps a comment whose line has changed", async () => {
    const { world, desk: page } = stage;
    await visit(page, "/changes/rate-limit");
    await page.getByLabel("Comment on line 4").first().click();
    await page.getByPlaceholder("Ask for a change").fill("Half a thought");
    await world.rouse("send", "rate-limit", "Start over");
    (await world.agents.turn("Start over"))
      .write({ "src/middleware/rate-limit.ts": "export {};\n" })
      .finish();
    const stray = page.locator("#stray-comments textarea");
    assert.equal(await stray.inputValue(), "Half a thought");
    await page.reload();
    assert.equal(await stray.inputValue(), "Half a thought");
  });

  it("says when it is out of touch, and catches up after the network, the server or the daemon is back", async () => {
    const { world, phone: page } = stage;
    const box = page.getByLabel("Message", { exact: true });
    await visit(page, "/threads/once");
    await box.fill("half written");

    await page.context().setOffline(true);
    await see(page, "Out of touch");
    await world.rouse("send", "once", "while asleep");
    await page.context().setOffline(false);
    await see(page.locator(".answer"), "while asleep");

    await world.stopServing();
    await see(page, "Out of touch");
    await world.serve(new URL(world.origin).host);
    await page.locator("[data-link=live]").waitFor();

    await world.rouse("daemon", "stop");
    await see(page, "The daemon is not running");
    await press(page, "Send");
    await see(page, "it will not be done twice");
    await world.rouse("send", "once", "after the restart");
    await see(page.locator(".answer"), "after the restart");
    await press(page, "Send");
    await see(page.locator(".answer"), "half written");
  });
}
