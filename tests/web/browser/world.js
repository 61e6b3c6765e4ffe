// A daemon in a scratch home, its web server, and browsers that are paired with it.

import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { chromium } from "playwright-core";
import { Agents, PATIENCE_MS, until, writeFiles } from "./agents.js";

export const PHONE = { width: 360, height: 740 };
export const DESK = { width: 1440, height: 900 };
const ROUSE = process.env.ROUSE ?? "";

/** @typedef {import("playwright-core").Page} Page */

export function launch() {
  const args = ["--disable-gpu", "--disable-quic"];
  return chromium.launch({
    executablePath: process.env.ROUSE_CHROMIUM,
    args,
    timeout: 2 * PATIENCE_MS,
  });
}

export class World {
  // A socket's path must be short.
  root = realpathSync(mkdtempSync("/tmp/rouse-"));
  shop = join(this.root, "shop");
  agents = new Agents(join(this.root, "agents"));
  /** Only git and sh are on the PATH, so no real agent can be found. */
  env = { HOME: this.root, ROUSE_HOME: join(this.root, "home"), PATH: join(this.root, "bin") };
  origin = "";
  /** What went wrong in any page: exceptions, and breaches of its security policy.
   * @type {string[]} */
  faults = [];

  /** @param {import("playwright-core").Browser} browser */
  constructor(browser) {
    this.browser = browser;
  }

  /** @param {Record<string, string>} files of the repository */
  async start(files) {
    mkdirSync(this.env.PATH);
    for (const name of ["git", "sh", "sleep"]) {
      const found = execFileSync("which", [name], { encoding: "utf8" }).trim();
      symlinkSync(found, join(this.env.PATH, name));
    }
    const relay = [
      process.execPath,
      fileURLToPath(new URL("relay.js", import.meta.url)),
      join(this.root, "agents"),
    ];
    const provider = `plugin = "claude"\ncommand = ${JSON.stringify(relay)}`;
    writeFiles(this.root, {
      ".gitconfig": "[user]\nname = Ada\nemail = ada@example.com\n",
      "home/config.toml": `[providers.claude]\n${provider}\n[providers.spare]\n${provider}
        [policies.settings.rules]\nallow_commands = ["npm test"]\ndeny_commands = ["git push"]
        [projects."${this.shop}"]\nagent = ["claude"]\ncheck = ["sh", "check.sh"]\nland = "ask"\nmax_jobs = 8`,
    });
    writeFiles(this.shop, { "check.sh": "echo '✓ 42 tests passed in 3.1s'\n", ...files });
    this.git("init", "--initial-branch=main");
    this.git("add", ".");
    this.git("commit", "--message=Begin");
    await this.rouse("daemon", "start");
    this.origin = new URL(await this.serve("127.0.0.1:0")).origin;
  }

  /** Starts the web server, and gives its link.
   * @param {string} address */
  async serve(address) {
    this.server = spawn(ROUSE, ["web", "--listen", address], { env: this.env, cwd: this.shop });
    this.server.stderr.resume();
    const signal = AbortSignal.timeout(PATIENCE_MS);
    const [link] = await once(createInterface(this.server.stdout), "line", { signal });
    return String(link);
  }

  async stopServing() {
    if (this.server?.kill()) await once(this.server, "exit");
  }

  async stop() {
    await this.stopServing();
    await this.rouse("daemon", "stop");
    rmSync(this.root, { recursive: true, force: true, maxRetries: 5 });
  }

  /** @param {string[]} args */
  git(...args) {
    return execFileSync("git", args, {
      env: this.env,
      cwd: this.shop,
      encoding: "utf8",
      stdio: "pipe",
    });
  }

  /** @param {string[]} args */
  async rouse(...args) {
    const options = { env: this.env, cwd: this.shop, timeout: PATIENCE_MS, maxBuffer: 1 << 26 };
    return (await promisify(execFile)(ROUSE, args, options)).stdout.trim();
  }

