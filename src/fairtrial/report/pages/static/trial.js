// One trial: why it got its score, what the agent said and did, and what it changed.

import { diff } from "./diff.js";
import { h } from "./dom.js";
import { bytes, count, dollars, duration, percent } from "./format.js";
import { unsealed } from "./run.js";
import { fileUrl, get, link } from "./source.js";
import { transcript } from "./transcript.js";
import { badge, card, checkStatus, facts, notice, paged, picture, sign, tabs } from "./widgets.js";

const UNDER_WAY = ["running", "waiting"];

export function trialPage(run, id, tab) {
  const path = ["runs", run, "trials", id];
  return {
    key: path.join("/"),
    async load() {
      const data = await get(path);
      const changes = tab === "diff" && data.record && (await get([...path, "diff"]));
      return { ...data, changes, path };
    },
    live: ({ trial }) => UNDER_WAY.includes(trial.status),
    draw(data, ui) {
      ui.state.first ??= data.record ? "checks" : "transcript";
      const bodies = {
        checks: () => verdicts(data, ui),
        transcript: () => h("section.card", transcript(run, data.trial)),
        diff: () => diff(data.changes, ui),
      };
      const current = Object.hasOwn(bodies, tab) ? tab : ui.state.first;
      const entry = (name, text) => [name, text, link(...path, name)];
      return [
        heading(data),
        h("div.notices", warnings(data)),
        tabs("Trial", [entry("checks", "Checks"), entry("transcript", "Transcript"), entry("diff", "Diff")], current),
        h("div.with-sidebar", h("div.stack", { key: current }, bodies[current]()), sidebar(data)),
      ];
    },
  };
}

function heading({ info, trial }) {
  return h("div.heading",
    h("div",
      h("p.meta", h("a", { href: link("runs", info.id) }, `← ${info.title}`)),
      h("h1", trial.agent, h("span.muted", " on "), trial.task)),
    h("div.tools",
      h("a", { href: link("runs", info.id, "side", trial.task, trial.attempt) }, "Side by side"),
      h("span", { role: "status" }, badge(trial.status))));
}

function warnings({ info, record }) {
  const said = (tone, title, text) => text && notice(tone, h("strong", title), h("span.lines", text));
  return [
    unsealed(info),
    said("bad", record?.status === "error" ? "Not the agent's fault: " : "Stopped: ", record?.error),
    record?.flags.length > 0 && notice("warn",
      h("strong", "Flags"), h("ul.flags", record.flags.map((flag) => h("li.lines", flag)))),
  ];
}

function verdicts({ record, files, path }, ui) {
  if (!record) return h("section.card", h("p.muted.padded", "This trial has not been graded."));
  const [shown, more] = paged(record.checks, ui, "checks", 100);
  const passed = record.checks.filter((check) => check.passed).length;
  return [
    card("Checks", record.checks.length > 0 && `${passed} of ${record.checks.length} passed`,
      shown.map((each) => check(each, files, path)),
      !shown.length && h("p.muted.padded", "No check was run."),
      more),
    record.output && card("Final answer", null, h("div.answer.lines", { tabindex: 0 }, record.output)),
  ];
}

function check(each, files, path) {
  const status = checkStatus(each);
  const evidence = files.filter((file) => each.files.includes(file.name));
  const notes = [
    each.veto && !each.passed && "fails the trial",
    each.weight !== 1 && `weight ${each.weight}`,
    each.score > 0 && each.score < 1 && percent(each.score),
    status,
  ];
  return h("article.check", sign(status),
    h("div",
      h("h3", each.name, h("span.muted.small", notes.filter(Boolean).join(" · "))),
      each.reason && h(each.reason.trim().includes("\n") ? "pre" : "p", each.reason),
      h("div.pictures", evidence.filter((file) => file.image).map((file) =>
        picture([...path, "files", file.name], file.name.split("/").pop()))),
      fileList(evidence.filter((file) => !file.image), path),
      each.details && h("details", h("summary", "Details"), h("pre", each.details))));
}

function fileList(files, path) {
  const offered = files.map((file) => [file, fileUrl([...path, "files", file.name])]).filter(([, href]) => href);
  return offered.length > 0 && h("ul.files", offered.map(([file, href]) =>
    h("li", h("a", { href, target: "_blank" }, file.name), h("span.muted.small", bytes(file.size)))));
}

function sidebar({ info, trial, record, files, path }) {
  const cited = new Set(record?.checks.flatMap((each) => each.files));
  const logs = fileList(files.filter((file) => !cited.has(file.name)), path);
  const { usage = {}, judge_usage: judge = {}, provenance = {} } = record ?? {};
  const list = (items) => items?.length > 0 && items.map((item) => h("div", item));
  return h("aside.stack",
    card("Result", null, facts([
      ["Attempt", String(trial.attempt)],
      ["Score", percent(trial.score)],
      ["Time", duration(trial.seconds)],
      [usage.source === "agent" ? "Cost, by its own word" : "Cost", dollars(usage.cost_usd)],
      ["Tokens in", count(usage.input_tokens)],
      ["Read from cache", count(usage.cache_read_tokens)],
      ["Tokens out", count(usage.output_tokens)],
      ["Model calls", count(usage.requests)],
      ["Judge's cost", dollars(judge.cost_usd)],
      ["Tries", record?.tries > 1 && String(record.tries)],
      ["Models", list(provenance.models)],
      ["Version", provenance.agent_version],
      ["Sandbox", provenance.sandbox ?? info.sandbox],
      ["Hosts contacted", record && (list(provenance.hosts) || "none recorded")],
    ])),
    logs && card("Logs", null, logs));
}
