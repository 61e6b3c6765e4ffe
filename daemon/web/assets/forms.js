// Sends forms, each once however often it is tapped or tried again.

import { request } from "./api.js";
import { all, around, byId, setText, showDialog, toast } from "./dom.js";
import * as drafts from "./drafts.js";
import { disarm, go, hasDiffChanged, refresh } from "./screen.js";

/** With base64's overhead, this still fits in the server's limit on a body. */
const MAX_UPLOAD_BYTES = 10 << 20;

/** The id of each form's last try, while its outcome is unknown.
 * @type {WeakMap<HTMLFormElement, string>} */
const unsettled = new WeakMap();
const busy = new WeakSet();

export function listen() {
  document.addEventListener("submit", (event) => {
    event.preventDefault();
    const form = event.target;
    if (!(form instanceof HTMLFormElement)) return;
    if (form.dataset.do) submit(form, event.submitter);
    else if (form.getAttribute("role") === "search") {
      go(`${form.getAttribute("action")}?${new URLSearchParams(drafts.fieldsOf(form))}`);
    }
  });
  document.addEventListener("input", (event) => {
    const form = around(event, "form[data-do]");
    if (!(form instanceof HTMLFormElement)) return;
    unsettled.delete(form);
    if (!drafts.save(form)) complain(form, "This browser has no room to keep the draft.");
    showFiles(form);
  });
}

/** @param {HTMLFormElement} form */
function filesOf(form) {
  const values = new FormData(form).getAll("files");
  return values.flatMap((value) => (value instanceof File && value.name ? [value] : []));
}

/** @param {HTMLFormElement} form */
function showFiles(form) {
  const names = filesOf(form).map((file) => file.name);
  setText(form, ".files", names.join(", "));
}

/** @param {File} file
 * @returns {Promise<{ name: string, base64: string }>} */
function encode(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onerror = () => reject(new Error(`Can't read ${file.name}. Attach it again.`));
    reader.onload = () =>
      resolve({ name: file.name, base64: String(reader.result).split(",").pop() ?? "" });
    reader.readAsDataURL(file);
  });
}

function newId() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return [...bytes].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** @param {HTMLFormElement} form
 * @param {string} text */
function complain(form, text) {
  if (form.isConnected && form.querySelector(".error")) setText(form, ".error", text);
  else if (text) toast(text, true);
}

/** @param {HTMLFormElement} form
 * @param {HTMLElement | null} button */
async function submit(form, button) {
  if (busy.has(form) || button?.hasAttribute("aria-disabled")) return;
  busy.add(form);
  const rearm = disarm(all("button", form.closest("[data-guard]") ?? form));
  try {
    if (form.dataset.confirm) {
      const warning = hasDiffChanged() ? "The diff has changed since you opened it. " : "";
      byId("question").textContent = warning + form.dataset.confirm;
      if (!(await showDialog("confirm"))) return;
    }
    complain(form, "");
    await send(form, button);
  } catch (error) {
    complain(form, error instanceof Error ? error.message : String(error));
  } finally {
    busy.delete(form);
    rearm();
    refresh();
  }
}

/** @param {HTMLFormElement} form
 * @param {HTMLElement | null} button */
async function send(form, button) {
  const [fields, typed, from] = [
    drafts.fieldsOf(form, button),
    drafts.fieldsOf(form),
    location.href,
  ];
  if (filesOf(form).reduce((sum, file) => sum + file.size, 0) > MAX_UPLOAD_BYTES) {
    throw new Error("Attach at most 10 MiB to one message.");
  }
  const id = unsettled.get(form) ?? drafts.load(form.dataset.draft)?.id ?? newId();
  unsettled.set(form, id);
  drafts.save(form, id);
  const [chosen] = filesOf(form);
  const files = await Promise.all(filesOf(form).map(encode));
  const { status, type, text } = await request(`/do/${form.dataset.do}`, { id, fields, files });

  /** @type {{ message: string, hint?: string, location?: string }} */
  const reply = type.startsWith("application/json") ? JSON.parse(text) : { message: text };
  if (status === 0 || status >= 500) {
    throw new Error(`${reply.message} Try again: it will not be done twice.`);
  }
  unsettled.delete(form);
  drafts.forgetTry(form.dataset.draft, id);
  if (status !== 200) {
    const hint = reply.hint ? ` ${reply.hint.charAt(0).toUpperCase()}${reply.hint.slice(1)}.` : "";
    throw new Error(reply.message + hint);
  }
  drafts.remember(form);
  if (form.dataset.draft && !button?.hasAttribute("data-keeps-draft")) {
    drafts.removeSent(form.dataset.draft, typed);
    const picker = form.querySelector("input[type=file]");
    // Files that were attached since belong to the next message.
    if (picker instanceof HTMLInputElement && picker.files?.[0] === chosen) picker.value = "";
    showFiles(form);
  }
  const said = `${form.dataset.done ?? ""} ${reply.message}`.trim();
  if (said) toast(said);
  if (reply.location && location.href === from) go(reply.location);
}
