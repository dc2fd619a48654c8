import { execFileSync } from "node:child_process";
import { existsSync, rmSync } from "node:fs";
import { resolve } from "node:path";

const REQUIRED = ["AGENTS.md", ".github/prompts/tour.prompt.md"];

export function beforeAll({ workspace_path: workspace, eval_dir: evals }) {
  const allagents = (...args) =>
    execFileSync("npx", ["--yes", "allagents", ...args], { cwd: workspace, stdio: "inherit" });
  const settings = resolve(evals, "../template/.allagents/workspace.yaml");

  // The template has brought a copy of the settings, and `workspace init` will not overwrite it.
  rmSync(resolve(workspace, ".allagents"), { recursive: true, force: true });
  allagents("workspace", "init", workspace, "--from", settings);
  allagents("plugin", "marketplace", "add", resolve(evals, "../marketplace"), "--scope", "project");
  allagents("workspace", "sync");

  const missing = REQUIRED.filter((file) => !existsSync(resolve(workspace, file)));
  if (missing.length > 0) throw new Error(`the sync did not write ${missing.join(", ")}`);
  return { metadata: { installed: REQUIRED } };
}
