// Tasks, or one task's checks, against agents. Each square leads to a trial.

import { h } from "./dom.js";
import { percent } from "./format.js";
import { link } from "./source.js";
import { agentName, card, checkStatus, mark, matches, paged, picker, search, sign, table } from "./widgets.js";

const MOST_MARKS = 30;
const FILTERS = {
  all: ["All", () => true],
  trouble: ["Not all passed", (trials) => trials.some((trial) => trial.status !== "passed")],
  split: ["Mixed results", (trials) => new Set(trials.map((trial) => trial.status)).size > 1],
  flagged: ["Flagged", (trials) => trials.some((trial) => trial.flagged)],
};

export function taskGrid(run, ui) {
  const tasks = [...Map.groupBy(run.trials, (trial) => trial.task)];
  const { words, filter = "all" } = ui.state;
  const found = tasks.filter(([task, trials]) => matches(task, words) && FILTERS[filter][1](trials));
  const [shown, more] = paged(found, ui, "tasks", 50);
  const rows = shown.map(([task, trials]) =>
    h("tr", { key: task },
      h("th", { scope: "row" }, h("a", { href: link("runs", run.info.id, "side", task) }, task)),
      cells(run, trials, (trial) => trialMark(run, trial))));
  const tools = tasks.length > 8 && h("div.tools",
    search("Search tasks", (words) => ui.set({ words })),
    picker("Show", Object.entries(FILTERS).map(([name, [text]]) => [name, text]), filter,
      (filter) => ui.set({ filter })));
  return card(tasks.length > 1 ? "Tasks" : "Trials", tools,
    grid(run, "Task", rows),
    !found.length && h("p.muted.padded", "No task matches."),
    more,
    legend(run.trials));
}

/** In a run of a single task, its checks are what tells the agents apart. */
export function checkGrid(run, ui) {
  const checks = [...Map.groupBy(run.checks, (check) => check.name)];
  if (checks.length < 2) return null;
  const [shown, more] = paged(checks, ui, "checks", 50);
  const draw = (check) => {
    const status = checkStatus(check);
    return mark(run.info.id, check.trial, status, `${check.agent}, ${check.name}: ${status}`);
  };
  const rows = shown.map(([name, own]) => h("tr", h("th", { scope: "row" }, name), cells(run, own, draw)));
  return card("Checks", null, grid(run, "Check", rows), more);
}

function grid(run, corner, rows) {
  return table(".grid", [corner, ...run.agents.map((s) => agentName(s.agent, run))], rows);
}

function cells(run, items, draw) {
  const byAgent = Map.groupBy(items, (item) => item.agent);
  return run.agents.map(({ agent }) => {
    const own = byAgent.get(agent) ?? [];
    const rest = own.length > MOST_MARKS && h("span.muted.small", `+${own.length - MOST_MARKS}`);
    return h("td", h("div.marks", { style: `--across: ${Math.min(own.length, 3)}` },
      own.slice(0, MOST_MARKS).map(draw), rest));
  });
}

function trialMark(run, { id, task, agent, attempt, status, score, flagged }) {
  const notes = [status, score != null && `score ${percent(score)}`, flagged && "flagged"].filter(Boolean);
  const square = mark(run.info.id, id, status, `${agent}, ${task}, attempt ${attempt}: ${notes.join(", ")}`);
  square.classList.toggle("flagged", flagged);
  return square;
}

function legend(trials) {
  const statuses = [...new Set(trials.map((trial) => trial.status))];
  return h("p.legend",
    statuses.map((status) => h("span", sign(status), status)),
    trials.some((trial) => trial.flagged) && h("span", h("span.flag"), "flagged"));
}
