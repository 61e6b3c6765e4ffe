// Keyboard shortcuts. None of them approves or changes anything by itself.

import { all, around, byId, showDialog } from "./dom.js";
import { go } from "./screen.js";

/** @type {Record<string, string>} */
const SCREENS = { i: "/", j: "/jobs", t: "/threads", c: "/changes", r: "/report", p: "/policies" };

/** Moves the focus to the next or the previous match.
 * @param {string} selector
 * @param {1 | -1} step */
function move(selector, step) {
  const items = all(selector, byId("main")).filter((it) => it.offsetParent);
  const at = items.indexOf(/** @type {HTMLElement} */ (document.activeElement));
  items[at < 0 ? 0 : at + step]?.focus();
}

async function search() {
  await go("/threads");
  all("[type=search]")[0]?.focus();
}

export function listen() {
  byId("show-keys").addEventListener("click", () => showDialog("keys"));
  let previous = "";
  document.addEventListener("keydown", (event) => {
    const { key } = event;
    const form = around(event, "form");
    if (key === "Enter" && (event.ctrlKey || event.metaKey) && form instanceof HTMLFormElement) {
      event.preventDefault();
      return form.requestSubmit();
    }
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (around(event, "input, textarea, select, dialog")) return;

    const screen = previous === "g" && SCREENS[key];
    previous = key;
    if (screen) go(screen);
    else if (key === "j" || key === "k") move("[data-row], .card a.name", key === "j" ? 1 : -1);
    else if (key === "n") go("/new/job");
    else if (key === "/") search();
    else if (key === "?") showDialog("keys");
    else if (around(event, "button.numbers") && (key === "ArrowDown" || key === "ArrowUp")) {
      move("button.numbers", key === "ArrowDown" ? 1 : -1);
    } else return;
    event.preventDefault();
  });
}
