// Starts the page: pairs the browser if need be, shows a screen, and follows the daemon's events.

import { follow, hasToken, pair, request } from "./api.js";
import * as comments from "./comments.js";
import { around, byId, fromTemplate, setText, showDialog, sleep, toast } from "./dom.js";
import * as forms from "./forms.js";
import * as keys from "./keys.js";
import * as screen from "./screen.js";

/** What the page says of its link to the daemon, after each event that changes it.
 * @type {Record<string, string>} */
const LINK = {
  "daemon.up": "Live",
  "daemon.down": "The daemon is not running. This may be out of date.",
  "link.lost": "Out of touch. This may be out of date.",
};

let isCounting = false;
let isCountStale = false;

/** Counts the inbox, at most once a second. */
async function recount() {
  isCountStale = true;
  if (isCounting) return;
  isCounting = true;
  while (isCountStale) {
    isCountStale = false;
    await screen.countInbox();
    await sleep(1000);
  }
  isCounting = false;
}

/** @param {import("./api.js").Notice} notice */
function onNotice(notice) {
  const link = LINK[notice.type];
  if (link) {
    setText(document, "#link", link);
    document.body.dataset.link = notice.type === "daemon.up" ? "live" : "lost";
  }
  if (notice.type === "link.refused") askForLink("");
  else if (notice.type === "daemon.up") {
    screen.refresh();
    recount();
  } else if (notice.type === "heartbeat" || (!link && screen.notify(notice))) recount();
}

/** @param {string} cause */
function askForLink(cause) {
  screen.close();
  document.body.dataset.link = "unpaired";
  document.title = "Pair this browser · Rouse";
  byId("main").replaceChildren(fromTemplate("unpaired"));
  const form = /** @type {HTMLFormElement} */ (byId("pair"));
  setText(form, ".error", cause.replaceAll("`", ""));
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const code = String(new FormData(form).get("link")).trim().split("#").pop();
    const failure = await pair(code ?? "");
    if (failure) setText(form, ".error", failure.replaceAll("`", ""));
    else location.reload();
  });
}

async function signOut() {
  byId("question").textContent = "Sign this browser out, and discard its drafts?";
  if (!(await showDialog("confirm"))) return;
  const { status, text } = await request("/unpair", {});
  if (status !== 200) return toast(text, true);
  localStorage.clear();
  askForLink("");
}

async function start() {
  if (location.pathname === "/pair") {
    const code = location.hash.slice(1);
    history.replaceState(null, "", "/");
    const failure = code && (await pair(code));
    // People open the same link twice.
    if (failure && (await request("/device")).status !== 200) return askForLink(failure);
  }
  if (!hasToken()) return askForLink("");
  for (const part of [screen, forms, comments, keys]) part.listen();
  document.addEventListener("click", (event) => around(event, "[data-sign-out]") && signOut());
  await screen.open();
  follow(onNotice);
}

start();
