// Runs a `javascript` assertion. The result is the last line of the output.
const { code, facts, output, context } = JSON.parse(require("fs").readFileSync(0, "utf8"));
const AsyncFunction = (async () => {}).constructor;

// The code is an expression, statements that end in one, or the body of a function.
function compile() {
  const text = code.trim().replace(/;+$/, "");
  const last = Math.max(text.lastIndexOf(";"), text.lastIndexOf("\n")) + 1;
  const endings = /\breturn\b/.test(text.slice(0, last)) ? [0] : [0, last];
  for (const at of endings) {
    try {
      return new AsyncFunction("output", "context", `${text.slice(0, at)} return (${text.slice(at)}\n)`);
    } catch {}
  }
  return new AsyncFunction("output", "context", code);
}

// The harness's own keys get their camelCase names too. What users and tools wrote stays as it is.
function withCamelCase(value) {
  if (Array.isArray(value)) return value.map(withCamelCase);
  if (!value || typeof value !== "object") return value;
  const entries = Object.entries(value).flatMap(([key, item]) => {
    const inner = ["content", "input", "output"].includes(key) ? item : withCamelCase(item);
    return [[key, inner], [key.replace(/_([a-z])/g, (_, letter) => letter.toUpperCase()), inner]];
  });
  return Object.fromEntries(entries);
}

let assertion;
try {
  assertion = compile();
} catch (error) {
  console.log(`cannot compile: ${error.message}`);
}
if (assertion) {
  const { input, metadata, vars, expected_output: expectedOutput } = facts;
  const given = { ...withCamelCase(context), input, metadata, vars, expectedOutput };
  console.log();
  assertion(output, { ...given, config: context.config }).then((result) =>
    console.log(`\n${JSON.stringify(result ?? null)}`),
  );
}
