// pi has no permission requests and no MCP client. This extension adds both, and reaches Rouse
// through pi's input dialog, which the RPC mode passes on.
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";

const READERS = ["read", "grep", "find", "ls"];

async function send(message, ctx) {
  const reply = await ctx.ui.input("rouse", JSON.stringify(message), { signal: ctx.signal });
  return JSON.parse(reply ?? '{"ok":false,"text":"The turn was interrupted."}');
}

// As pi's own tools read a path, so that Rouse judges the file that will be written.
function absolute(path, cwd) {
  const plain = path.replace(/^@/, "").replace(/[\u00A0\u2000-\u200A\u202F\u205F\u3000]/g, " ");
  return resolve(cwd, plain.replace(/^~(?=\/|$)/, homedir));
}

export default function (pi) {
  const tools = JSON.parse(readFileSync(process.env.ROUSE_PI_TOOLS, "utf8"));
  for (const { name, description, inputSchema } of tools) {
    pi.registerTool({
      name,
      label: name,
      description,
      parameters: inputSchema,
      async execute(_id, input, _signal, _onUpdate, ctx) {
        const { ok, text } = await send({ call: name, input }, ctx);
        if (!ok) throw new Error(text);
        return { content: [{ type: "text", text }], details: {} };
      },
    });
  }

  pi.on("tool_call", async ({ toolName, input }, ctx) => {
    if (READERS.includes(toolName) || tools.some((tool) => tool.name === toolName)) return;
    if (toolName === "write" || toolName === "edit") input.path = absolute(input.path, ctx.cwd);
    const { ok, text } = await send({ ask: toolName, input }, ctx);
    if (!ok) return { block: true, reason: text };
  });

  // Rouse sends no prompt until it has seen this command, so pi never runs without asking.
  pi.registerCommand("rouse", { description: "Shows that Rouse is connected", handler() {} });
}
