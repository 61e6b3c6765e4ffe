// Talks to the server. Each request carries the token that only this origin can read.

import { sleep } from "./dom.js";

const TOKEN = "rouse.token";
const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;
/** The server sends a line at least every 10 seconds. */
const MAX_SILENCE_MS = 25_000;

/** @typedef {{ status: number, type: string, text: string }} Answer */
/** @typedef {{ type: string, threadId?: string | null }} Notice */

const authorization = () => ({ Authorization: `Bearer ${localStorage.getItem(TOKEN)}` });

export const hasToken = () => localStorage.getItem(TOKEN) !== null;

/** Never throws: the status is 0 if the server could not be reached.
 * @param {string} address
 * @param {object} [body] makes it a POST
 * @returns {Promise<Answer>} */
export async function request(address, body) {
  const url = new URL(`/api${address}`, location.origin);
  url.searchParams.set("tz", ZONE);
  try {
    const response = await fetch(url, {
      method: body ? "POST" : "GET",
      headers: { ...authorization(), "Content-Type": "application/json" },
      body: body ? JSON.stringify(body) : null,
      signal: AbortSignal.timeout(body ? 120_000 : 40_000),
    });
    const type = response.headers.get("Content-Type") ?? "";
    return { status: response.status, type, text: await response.text() };
  } catch {
    return { status: 0, type: "", text: "Rouse can't be reached." };
  }
}

/** Trades a link's code for a token. Gives the cause if that fails.
 * @param {string} code */
export async function pair(code) {
  const { status, text } = await request("/pair", { code });
  if (status !== 200) return text;
  localStorage.setItem(TOKEN, JSON.parse(text).token);
  return "";
}

/** Passes on the daemon's events for as long as the page is open. It adds two of its own:
 * `link.lost` and `link.refused`.
 * @param {(notice: Notice) => void} onNotice */
export async function follow(onNotice) {
  let stream = new AbortController();
  let wake = () => {};
  const restart = () => {
    stream.abort("restart");
    wake();
  };
  // A phone that slept may hold a dead connection, and a hidden tab should hold none.
  document.addEventListener("visibilitychange", restart);
  addEventListener("online", restart);
  addEventListener("offline", () => stream.abort());

  for (let failures = 0; ; failures++) {
    stream = new AbortController();
    if (!document.hidden) {
      const status = await read(stream, (notice) => {
        failures = 0;
        onNotice(notice);
      });
      if (stream.signal.reason === "restart") continue;
      if (status === 401) return onNotice({ type: "link.refused" });
      onNotice({ type: "link.lost" });
    }
    await new Promise((resolve) => {
      wake = () => resolve(undefined);
      sleep(Math.min(250 * 2 ** failures, 5000)).then(resolve);
    });
  }
}

/** Reads one stream to its end, and gives its status.
 * @param {AbortController} stream
 * @param {(notice: Notice) => void} onNotice */
async function read(stream, onNotice) {
  let watchdog = 0;
  const expectMore = () => {
    clearTimeout(watchdog);
    watchdog = setTimeout(() => stream.abort(), MAX_SILENCE_MS);
  };
  try {
    expectMore();
    const response = await fetch("/api/events", {
      headers: authorization(),
      signal: stream.signal,
    });
    if (!response.ok || !response.body) return response.status;
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = ""; ; ) {
      const { done, value } = await reader.read();
      if (done) return response.status;
      expectMore();
      const lines = (rest + value).split("\n");
      rest = lines.pop() ?? "";
      for (const line of lines) onNotice(JSON.parse(line));
    }
  } catch {
    return 0;
  } finally {
    clearTimeout(watchdog);
  }
}
