// Who won: the verdict, the leaderboard, and what the score cost.

import { axis, dot, labels, line, plot } from "./charts.js";
import { h, svg } from "./dom.js";
import { dollars, duration, percent, span, tick } from "./format.js";
import { checkGrid, taskGrid } from "./grid.js";
import { link } from "./source.js";
import { agentName, card, colourOf, empty, intervalBar, table } from "./widgets.js";

const MEASURES = {
  pass: { title: "Pass rate", value: (s) => s.pass_rate, interval: (s) => s.interval },
  score: { title: "Score", value: (s) => s.mean_score, interval: (s) => s.score_interval },
};

export function overview(run, ui) {
  if (!run.trials.length) return empty("No trial has started", h("p", "Results appear here as they come."));
  if (run.info.door === "ml") return taskGrid(run, ui);
  return [
    h("div.stack", verdict(run), run.agents.some((s) => s.trials) && leaderboard(run)),
    h("div.columns.results", { style: `--agents: ${run.agents.length}` },
      h("div.stack", checkGrid(run, ui), taskGrid(run, ui)),
      scatter(run)),
  ];
}

function verdict({ info, lead }) {
  return lead && h("p.verdict", { "data-verdict": lead.verdict },
    h("span", lead.summary), h("a", { href: link("runs", info.id, "compare") }, "All pairs"));
}

function leaderboard(run) {
  const { agents } = run;
  const main = MEASURES[run.by];
  const other = MEASURES[run.by === "pass" ? "score" : "pass"];
  const some = (field) => agents.some((s) => s[field]);
  const { k } = agents[0];
  const columns = [
    ["Passed", true, (s) => `${s.passed}/${s.graded}`],
    [other.title, agents.some((s) => s.mean_score !== s.pass_rate),
      (s) => [percent(other.value(s)), " ", h("span.muted.small", s.graded > 0 && span(other.interval(s)))]],
    [h("abbr", { title: `The chance that at least one of ${k} attempts passes` }, `pass@${k}`), k > 1,
      (s) => percent(s.pass_at_k)],
    [h("abbr", { title: `The chance that all ${k} attempts pass` }, `pass^${k}`), k > 1,
      (s) => percent(s.pass_all_k)],
    ["Errors", some("errors"), (s) => s.errors],
    ["Ungraded", some("ungraded"), (s) => s.ungraded],
    ["Cost / solved", some("cost_per_solved"), (s) => dollars(s.cost_per_solved)],
    ["Time / solved", some("seconds_per_solved"), (s) => duration(s.seconds_per_solved)],
  ].filter(([, wanted]) => wanted);
  const rows = agents.map((s) =>
    h("tr", { key: s.agent, style: colourOf(s.agent, run) },
      h("th", { scope: "row" }, agentName(s.agent, run)),
      h("td", h("div.estimate",
        h("strong", percent(main.value(s))),
        intervalBar(main.value(s), main.interval(s)),
        h("span.muted.small", span(main.interval(s))))),
      columns.map(([, , cell]) => h("td", cell(s)))));
  const headings = ["Agent", `${main.title}, with 95% interval`, ...columns.map(([title]) => title)];
  const note = run.caveats[0] ?? "Attempts at one task are clustered. Errors count neither way.";
  return card("Leaderboard", note, table(".leaderboard", headings, rows));
}

function scatter(run) {
  const measure = MEASURES[run.by];
  const priced = run.agents.some((s) => s.cost_per_trial);
  const [noun, spent, format] = priced
    ? ["cost", (s) => s.cost_per_trial, dollars]
    : ["time", (s) => s.seconds_per_trial, (value) => `${tick(Number(value.toFixed(3)))}s`];
  const graded = run.agents.filter((s) => s.graded);
  const agents = graded.filter((s) => spent(s) != null);
  if (agents.length < 2) return null;
  const title = `${measure.title} against ${noun}`;
  const across = axis(`Mean ${noun} of a trial`, 0, Math.max(...agents.map(spent)) * 1.05, format);
  const marks = (x, y) => [
    agents.map((s) => {
      const [left, [low, high]] = [x(spent(s)), measure.interval(s)];
      return svg("g", { style: colourOf(s.agent, run) },
        line(".whisker", left, y(low), left, y(high)),
        dot(".point", left, y(measure.value(s)), `${s.agent}: ${percent(measure.value(s))}, ${format(spent(s))}`));
    }),
    labels(agents.map((s) =>
      ({ x: x(spent(s)), y: y(measure.value(s)), name: s.agent, style: colourOf(s.agent, run) }))),
  ];
  const missing = graded.filter((s) => spent(s) == null).map((s) => s.agent);
  const note = missing.length ? `No ${noun} is known for ${missing.join(", ")}.` : !priced && "No cost is known.";
  return card(title, note, plot(title, across, axis("", 0, 1, percent), marks));
}
