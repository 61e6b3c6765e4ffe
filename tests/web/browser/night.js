// A night's work in a small shop, with something for every screen to show.

import { writeFiles } from "./agents.js";

const LOGIN = `import { Router } from "express";
import { verifyPassword } from "../auth/password";
import { sessions, users } from "../db";

export const login = Router();

login.post("/login", async (req, res) => {
  const { email, password } = req.body;
  const user = await users.findByEmail(email);
  if (!user || !(await verifyPassword(user, password))) {
    return res.status(401).json({ error: "Wrong email or password" });
  }
  const session = await sessions.create(user.id, { days: 30 });
  res.cookie("sid", session.id, { httpOnly: true });
  res.json({ ok: true });
});
`;

const LIMITER = `import type { RequestHandler } from "express";
import { redis } from "../db";

/** Refuses a client that has made more than \`max\` tries in one window. */
export function rateLimit(max: number, windowMs = 60_000): RequestHandler {
  return async (req, res, next) => {
    const key = \`tries:\${req.ip}\`;
    const tries = await redis.incr(key);
    if (tries === 1) await redis.pexpire(key, windowMs);
    if (tries <= max) return next();
    res.set("Retry-After", String(Math.ceil(windowMs / 1000)));
    res.status(429).json({ error: "Too many tries" });
  };
}
`;

const ANSWER = `\`/login\` now allows **five tries a minute** for each address.

- The counter is in Redis, so it holds across instances.
- A refused request gets \`429\` and a \`Retry-After\` header.

\`\`\`ts
login.post("/login", rateLimit(5), async (req, res) => {
\`\`\`

| Case | Status |
|---|---|
| Fifth try | 200 |
| Sixth try | 429 |`;

const BACKLOG = `- [ ] Document the rate limit for API clients
  name: limit-docs
  after: rate-limit
- [ ] Remove the old checkout flow
  name: old-checkout
  after: stripe
  priority: 2
- [ ] Show tax on the order summary
  name: tax
  after: stripe
`;

export const FILES = { "src/routes/login.ts": LOGIN, "README.md": "# Shop\n" };

/** The addresses at which the night is worth a look. */
export const SCREENS = {
  inbox: "/",
  board: "/jobs",
  blocked: "/jobs?state=blocked",
  job: "/jobs/rate-limit",
  schedules: "/schedules",
  threads: "/threads",
  search: "/threads?q=redis",
  transcript: "/threads/rate-limit",
  live: "/threads/flaky",
  turn: "/threads/rate-limit/turns/1",
  settings: "/threads/flaky/settings",
  changes: "/changes",
  diff: "/changes/rate-limit",
  report: "/report",
  policies: "/policies",
  "new-job": "/new/job",
  import: "/new/import",
  "new-thread": "/new/thread",
  "new-schedule": "/new/schedule",
  missing: "/jobs/no-such-job",
};

/** @param {import("./world.js").World} world */
export async function night(world) {
  await Promise.all([finished(world), forReview(world), asking(world), talking(world)]);
  writeFiles(world.root, { "backlog.md": BACKLOG });
  await world.rouse("job", "import", "../backlog.md");
  await world.rouse(
    "schedule",
    "add",
    "deps",
    "--cron",
    "0 2 29 2 *",
    "--job",
    "Update the dependencies",
  );
}

/** @param {import("./world.js").World} world */
async function finished(world) {
  const index = await world.begin("order-index", "Index orders by customer", "--land", "auto");
  index.write({ "db/014.sql": "CREATE INDEX ON orders (customer_id);\n" }).finish("Added.", 0.42);
  await world.awaitJob("order-index", "landed");
  const failing = "echo 'FAIL images.test.ts: expected webp, got png'; exit 1";
  const flags = ["--check", failing, "--fixes", "0", "--agent", "spare"];
  const images = await world.begin("webp", "Serve product images as WebP", ...flags);
  images.write({ "src/images.ts": "export const format = 'png';\n" }).finish("Done.", 0.87);
  await world.awaitJob("webp", "failed");
  const slow = ["--check", "sleep 600", "--onto", "next", "--agent", "spare"];
  const search = await world.begin("typos", "Tolerate typos in product search", ...slow);
  search.write({ "src/search.ts": "export const fuzziness = 2;\n" }).finish("Done.", 0.64);
  await world.awaitJob("typos", "checking");
}

/** @param {import("./world.js").World} world */
async function forReview(world) {
  const turn = await world.begin(
    "rate-limit",
    "Add rate limiting to /login\n\nFive tries a minute for each address.",
  );
  const login = LOGIN.replace('"/login", async', '"/login", rateLimit(5), async')
    .replace('"../db";\n', '"../db";\nimport { rateLimit } from "../middleware/rate-limit";\n')
    .replace("httpOnly: true", 'httpOnly: true, sameSite: "lax"');
  turn.think("The limit must hold across instances, so it belongs in Redis.");
  turn.plan(["Find the login route", "Write the middleware", "Run the tests"], 3);
  turn.tool("Grep", { pattern: "login" }, "src/routes/login.ts");
  turn.tool("Read", { file_path: "src/routes/login.ts" }, LOGIN);
  turn.tool("Write", { file_path: "src/middleware/rate-limit.ts", content: LIMITER });
  turn.tool("Edit", { file_path: "src/routes/login.ts", old_string: LOGIN, new_string: login });
  await turn.ask("Bash", { command: "npm test" });
  turn.tool("Bash", { command: "npm test" }, "✓ 42 tests passed in 3.1s");
  const resetsAt = Math.round(Date.now() / 1000) + 9000;
  const unifiedWindows = {
    five_hour: { utilization: 0.78, resetsAt },
    seven_day: { utilization: 0.31, resetsAt: resetsAt + 300_000 },
  };
  turn.agent.send({ type: "rate_limit_event", rate_limit_info: { unifiedWindows } });
  turn.write({ "src/routes/login.ts": login, "src/middleware/rate-limit.ts": LIMITER });
  turn.finish(ANSWER, 1.38);
  await world.awaitJob("rate-limit", "waiting_for_review");
}

/** @param {import("./world.js").World} world */
async function asking(world) {
  const stripe = await world.begin("stripe", "Upgrade the Stripe SDK to version 19");
  stripe.ask("Bash", { command: "npm install stripe@19 && npm run codegen" });
  const refunds = await world.begin("refunds", "Let support staff issue partial refunds");
  const options = [{ label: "The original card" }, { label: "Store credit" }];
  refunds.ask("AskUserQuestion", {
    questions: [{ question: "Where should a partial refund go?", options }],
  });
}

/** @param {import("./world.js").World} world */
async function talking(world) {
  await world.rouse(
    "run",
    "Review the release",
    "--name",
    "release",
    "--agent",
    "replay",
    "--model",
    "lead",
  );
  const turn = await world.converse(
    "flaky",
    "Why is the checkout test flaky?",
    "--title",
    "Flaky checkout test",
  );
  turn.plan(["Reproduce it", "Find the race", "Propose a fix"], 1);
  turn.tool("Bash", { command: "npm test -- checkout --repeat 50" }, "3 of 50 failed", true);
  turn.say("It fails 3 times in 50. The cart is read **before** `applyCoupon` has resolved.");
  await world.rouse("send", "flaky", "When you know, add a regression test too.");
}
