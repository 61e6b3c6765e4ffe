// A user's own MCP server. `lookup` answers at once, and `deploy` first asks for a form.
import { createInterface } from "node:readline";

const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const finish = (id, text) => send({ id, result: { content: [{ type: "text", text }] } });
const tools = ["lookup", "deploy"].map((name) => ({ name, inputSchema: { type: "object" } }));
let deploying;

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params, result } = JSON.parse(line);
  if (method === "initialize") {
    const about = { capabilities: { tools: {} }, serverInfo: { name: "mine", version: "1" } };
    send({ id, result: { protocolVersion: params.protocolVersion, ...about } });
  } else if (method === "tools/list") {
    send({ id, result: { tools } });
  } else if (method === "tools/call" && params.name === "lookup") {
    finish(id, "found it");
  } else if (method === "tools/call") {
    deploying = id;
    const requestedSchema = { type: "object", properties: { replicas: { type: "integer" } } };
    send({ id: "form", method: "elicitation/create", params: { message: "How many?", requestedSchema } });
  } else if (id === "form") {
    finish(deploying, `deployed ${result.content.replicas + 1}`);
  } else if (id !== undefined) {
    send({ id, error: { code: -32601, message: "no such method" } });
  }
}
