// An ACP agent that runs what a prompt has between <sh> and </sh>, and answers with the output.
// Its scripts can run it again: `$AGENT connect SOCKET`, and `$AGENT tool NAME ARGUMENTS`.
import { spawn, spawnSync } from "node:child_process";
import { connect } from "node:net";
import { createInterface } from "node:readline";

const [, self, verb, name, input] = process.argv;
const send = (to, message) => to.write(JSON.stringify({ jsonrpc: "2.0", ...message }) + "\n");

async function serve() {
  const env = { ...process.env, AGENT: `${process.execPath} ${self}` };
  for await (const line of createInterface({ input: process.stdin })) {
    const { id, method, params } = JSON.parse(line);
    let result = {};
    if (method === "initialize") {
      result = { protocolVersion: 1, agentCapabilities: { loadSession: true } };
    } else if (method === "session/new" || method === "session/load") {
      const [server] = params.mcpServers;
      env.MCP = server.command;
      server.env.forEach(({ name, value }) => (env[name] = value));
      result = { sessionId: "only" };
    } else if (method === "session/prompt") {
      const prompt = params.prompt.map((part) => part.text).join("");
      const script = [...prompt.matchAll(/<sh>(.*?)<\/sh>/gs)].at(-1)?.[1] ?? "";
      const { stdout } = spawnSync("sh", ["-c", `exec 2>&1\n${script}`], { env, encoding: "utf8" });
      const content = { type: "text", text: stdout || "(nothing)" };
      const update = { sessionUpdate: "agent_message_chunk", content };
      send(process.stdout, { method: "session/update", params: { sessionId: "only", update } });
      result = { stopReason: "end_turn" };
    }
    if (id !== undefined) send(process.stdout, { id, result });
  }
}

async function callTool() {
  const { stdin, stdout } = spawn(process.env.MCP, ["mcp"], { stdio: ["pipe", "pipe", "inherit"] });
  const clientInfo = { name: "test", version: "1" };
  const params = { protocolVersion: "2025-06-18", capabilities: {}, clientInfo };
  send(stdin, { id: 1, method: "initialize", params });
  for await (const line of createInterface({ input: stdout })) {
    const { id, result } = JSON.parse(line);
    if (id === 2) {
      console.log(result.content[0].text);
      return stdin.end();
    }
    send(stdin, { method: "notifications/initialized" });
    send(stdin, { id: 2, method: "tools/call", params: { name, arguments: JSON.parse(input) } });
  }
}

if (verb === "connect") {
  const socket = connect(name.replace(/^@/, "\0"), () => {
    if (!input) process.exit(0);
    socket.write(input + "\n");
    socket.once("data", (data) => process.stdout.write(data, () => process.exit(0)));
  });
  socket.on("error", () => process.exit(1));
} else {
  await (verb === "tool" ? callTool() : serve());
}
