// The web page's tests. They share one browser and one daemon, and run one after the other.

import assert from "node:assert/strict";
import { after, afterEach, before, describe } from "node:test";
import { access } from "./access.test.js";
import { jobs } from "./jobs.test.js";
import { FILES } from "./night.js";
import { resilience } from "./resilience.test.js";
import { threads } from "./threads.test.js";
import { DESK, launch, PHONE, World } from "./world.js";

/** What each test is given.
 * @typedef {{ world: World, phone: import("./world.js").Page, desk: import("./world.js").Page }} Stage */

describe("the web page", () => {
  const stage = /** @type {Stage} */ ({});
  before(async () => {
    stage.world = new World(await launch());
    await stage.world.start(FILES);
    [stage.phone, stage.desk] = await Promise.all([
      stage.world.paired(PHONE),
      stage.world.paired(DESK),
    ]);
  });
  afterEach(() => assert.deepEqual(stage.world.faults.splice(0), []));
  after(async () => {
    await stage.world.browser.close();
    await stage.world.stop();
  });
  for (const tests of [access, jobs, threads, resilience]) tests(stage);
});
