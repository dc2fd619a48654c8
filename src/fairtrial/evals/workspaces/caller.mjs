// The JavaScript end of bridge.py: reads a request, calls the user's function, writes a reply.

import { readFileSync, writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const request = JSON.parse(readFileSync(process.argv.pop(), "utf8"));
const variablesBefore = { ...process.env };

async function findFunction() {
  const module = await import(pathToFileURL(request.file).href);
  for (const name of request.names) {
    for (const owner of [module, module.default]) {
      if (typeof owner?.[name] === "function") return owner[name].bind(owner);
    }
  }
  throw new Error(`it exports no function called ${request.names[0]}`);
}

function wanted(result) {
  if (request.fields.length === 0) return result;
  return Object.fromEntries(request.fields.map((field) => [field, result?.[field]]));
}

async function answer() {
  const results = [];
  const target = await findFunction();
  for (const args of request.calls) results.push(wanted(await target(...args)));
  const variables = Object.keys(process.env).filter(
    (name) => process.env[name] !== variablesBefore[name],
  );
  return JSON.stringify({ results, variables });
}

function explain(error) {
  if (["ERR_UNKNOWN_FILE_EXTENSION", "ERR_UNSUPPORTED_TYPESCRIPT_SYNTAX"].includes(error?.code)) {
    return `${error.message}. Install Bun, or Node.js 22.18 or newer for types that can be erased`;
  }
  const place = String(error?.stack).match(/([^/]+:\d+):\d+\)?$/m)?.[1];
  const isUsers = place && request.file.endsWith(place.split(":")[0]);
  return `${error?.message ?? error}${isUsers ? ` (${place})` : ""}`;
}

const reply = await answer().catch((error) => JSON.stringify({ error: explain(error) }));
writeFileSync(request.reply, reply);
// A timer or a socket that the function left open must not keep the run waiting.
process.stdout.write("", () => process.stderr.write("", () => process.exit(0)));
