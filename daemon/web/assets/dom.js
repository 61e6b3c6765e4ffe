// Small helpers for the document.

/** An element of the shell.
 * @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/** @param {string} selector
 * @param {ParentNode} root
 * @returns {HTMLElement[]} */
export function all(selector, root = document) {
  return [...root.querySelectorAll(selector)].filter((it) => it instanceof HTMLElement);
}

/** The nearest element around an event's target that matches.
 * @param {Event} event
 * @param {string} selector */
export function around(event, selector) {
  const found = event.target instanceof Element && event.target.closest(selector);
  return found instanceof HTMLElement ? found : undefined;
}

/** A copy of a template's element.
 * @param {string} id */
export function fromTemplate(id) {
  const { content } = /** @type {HTMLTemplateElement} */ (byId(id));
  return /** @type {HTMLElement} */ (document.importNode(content, true).firstElementChild);
}

/** Sets the text of the first match.
 * @param {ParentNode} root
 * @param {string} selector
 * @param {string} text */
export function setText(root, selector, text) {
  const element = root.querySelector(selector);
  if (element && element.textContent !== text) element.textContent = text;
}

/** @param {number} ms
 * @returns {Promise<void>} */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

let toastTimer = 0;

/** Says what came of an action.
 * @param {string} text */
export function toast(text, isError = false) {
  const element = byId("toast");
  element.textContent = text;
  element.classList.toggle("failed", isError);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.replaceChildren(), 2500 + 50 * text.length);
}

/** Opens one of the shell's dialogs, and gives the value of the button that closed it.
 * @param {string} id
 * @returns {Promise<string>} */
export function showDialog(id) {
  const dialog = /** @type {HTMLDialogElement} */ (byId(id));
  dialog.returnValue = "";
  dialog.onclick = (event) => {
    // The second half of a double tap must not answer the question that the first half asked.
    if (event.target instanceof HTMLButtonElement && event.detail < 2)
      dialog.close(event.target.value);
  };
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue);
  });
}
