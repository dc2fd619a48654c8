// Every run in the store.

import { h } from "./dom.js";
import { date, plural, took } from "./format.js";
import { get, link } from "./source.js";
import { badge, empty, matches, notice, paged, picker, progress, search, table } from "./widgets.js";

const DOORS = [["", "All"], ["bench", "bench"], ["eval", "eval"], ["ml", "ml"]];

export function historyPage() {
  return { key: "history", pause: 2000, load: () => get(["runs"]), live: () => true, draw };
}

function draw({ runs, unreadable }, ui) {
  const problems = unreadable.map((message) => notice("warn", message));
  if (!runs.length) return [problems, welcome()];
  const { words, door } = ui.state;
  const found = runs.filter(({ info, state }) =>
    (!door || info.door === door) &&
    matches([info.id, info.title, info.door, state, ...info.agents].join(" "), words));
  const [shown, more] = paged(found, ui, "rows", 50);
  return [
    h("div.heading", { key: "heading" },
      h("div", h("h1", "Runs"), h("p.muted", { role: "status" }, plural(found.length, "run"))),
      h("div.tools",
        search("Search runs", (words) => ui.set({ words })),
        picker("Kind", DOORS, door ?? "", (door) => ui.set({ door })))),
    problems,
    found.length
      ? h("section.card", table(".history", ["Run", "Agents", "Trials", "State", "Started"], shown.map(row)), more)
      : empty("No run matches", h("p", "Search looks at titles, ids, agents and states.")),
  ];
}

function row({ info, state }) {
  const { passed = 0 } = info.counts;
  return h("tr", { key: info.id },
    h("td",
      h("a.title", { href: link("runs", info.id) }, info.title),
      h("div.muted.small", h("span.door", info.door), info.id, " ",
        info.sandbox === "none" && h("strong.warning", "no sandbox"))),
    h("td.names", { title: info.agents.join(", ") }, info.agents.join(", ")),
    h("td", progress(info.counts, info.planned), h("div.muted.small", `${passed} of ${info.planned} passed`)),
    h("td", badge(state)),
    h("td", date(info.started), h("div.muted.small", took(info))));
}

function welcome() {
  return empty("No runs yet",
    h("p", "Runs appear here as soon as they start, from this page or from a terminal in this folder."),
    h("pre", "fairtrial demo\nfairtrial bench run TASK_DIR\nfairtrial eval SUITE\nfairtrial ml run DATASET_DIR"),
    h("a.button.primary", { href: link("new") }, "Start a run"));
}
