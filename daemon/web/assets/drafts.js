// Keeps what was typed into each form with a `data-draft`, until the daemon has accepted it.

import { all } from "./dom.js";

const PREFIX = "rouse.draft.";

/** `id` is that of a try at sending these very fields, whose outcome is unknown.
 * @typedef {{ fields: [string, string][], id?: string }} Draft */

/** The forms that have been given their drafts. */
const restored = new WeakSet();

/** @param {HTMLFormElement} form
 * @param {HTMLElement | null} [submitter]
 * @returns {[string, string][]} */
export function fieldsOf(form, submitter) {
  const entries = [...new FormData(form, submitter)];
  return entries.flatMap(([name, value]) => (typeof value === "string" ? [[name, value]] : []));
}

/** @param {string | undefined} key
 * @returns {Draft | undefined} */
export function load(key) {
  const saved = key && localStorage.getItem(PREFIX + key);
  return saved ? JSON.parse(saved) : undefined;
}

/** @param {string} start */
export function keysThatStartWith(start) {
  const keys = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX + start));
  return keys.map((key) => key.slice(PREFIX.length));
}

/** Gives false if the browser has no room for it.
 * @param {HTMLFormElement} form
 * @param {string} [id] */
export function save(form, id) {
  if (!form.dataset.draft) return true;
  try {
    localStorage.setItem(
      PREFIX + form.dataset.draft,
      JSON.stringify({ fields: fieldsOf(form), id }),
    );
    return true;
  } catch {
    return false;
  }
}

/** @param {HTMLFormElement} form */
export function discard(form) {
  localStorage.removeItem(PREFIX + form.dataset.draft);
}

/** Keeps the fields with `data-remember` as the defaults of later forms.
 * @param {HTMLFormElement} form */
export function remember(form) {
  for (const field of all("[data-remember]", form)) {
    if (field instanceof HTMLInputElement)
      localStorage.setItem(`rouse.last.${field.name}`, field.value);
  }
}

/** Fills in the forms that are new on the page. */
export function restoreAll() {
  for (const form of document.forms) {
    if (!form.dataset.draft || restored.has(form)) continue;
    restored.add(form);
    for (const field of all("[data-remember]", form)) {
      if (!(field instanceof HTMLInputElement)) continue;
      field.value = localStorage.getItem(`rouse.last.${field.name}`) ?? field.value;
    }
    const draft = load(form.dataset.draft);
    if (draft) fill(form, draft.fields);
  }
}

/** Moves what was typed for a queued message or a question that is gone into the box for new
 * messages. */
export function rescue() {
  const thread = all("[data-queue]")[0]?.dataset.queue;
  const box = document.querySelector(".composer textarea");
  if (!thread || !(box instanceof HTMLTextAreaElement) || !box.form) return;
  for (const key of ["edit", "answer"].flatMap((kind) => keysThatStartWith(`${kind}:${thread}:`))) {
    const draft = load(key);
    if (!draft || draft.id || formOf(key)) continue;
    const typed = draft.fields.filter(([name]) => name === "text" || name.startsWith("answer:"));
    box.value = [box.value, ...typed.map(([, text]) => text)].filter(Boolean).join("\n\n");
    if (save(box.form)) localStorage.removeItem(PREFIX + key);
  }
}

/** @param {string} key */
export const formOf = (key) => [...document.forms].find((form) => form.dataset.draft === key);

/** Forgets the id of a try whose outcome is now known.
 * @param {string | undefined} key
 * @param {string} id */
export function forgetTry(key, id) {
  const draft = load(key);
  if (draft?.id === id)
    localStorage.setItem(PREFIX + key, JSON.stringify({ fields: draft.fields }));
}

/** Takes what the daemon has accepted out of a draft. The reader may have typed on since, perhaps
 * on another screen, and that stays.
 * @param {string} key
 * @param {[string, string][]} sent */
export function removeSent(key, sent) {
  const form = formOf(key);
  const fields = form ? fieldsOf(form) : (load(key)?.fields ?? sent);
  if (JSON.stringify(fields) === JSON.stringify(sent)) {
    localStorage.removeItem(PREFIX + key);
    if (form) empty(form);
    return;
  }
  const [text, start] = [fields, sent].map((it) => it.find(([name]) => name === "text"));
  if (!key.startsWith("send:") || !text || !start || !text[1].startsWith(start[1])) return;
  text[1] = text[1].slice(start[1].length).trimStart();
  localStorage.setItem(PREFIX + key, JSON.stringify({ fields }));
  if (form) fill(form, fields);
}

/** @param {HTMLFormElement} form */
function empty(form) {
  for (const field of form.querySelectorAll("textarea")) field.value = field.defaultValue;
  // A reset would also drop files that were attached for the next message.
  if (!form.querySelector(".files")) form.reset();
  form.closest("details.edit")?.removeAttribute("open");
  if (form.hasAttribute("data-added")) form.remove();
}

// A draft that another tab has sent must not wait here to be sent again.
addEventListener("storage", ({ key, oldValue, newValue }) => {
  const form = key?.startsWith(PREFIX) && formOf(key.slice(PREFIX.length));
  if (!form || newValue || !oldValue) return;
  if (JSON.stringify(JSON.parse(oldValue).fields) === JSON.stringify(fieldsOf(form))) empty(form);
});

/** @param {HTMLFormElement} form
 * @param {[string, string][]} fields in the order of the form */
export function fill(form, fields) {
  const left = [...fields];
  for (const element of all("input:not([type=file]), textarea, select", form)) {
    const field = /** @type {HTMLInputElement} */ (element);
    const at = left.findIndex(([name]) => name === field.name);
    const value = left[at]?.[1];
    if (value === undefined || (field.type === "checkbox" && value !== field.value)) continue;
    left.splice(at, 1);
    if (field.type === "checkbox") field.checked = true;
    else field.value = value;
    if (value) field.closest("details")?.setAttribute("open", "");
  }
}
