// Shows the screen at the current address, and keeps it up to date.

import { request } from "./api.js";
import * as comments from "./comments.js";
import { all, around, byId, fromTemplate, setText, toast } from "./dom.js";
import * as drafts from "./drafts.js";
import { highlight } from "./highlight.js";
import { morph, morphChildren } from "./morph.js";

/** How long a button ignores taps after it appears, moves or is used. A tap that soon was meant
 * for what was there before. */
const SETTLE_MS = 500;
const SKELETON_AFTER_MS = 150;

const main = byId("main");
/** The address of what is shown, or is being fetched. */
let shown = "";
/** Counts navigations, so that a late answer for an earlier screen is dropped. */
let visit = 0;
/** What is out of date. @type {"" | "turn" | "screen"} */
let stale = "";
let isFetching = false;
let restUntil = 0;
let timer = 0;
let inboxCount = "";
/** The diff that the screen had when it was opened. @type {string | undefined} */
let firstVersion;
/** How many things keep each button from working. @type {WeakMap<HTMLElement, number>} */
const holds = new WeakMap();

const address = () => location.pathname + location.search;
const settings = () => all(".screen", main)[0]?.dataset ?? {};
const version = () => all("[data-version]", main)[0]?.dataset.version;

export const hasDiffChanged = () => version() !== firstVersion;

export function listen() {
  history.scrollRestoration = "manual";
  document.addEventListener("click", (event) => {
    const href = around(event, "a[href]")?.getAttribute("href");
    if (!href?.startsWith("/") || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(href);
  });
  addEventListener("popstate", () => address() !== shown && open());
}

/** @param {string} to */
export function go(to) {
  history.replaceState({ top: scrollY }, "");
  if (to === address()) history.replaceState(null, "", to);
  else history.pushState(null, "", to);
  return open();
}

/** Shows the screen at the current address. */
export async function open() {
  const own = ++visit;
  shown = address();
  [stale, isFetching, restUntil] = ["", true, 0];
  main.setAttribute("aria-busy", "true");
  const skeleton = setTimeout(
    () => own === visit && main.replaceChildren(fromTemplate("loading")),
    SKELETON_AFTER_MS,
  );
  const answer = await request(shown);
  clearTimeout(skeleton);
  if (own !== visit) return;

  if (isScreen(answer)) main.replaceChildren(parse(answer.text));
  else {
    main.replaceChildren(fromTemplate("failed"));
    setText(main, "p", answer.text);
  }
  main.removeAttribute("aria-busy");
  firstVersion = version();
  decorate();
  scrollTo(
    0,
    history.state?.top ?? (main.querySelector("[data-follow]") ? document.body.scrollHeight : 0),
  );
  disarm(all(":is(form.action, [data-guard]) button", main))();
  if (own > 1) main.querySelector("h1")?.focus({ preventScroll: true });
  isFetching = false;
  schedule();
}

/** Ends all fetching, for a browser that is no longer paired. */
export function close() {
  visit++;
  isFetching = true;
  main.removeAttribute("aria-busy");
}

/** Fetches the screen again at once, as after the reader's own action. */
export function refresh() {
  [stale, restUntil] = ["screen", 0];
  schedule();
}

/** Takes note of one of the daemon's events. Gives false if it only adds to a transcript.
 * @param {import("./api.js").Notice} notice */
export function notify({ type, threadId }) {
  const isWords = type === "message.updated" || type === "node.updated";
  // A diff is costly, and other threads change nothing on its screen but for their requests.
  const isOthers = threadId && threadId !== settings().thread && type !== "runtime-request.updated";
  if (isOthers && version()) return !isWords;
  if (!isWords) stale = "screen";
  else if (threadId === settings().thread)
    stale ||= main.querySelector("[data-stream]") ? "turn" : "screen";
  else return false;
  schedule();
  return !isWords;
}

function schedule() {
  clearTimeout(timer);
  if (isFetching) return;
  const wait = stale ? restUntil - performance.now() : Number(settings().poll ?? 3000);
  if (wait <= 0) update();
  else timer = setTimeout(update, wait);
}

async function update() {
  // The event stream starts again when the tab is shown, and that asks for a refresh.
  if (document.hidden) return;
  const [own, started] = [visit, performance.now()];
  const turn = stale === "turn" ? all("[data-stream]", main)[0] : undefined;
  [stale, isFetching] = ["", true];
  const answer = await request(turn?.dataset.stream ?? shown);
  if (own !== visit) return;

  if (isScreen(answer)) {
    const fresh = parse(answer.text);
    const next = fresh.firstElementChild;
    if (!turn) change(() => morphChildren(main, fresh));
    else if (next && next.getAttribute("data-key") === turn.dataset.key)
      change(() => morph(turn, next));
    else stale = "screen";
  } else if (answer.status === 500) toast(`This may be out of date. ${answer.text}`, true);
  // A screen that is slow to make is made less often.
  const cost = Math.min((performance.now() - started) / 2, 2000);
  restUntil = performance.now() + Math.max(turn ? 0 : cost, Number(settings().pace ?? 0));
  isFetching = false;
  schedule();
}

/** @param {import("./api.js").Answer} answer */
const isScreen = ({ status, type }) => status < 500 && type.startsWith("text/html");

/** @param {string} html */
function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

/** Changes the page under the reader without changing what their next tap means.
 * @param {() => void} apply */
function change(apply) {
  const buttons = () => all(":is(form.action, [data-guard]) button", main);
  const top = (/** @type {Element} */ it) => Math.round(it.getBoundingClientRect().top);
  const before = new Map(buttons().map((it) => [it, top(it)]));
  const follows =
    main.querySelector("[data-follow]") && scrollY + innerHeight > document.body.scrollHeight - 60;
  const hadFocus = main.contains(document.activeElement);
  apply();
  decorate();
  if (follows) scrollTo(0, document.body.scrollHeight);
  const hasMoved = (/** @type {HTMLElement} */ it) => Math.abs(top(it) - (before.get(it) ?? 0)) > 8;
  disarm(buttons().filter((it) => !before.has(it) || hasMoved(it)))();
  if (hadFocus && !main.contains(document.activeElement))
    main.querySelector("h1")?.focus({ preventScroll: true });
}

/** Makes buttons ignore taps, until a moment after the returned function is called.
 * @param {HTMLElement[]} buttons */
export function disarm(buttons) {
  const count = (/** @type {number} */ step) => {
    for (const button of buttons) {
      holds.set(button, (holds.get(button) ?? 0) + step);
      if (holds.get(button)) button.setAttribute("aria-disabled", "true");
      else button.removeAttribute("aria-disabled");
    }
  };
  count(1);
  return () => setTimeout(() => count(-1), SETTLE_MS);
}

function decorate() {
  for (const link of all(".sidebar nav a")) {
    if (link.dataset.section === settings().section) link.setAttribute("aria-current", "page");
    else link.removeAttribute("aria-current");
  }
  setTitle();
  comments.place();
  drafts.restoreAll();
  drafts.rescue();
  highlight();
}

function setTitle() {
  const count = Number(inboxCount) > 0 ? `(${inboxCount}) ` : "";
  document.title = `${count}${main.querySelector("h1")?.textContent ?? "Loading"} · Rouse`;
}

/** Updates the number of things that need a person. */
export async function countInbox() {
  const { status, text } = await request("/inbox/count");
  if (status !== 200 || text === inboxCount) return;
  if (inboxCount && Number(text) > Number(inboxCount))
    byId("announcer").textContent = `${text} in the inbox`;
  inboxCount = text;
  byId("badge").textContent = text === "0" ? "" : text;
  setTitle();
}
