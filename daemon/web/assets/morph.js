// Makes the page match new HTML with the least change, so that focus, selection, scrolling, open
// folds and typed text all stay.
//
//   data-key    pairs an element with its successor, wherever that is among its siblings
//   data-hash   equal values mean equal content
//   data-keep   its content belongs to the script
//   data-added  the script put it there

/** Attributes that the reader or the script sets. */
const OWN_ATTRIBUTES = new Set(["open", "aria-disabled", "data-coloured"]);

/** @param {Node} node */
function identity(node) {
  if (!(node instanceof Element)) return node.nodeName;
  const key = node.getAttribute("data-key") ?? node.getAttribute("name");
  return `${node.nodeName} ${key ?? node.classList[0]}`;
}

/** @param {Node} node */
const isAdded = (node) => node instanceof Element && node.hasAttribute("data-added");

/** @param {Element} old
 * @param {Element} fresh */
export function morph(old, fresh) {
  if (old.hasAttribute("data-keep")) return;
  if (old.hasAttribute("data-coloured")) {
    const hash = old.getAttribute("data-hash");
    const isSame = hash
      ? hash === fresh.getAttribute("data-hash")
      : old.textContent === fresh.textContent;
    if (isSame) return;
    old.removeAttribute("data-coloured");
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (OWN_ATTRIBUTES.has(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
}

/** @param {Element} parent
 * @param {ParentNode} fresh */
export function morphChildren(parent, fresh) {
  /** @type {Map<string, ChildNode[]>} */
  const unused = new Map();
  for (const child of [...parent.childNodes].reverse().filter((it) => !isAdded(it))) {
    const alike = unused.get(identity(child)) ?? [];
    alike.push(child);
    unused.set(identity(child), alike);
  }
  const pairs = [...fresh.childNodes].map((next) => ({
    next,
    old: unused.get(identity(next))?.pop(),
  }));
  // With these gone first, no survivor has to move past them and lose its focus.
  for (const child of [...unused.values()].flat()) child.remove();

  let cursor = parent.firstChild;
  for (const { next, old } of pairs) {
    while (cursor && isAdded(cursor)) cursor = cursor.nextSibling;
    if (cursor && old === cursor) cursor = cursor.nextSibling;
    else parent.insertBefore(old ?? next, cursor);

    if (old instanceof Element && next instanceof Element) morph(old, next);
    else if (old && old.nodeValue !== next.nodeValue) old.nodeValue = next.nodeValue;
  }
}
