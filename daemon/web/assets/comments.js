// Comments on the lines of a diff. Each is a draft until it is sent.

import { all, around, byId, fromTemplate, setText } from "./dom.js";
import * as drafts from "./drafts.js";

/** @typedef {{ path: string, place: string, quote: string }} Anchor */

function prefix() {
  const thread = all("[data-comments]")[0]?.dataset.comments;
  return thread && `comment:${thread}:`;
}

/** @param {HTMLElement} button a line's number
 * @returns {Anchor} */
function anchorOf(button) {
  return {
    path: button.closest("[data-path]")?.getAttribute("data-path") ?? "",
    place: button.dataset.place ?? "",
    quote: button.parentElement?.querySelector("code")?.textContent?.slice(0, 500) ?? "",
  };
}

/** @param {string} key
 * @param {Anchor} anchor */
function newForm(key, anchor) {
  const form = /** @type {HTMLFormElement} */ (fromTemplate("comment-form"));
  form.dataset.draft = key;
  drafts.fill(form, Object.entries(anchor));
  setText(form, ".about", `${anchor.path}, ${anchor.place}`);
  return form;
}

export function listen() {
  document.addEventListener("click", (event) => {
    const button = around(event, "button.numbers");
    if (button) {
      const key = prefix() + JSON.stringify(anchorOf(button));
      const form = drafts.formOf(key) ?? newForm(key, anchorOf(button));
      button.parentElement?.after(form);
      drafts.restoreAll();
      form.querySelector("textarea")?.focus();
    }
    const discarded = around(event, "[data-discard]")?.closest("form");
    if (discarded) {
      drafts.discard(discarded);
      discarded.previousElementSibling?.querySelector("button")?.focus();
      discarded.remove();
    }
  });
}

/** Puts each unsent comment under its line, or above the diff if that line is no longer shown. */
export function place() {
  const start = prefix();
  if (!start) return;
  for (const key of drafts.keysThatStartWith(start)) {
    /** @type {Anchor} */
    const anchor = JSON.parse(key.slice(start.length));
    const form = drafts.formOf(key) ?? newForm(key, anchor);
    const candidates = all(`button[data-place="${CSS.escape(anchor.place)}"]`);
    const line = candidates.find(
      (it) => start + JSON.stringify(anchorOf(it)) === key,
    )?.parentElement;
    const hadFocus = form.contains(document.activeElement);
    if (line && line.nextElementSibling !== form) line.after(form);
    if (!line && form.parentElement?.id !== "stray-comments") byId("stray-comments").append(form);
    if (hadFocus && !form.contains(document.activeElement)) form.querySelector("textarea")?.focus();
  }
}
