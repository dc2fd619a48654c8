// One run: its heading, and the tabs under it.

import { comparisons, loadComparisons } from "./compare.js";
import { h } from "./dom.js";
import { date, plural, took } from "./format.js";
import { model } from "./ml.js";
import { overview } from "./overview.js";
import { sideBySide } from "./side.js";
import { get, link, post, reportedRun } from "./source.js";
import { badge, notice, progress, tabs } from "./widgets.js";

const TABS = { overview, model, side: sideBySide, compare: comparisons };
const NATURAL = new Intl.Collator(undefined, { numeric: true });

export function runPage(id, tab, ...choices) {
  return {
    key: id,
    async load() {
      const run = await get(["runs", id]);
      run.trials.sort((a, b) => (a.task === b.task ? 0 : NATURAL.compare(a.task, b.task)));
      return tab === "compare" ? { ...run, ...(await loadComparisons(run, ...choices)) } : run;
    },
    live: (run) => run.state === "running",
    draw(run, ui) {
      const current = Object.hasOwn(TABS, tab) ? tab : run.info.door === "ml" ? "model" : "overview";
      return [
        heading(run, ui),
        h("div.notices", warnings(run, ui)),
        runTabs(run, current),
        h("div.stack", { key: current }, TABS[current](run, ui, ...choices)),
      ];
    },
  };
}

export function unsealed(info) {
  return info.sandbox === "none" && notice("warn", h("strong", "No sandbox. "),
    "The agents could read the hidden material and each other's work.");
}

function heading({ info, state, trials }, ui) {
  const counts = {};
  for (const { status } of trials) counts[status] = (counts[status] ?? 0) + 1;
  const total = Math.max(info.planned, trials.length);
  const ended = trials.length - (counts.running ?? 0) - (counts.waiting ?? 0) - (counts.interrupted ?? 0);
  const cancel = () => post(["runs", info.id, "cancel"]).then(
    () => ui.set({ cancelling: true }),
    (error) => ui.set({ problem: error.message }));
  return h("div.heading",
    h("div",
      h("h1", info.title),
      h("p.meta",
        h("span", h("span.door", info.door), info.id),
        h("span", date(info.started)),
        info.ended && h("span", took(info)),
        h("span", `sandbox: ${info.sandbox}`))),
    h("div.tools",
      h("div.standing",
        progress(counts, total),
        h("span.muted.small", `${ended < total ? `${ended} of ` : ""}${plural(total, "trial")}`)),
      h("span", { role: "status" }, badge(state)),
      state === "running" && !reportedRun && h("button.danger",
        { onclick: cancel, disabled: ui.state.cancelling },
        ui.state.cancelling ? "Cancelling…" : "Cancel run")));
}

function warnings({ info, state, ml, messages = [] }, ui) {
  return [
    unsealed(info),
    ml?.error && notice("bad", h("span.lines", ml.error)),
    messages.map((message) => notice("plain", h("span.lines", message))),
    ui.state.problem && notice("bad", ui.state.problem),
    ["interrupted", "cancelled"].includes(state) && notice("plain",
      "This run stopped early. Finish it with ", h("code", `fairtrial resume ${info.id}`)),
  ];
}

function runTabs({ info }, current) {
  const entry = (name, text) => [name, text, link("runs", info.id, name)];
  const entries = info.door === "ml"
    ? [entry("model", "Model"), entry("overview", "Trials"), entry("side", "Transcripts")]
    : [entry("overview", "Overview"), entry("side", "Side by side"), entry("compare", "Compare")];
  return tabs("Run", entries, current);
}
