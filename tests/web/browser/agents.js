// Mock agents that speak Claude Code's protocol, and do what a test tells them to.

import { randomUUID } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

export const PATIENCE_MS = 60_000;

/** Waits until `probe` gives something that is truthy.
 * @template T
 * @param {string} what
 * @param {() => T | Promise<T>} probe
 * @returns {Promise<NonNullable<T>>} */
export async function until(what, probe) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(20)) {
    const found = await probe();
    if (found) return found;
  }
  throw new Error(`timed out waiting for ${what}`);
}

export class Agents {
  /** Every message that any agent has been sent. @type {Turn[]} */
  turns = [];

  /** @param {string} path of the socket that `relay.js` connects to */
  constructor(path) {
    this.server = createServer((socket) => this.serve(socket)).listen(path);
    this.server.unref();
  }

  /** Waits for a message with these words that no test has taken yet.
   * @param {string} words */
  async turn(words) {
    const isIt = (/** @type {Turn} */ turn) => !turn.isTaken && turn.prompt.includes(words);
    const turn = await until(`a prompt with "${words}"`, () => this.turns.find(isIt));
    turn.isTaken = true;
    return turn;
  }

  /** @param {import("node:net").Socket} socket */
  serve(socket) {
    /** @type {Agent} */
    const agent = {
      cwd: "",
      send: (message) => socket.write(`${JSON.stringify(message)}\n`),
      waiting: new Map(),
    };
    // The daemon may end an agent at any moment.
    socket.on("error", () => {}).unref();
    const lines = createInterface(socket).on("error", () => {});
    lines.on("line", (line) => {
      const { type, cwd, uuid, message, request, request_id, response } = JSON.parse(line);
      if (type === "hello") agent.cwd = cwd;
      if (type === "control_response") agent.waiting.get(response.request_id)?.(response.response);
      if (type === "control_request") {
        agent.send({ type: "control_response", response: { subtype: "success", request_id } });
        if (request.subtype === "interrupt")
          agent.send({ type: "result", terminal_reason: "aborted" });
      }
      if (type === "user") {
        agent.send({ type: "command_lifecycle", command_uuid: uuid, state: "started" });
        const { content } = message;
        this.turns.push(
          new Turn(agent, typeof content === "string" ? content : JSON.stringify(content)),
        );
      }
    });
  }
}

/** @typedef {{ behavior: string, updatedInput?: { answers: object } }} Verdict */
/** @typedef {{ cwd: string, send(message: object): void, waiting: Map<string, (verdict: Verdict) => void> }} Agent */

export class Turn {
  isTaken = false;
  messageId = randomUUID();

  /** @param {Agent} agent
   * @param {string} prompt */
  constructor(agent, prompt) {
    this.agent = agent;
    this.prompt = prompt;
  }

  /** @param {object} block */
  emit(block) {
    this.agent.send({ type: "assistant", message: { id: this.messageId, content: [block] } });
    return this;
  }

  /** @param {string} text */
  say(text) {
    return this.emit({ type: "text", text });
  }

  /** @param {string} thinking */
  think(thinking) {
    return this.emit({ type: "thinking", thinking });
  }

  /** @param {string} name
   * @param {object} input */
  tool(name, input, output = "", is_error = false) {
    const id = randomUUID();
    this.emit({ type: "tool_use", id, name, input });
    const result = { type: "tool_result", tool_use_id: id, content: output, is_error };
    this.agent.send({ type: "user", message: { content: [result] } });
    this.messageId = randomUUID();
    return this;
  }

  /** @param {string[]} steps
   * @param {number} done */
  plan(steps, done) {
    const status = (/** @type {number} */ at) =>
      at < done ? "completed" : at > done ? "pending" : "in_progress";
    return this.tool("TodoWrite", {
      todos: steps.map((content, at) => ({ content, status: status(at) })),
    });
  }

  /** Asks for a permission, or asks questions.
   * @param {string} tool_name
   * @param {object} input
   * @returns {Promise<Verdict>} */
  ask(tool_name, input) {
    const request_id = randomUUID();
    const request = { subtype: "can_use_tool", tool_name, input };
    this.agent.send({ type: "control_request", request_id, request });
    return new Promise((resolve) => this.agent.waiting.set(request_id, resolve));
  }

  /** @param {Record<string, string>} files */
  write(files) {
    writeFiles(this.agent.cwd, files);
    return this;
  }

  finish(text = "Done.", costUSD = 0.1) {
    const spent = { inputTokens: Math.round(costUSD * 90_000), outputTokens: 1800, costUSD };
    this.say(text).agent.send({ type: "result", model_usage_since_last_result: { mock: spent } });
  }

  /** @param {string} result */
  fail(result) {
    this.agent.send({ type: "result", is_error: true, result });
  }
}

/** @param {string} folder
 * @param {Record<string, string>} files */
export function writeFiles(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
}
