// The process that the daemon starts as an agent. It passes its streams on to the test.

import { connect } from "node:net";

const socket = connect(process.argv[2] ?? "");
socket.write(`${JSON.stringify({ type: "hello", cwd: process.cwd() })}\n`);
process.stdin.pipe(socket).pipe(process.stdout);
socket.on("close", () => process.exit());
