//! The repository of `rouse demo --web`, and what its scripted agents write there.

pub const FILES: [(&str, &str); 4] = [
    ("src/login.ts", LOGIN),
    ("src/images.ts", "export const format = \"png\";\n"),
    (
        "package.json",
        "{\n  \"name\": \"shop\",\n  \"dependencies\": { \"stripe\": \"^17.2.0\" }\n}\n",
    ),
    ("test.sh", TEST),
];

/// Paths, each with its new text.
type Patch = &'static [(&'static str, &'static str)];

/// Each job's patches, one for each turn.
pub const PATCHES: [(&str, &[Patch]); 5] = [
    ("order-index", &[&[("db/014_orders.sql", "CREATE INDEX ON orders (customer_id);\n")]]),
    ("rate-limit", &[&[("src/login.ts", LIMITED_LOGIN), ("src/rate-limit.ts", LIMITER)]]),
    (
        "limit-docs",
        &[&[("docs/limits.md", "# Limits\n\nEach address gets five logins a minute.\n")]],
    ),
    (
        "webp",
        &[
            &[("src/images.ts", "export const format = \"wepb\";\n")],
            &[("src/images.ts", "export const format = \"WebP\";\n")],
            &[("src/images.ts", "export const format = \"webp\";\n")],
        ],
    ),
    (
        "stripe",
        &[&[(
            "package.json",
            "{\n  \"name\": \"shop\",\n  \"dependencies\": { \"stripe\": \"^19.0.0\" }\n}\n",
        )]],
    ),
];

const TEST: &str = r#"read -r _ _ _ _ format <src/images.ts
case $format in
*png* | *webp*) echo "42 tests passed" ;;
*) echo "FAIL images.test.ts: unknown format $format"; exit 1 ;;
esac
"#;

const LOGIN: &str = r#"import { Router } from "express";
import { sessions, users } from "./db";

export const login = Router();

login.post("/login", async (req, res) => {
  const user = await users.authenticate(req.body.email, req.body.password);
  if (!user) return res.status(401).json({ error: "Wrong email or password" });
  res.cookie("sid", await sessions.create(user.id), { httpOnly: true });
  res.json({ ok: true });
});
"#;

const LIMITED_LOGIN: &str = r#"import { Router } from "express";
import { sessions, users } from "./db";
import { rateLimit } from "./rate-limit";

export const login = Router();

login.post("/login", rateLimit(5), async (req, res) => {
  const user = await users.authenticate(req.body.email, req.body.password);
  if (!user) return res.status(401).json({ error: "Wrong email or password" });
  res.cookie("sid", await sessions.create(user.id), { httpOnly: true });
  res.json({ ok: true });
});
"#;

const LIMITER: &str = r#"import type { RequestHandler } from "express";
import { redis } from "./db";

/** Refuses a client that has made more than `max` tries in one window. */
export function rateLimit(max: number, windowMs = 60_000): RequestHandler {
  return async (req, res, next) => {
    const key = `tries:${req.ip}`;
    const tries = await redis.incr(key);
    if (tries === 1) await redis.pexpire(key, windowMs);
    if (tries <= max) return next();
    res.set("Retry-After", String(Math.ceil(windowMs / 1000)));
    res.status(429).json({ error: "Too many tries" });
  };
}
"#;
