// An editor on the protocol's official library, which a test drives with lines of JSON.
// The test sees a message only after the library has checked it against the protocol's schema.
//
//   node client.mjs LIBRARY_FOLDER PROGRAM ARGS...

import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";
import { Readable, Writable } from "node:stream";

const [folder, program, ...args] = process.argv.slice(2);
const acp = await import(createRequire(`${folder}/`).resolve("@agentclientprotocol/sdk"));
const rouse = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"] });
rouse.on("exit", (code) => process.exit(code ?? 1));

const tell = (message) => console.log(JSON.stringify(message));
const asks = [];
const ask = ({ method, params, signal }) =>
  new Promise((resolve, reject) => {
    const index = asks.push(resolve) - 1;
    signal.addEventListener("abort", () => {
      tell({ withdrawn: index });
      reject(acp.RequestError.requestCancelled());
    });
    tell({ ask: index, method, params });
  });

const { agent } = acp
  .client({ name: "test" })
  .onNotification("session/update", ({ params }) => tell(params))
  .onRequest("session/request_permission", ask)
  .onRequest("elicitation/create", ask)
  .connect(acp.ndJsonStream(Writable.toWeb(rouse.stdin), Readable.toWeb(rouse.stdout)));

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params, ask, result } = JSON.parse(line);
  if (ask !== undefined) {
    asks[ask](result);
  } else if (id === undefined) {
    await agent.notify(method, params);
  } else {
    // The library settles a request ahead of the handlers of the updates that came before it.
    const answer = (message) => setImmediate(() => tell({ id, ...message }));
    agent.request(method, params).then(
      (result) => answer({ result }),
      ({ code, message }) => answer({ error: { code, message } }),
    );
  }
}
rouse.stdin.end();