  /** @param {string} method */
  async call(method, params = {}) {
    return JSON.parse(await this.rouse("api", method, JSON.stringify(params)));
  }

  /** @param {string} name */
  job(name) {
    return this.call("job.get", { jobId: name });
  }

  /** @param {string} name
   * @param {string} state */
  awaitJob(name, state) {
    return until(`${name} to be ${state}`, async () => (await this.job(name)).state === state);
  }

  /** Adds a job, and waits for its first turn.
   * @param {string} name
   * @param {string} prompt
   * @param {string[]} flags */
  async begin(name, prompt, ...flags) {
    await this.rouse("job", "add", prompt, "--name", name, ...flags);
    return this.agents.turn(prompt.split("\n")[0] ?? "");
  }

  /** Makes a thread, and waits for its first turn.
   * @param {string} name
   * @param {string} prompt
   * @param {string[]} flags */
  async converse(name, prompt, ...flags) {
    await this.rouse("new", "--name", name, ...flags);
    await this.rouse("send", name, prompt);
    return this.agents.turn(prompt);
  }

  /** A browser of its own, not yet paired.
   * @param {typeof PHONE} viewport */
  async visitor(viewport) {
    const context = await this.browser.newContext({
      viewport,
      baseURL: this.origin,
      hasTouch: viewport === PHONE,
    });
    context.setDefaultTimeout(PATIENCE_MS);
    await context.addInitScript(keepNotes);
    const page = await context.newPage();
    page.on("pageerror", (error) => this.faults.push(String(error.stack)));
    page.on(
      "console",
      (it) => /Content.Security.Policy/.test(it.text()) && this.faults.push(it.text()),
    );
    page.on(
      "request",
      (it) => it.url().startsWith(this.origin) || this.faults.push(`loaded ${it.url()}`),
    );
    return page;
  }

  async link() {
    return (await this.rouse("web", "pair")).split("\n")[0] ?? "";
  }

  /** @param {typeof PHONE} viewport */
  async paired(viewport) {
    const page = await this.visitor(viewport);
    await page.goto(await this.link());
    await page.locator("[data-link=live]").waitFor();
    return page;
  }
}

/** Goes to an address as the browser's own buttons do, and waits for its screen.
 * @param {Page} page
 * @param {string} address */
export async function visit(page, address) {
  await page.evaluate((to) => {
    history.pushState(null, "", to);
    dispatchEvent(new PopStateEvent("popstate"));
  }, address);
  await page.locator("main:not([aria-busy]) h1").waitFor();
}

/** Runs in each page, and notes what is too brief for a test on a busy machine to catch. */
function keepNotes() {
  const notes = { toasts: "", wasIgnored: false };
  Object.assign(window, { notes });
  const note = (/** @type {Event} */ { target }) => {
    notes.wasIgnored = target instanceof Element && target.closest("[aria-disabled]") !== null;
  };
  addEventListener("click", note, true);
  addEventListener("DOMContentLoaded", () => {
    const toast = /** @type {HTMLElement} */ (document.getElementById("toast"));
    new MutationObserver(() => {
      notes.toasts += toast.textContent;
    }).observe(toast, { childList: true });
  });
}

/** Presses a button, and does so again if it moved just then and so ignored the tap.
 * @param {Page | import("playwright-core").Locator} within
 * @param {string} name */
export async function press(within, name) {
  const button = within.getByRole("button", { name, exact: true });
  await until(`${name} to take a tap`, async () => {
    await button.click();
    // A tap that began to load another page was not ignored.
    return !(await button
      .page()
      .evaluate("notes.wasIgnored")
      .catch(() => false));
  });
}

/** Waits until the page has said this in a toast.
 * @param {Page} page
 * @param {string} text */
export function told(page, text) {
  return until(`the toast "${text}"`, async () =>
    String(await page.evaluate("notes.toasts")).includes(text),
  );
}

/** @param {Page | import("playwright-core").Locator} within
 * @param {string | RegExp} text */
export const see = (within, text) =>
  within.getByText(text).filter({ visible: true }).first().waitFor();
