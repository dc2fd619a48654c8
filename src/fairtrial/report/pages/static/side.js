// Every agent's transcript for one task, next to each other.

import { h } from "./dom.js";
import { count, dollars, duration, percent } from "./format.js";
import { link } from "./source.js";
import { transcript } from "./transcript.js";
import { agentName, badge, empty, picker } from "./widgets.js";

const MOST_CHOICES = 1000;

export function sideBySide(run, ui, chosenTask, chosenAttempt) {
  if (!run.trials.length) return empty("No trial has started", h("p", "Transcripts appear here as they are written."));
  // Remembered, so that the page stays on its task when that one ends.
  ui.state.first ??= run.trials.find((trial) => trial.status === "running") ?? run.trials[0];
  const task = chosenTask ?? ui.state.first.task;
  const attempt = chosenAttempt ?? String(chosenTask ? 1 : ui.state.first.attempt);
  const trials = run.trials.filter((trial) => trial.task === task);
  const go = (...choices) => location.assign(link("runs", run.info.id, "side", ...choices));
  const tasks = choices(run.trials.map((trial) => trial.task), task);
  const attempts = choices(trials.map((trial) => String(trial.attempt)), attempt);
  return [
    (tasks.length > 1 || attempts.length > 1) && h("div.tools",
      tasks.length > 1 && picker("Task", tasks, task, go),
      attempts.length > 1 && picker("Attempt", attempts, attempt, (chosen) => go(task, chosen))),
    h("div.panes", trials.filter((trial) => String(trial.attempt) === attempt).map((trial) => pane(run, trial))),
  ];
}

function choices(values, current) {
  return [...new Set([...[...new Set(values)].slice(0, MOST_CHOICES), current])].map((value) => [value, value]);
}

function pane(run, trial) {
  const figures = [
    trial.score != null && `score ${percent(trial.score)}`,
    trial.seconds != null && duration(trial.seconds),
    trial.tokens != null && `${count(trial.tokens)} tokens`,
    trial.cost_usd != null && dollars(trial.cost_usd),
  ];
  return h("section.card.pane", { key: trial.id, "aria-label": trial.agent },
    h("header", h("h2", agentName(trial.agent, run)), badge(trial.status)),
    transcript(run.info.id, trial, { tail: true }),
    h("footer",
      h("span.meta", figures.filter(Boolean).map((figure) => h("span", figure))),
      h("a", { href: link("runs", run.info.id, "trials", trial.id) }, "Open trial")));
}
