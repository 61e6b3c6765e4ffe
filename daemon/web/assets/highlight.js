// Colours code as it scrolls into view. Prism only finds the tokens, so code never becomes HTML.

import { all } from "./dom.js";

/** Prism's patterns can be slow on long input, such as a minified file. */
const MAX_LINE = 500;
const MAX_BLOCK = 100_000;

/** @type {Record<string, string>} */
const ALIASES = {
  cc: "cpp",
  cjs: "js",
  h: "c",
  hpp: "cpp",
  jsx: "js",
  mjs: "js",
  rs: "rust",
  tsx: "ts",
  zsh: "sh",
};

/** @typedef {string | { type: string, content: Token | Token[] }} Token */
/** @typedef {{ languages: Record<string, object>, tokenize(text: string, grammar: object): Token[] }} Prism */

/** @type {Promise<Prism> | undefined} */
let loading;

function prism() {
  loading ??= new Promise((resolve) => {
    const global = /** @type {{ Prism?: object }} */ (/** @type {unknown} */ (window));
    global.Prism = { manual: true };
    const script = document.createElement("script");
    script.src = "/assets/vendor/prism.js";
    script.onload = () => resolve(/** @type {Prism} */ (global.Prism));
    script.onerror = () => {
      loading = undefined;
    };
    document.head.append(script);
  });
  return loading;
}

const observer = new IntersectionObserver(
  async (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting) colour(await prism(), target);
    }
  },
  { rootMargin: "600px" },
);

/** Watches the blocks that have no colours yet. */
export function highlight() {
  observer.disconnect();
  for (const block of all("[data-lang]:not([data-coloured])")) observer.observe(block);
}

/** Writes the innermost type of each character of `token` into `types`.
 * @param {Token | Token[]} token
 * @param {string} type
 * @param {string[]} types */
function flatten(token, type, types) {
  if (Array.isArray(token)) for (const part of token) flatten(part, type, types);
  else if (typeof token === "string") for (let n = token.length; n > 0; n--) types.push(type);
  else flatten(token.content, token.type, types);
}

/** @param {Prism} Prism
 * @param {Element} block */
function colour(Prism, block) {
  if (block.hasAttribute("data-coloured")) return;
  block.setAttribute("data-coloured", "");
  const name = block.getAttribute("data-lang")?.toLowerCase() ?? "";
  const grammar = Prism.languages[ALIASES[name] ?? name];
  const isShort = (/** @type {string} */ line) => line.length <= MAX_LINE;
  const lines = all("code", block).filter((code) => code.textContent.split("\n").every(isShort));
  const text = lines.map((code) => code.textContent).join("\n");
  if (typeof grammar !== "object" || text.length > MAX_BLOCK) return;

  /** @type {string[]} */
  const types = [];
  flatten(Prism.tokenize(text, grammar), "", types);
  let offset = 0;
  for (const code of lines) {
    for (const node of [...code.childNodes].flatMap((it) =>
      it instanceof Text ? [it] : [...it.childNodes],
    )) {
      const { length } = node.textContent ?? "";
      node.replaceWith(
        spans(text.slice(offset, offset + length), types.slice(offset, offset + length)),
      );
      offset += length;
    }
    offset += 1;
  }
}

/** @param {string} text
 * @param {string[]} types one for each character */
function spans(text, types) {
  const fragment = document.createDocumentFragment();
  for (let start = 0, end = 1; end <= text.length; end++) {
    if (end < text.length && types[end] === types[start]) continue;
    const span = document.createElement("span");
    span.className = `t-${types[start]}`;
    span.textContent = text.slice(start, end);
    fragment.append(span);
    start = end;
  }
  return fragment;
}
