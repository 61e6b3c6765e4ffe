// Runs an agent and records its traffic, for the plugins' native tests.
//   node record.mjs OUTPUT_PREFIX AGENT ARGS...
// Each process gets a numbered file. Paths are replaced, and fields that no plugin reads are cut.
import { spawn } from "node:child_process";
import { appendFileSync, existsSync } from "node:fs";
import { dirname } from "node:path";
import { createInterface } from "node:readline";

const BULK = new Set(
  `agents available_output_styles capabilities commands environments messaging_socket_path
   modelUsage models owed_rows plugins session_id skills slash_commands subagent_stats
   terminal_slash_commands timestamp tool_result_meta tools`.split(/\s+/),
);
const TIMING = /AtMs$|_ms$|_at$/;
const NOISE = /^\{"method":"(configWarning|remoteControl|thread\/readState|thread\/status)/;

const [prefix, agent, ...args] = process.argv.slice(2);
let number = 1;
while (existsSync(`${prefix}.${number}.jsonl`)) number += 1;

const standIns = [
  [process.cwd(), "/project"],
  [process.cwd().replace(/\W|_/g, "-"), "-project"],
  [process.env.HOME, "/home/user"],
  [dirname(dirname(agent)), "/agents"],
  [process.env.RECORD_ROUSE, "/bin/rouse"],
];

function trim(key, value) {
  if (value === null || BULK.has(key) || TIMING.test(key)) return undefined;
  return key === "env" ? {} : value;
}

function relay(direction, input, output) {
  const lines = createInterface({ input });
  lines.on("close", () => output.end());
  lines.on("line", (line) => {
    const scrubbed = standIns.reduce((text, [path, other]) => text.replaceAll(path, other), line);
    const entry = JSON.stringify({ [direction]: JSON.parse(scrubbed) }, trim);
    if (!NOISE.test(line)) appendFileSync(`${prefix}.${number}.jsonl`, `${entry}\n`);
    output.write(`${line}\n`);
  });
}

const child = spawn(agent, args, { stdio: ["pipe", "pipe", "inherit"] });
child.on("close", (code) => process.exit(code ?? 1));
relay("send", process.stdin, child.stdin);
relay("recv", child.stdout, process.stdout);
