// Whether the differences are real: between this run's agents, or against an earlier run.

import { h } from "./dom.js";
import { date, percent, plural, points } from "./format.js";
import { get, link, reportedRun } from "./source.js";
import { empty, intervalBar, notice, paged, picker } from "./widgets.js";

const MEASURES = [["pass", "Pass rate"], ["score", "Score"]];
const MOST_BASELINES = 200;
const MOST_TASKS = 100;

export async function loadComparisons(run, by = run.by, baseline) {
  const [findings, history] = await Promise.all([
    get(["runs", run.info.id, "compare", by, ...(baseline ? [baseline] : [])]),
    reportedRun ? { runs: [] } : get(["runs"]),
  ]);
  const others = history.runs.map(({ info }) => info)
    .filter((info) => info.id !== run.info.id && info.door === run.info.door);
  return { findings, baselines: others.slice(0, MOST_BASELINES) };
}

export function comparisons({ info, findings, baselines }, ui, _, baseline = "") {
  const go = (...choices) => location.assign(link("runs", info.id, "compare", ...choices.filter(Boolean)));
  const against = [
    ["", "Each other"],
    ...baselines.map((other) => [other.id, `${other.title}, ${date(other.started)} (${other.id.slice(-8)})`]),
  ];
  const [shown, more] = paged(findings.comparisons, ui, "pairs", 30);
  return [
    h("div.tools",
      baselines.length > 0 && picker("Against", against, baseline, (chosen) => go(findings.by, chosen)),
      picker("By", MEASURES, findings.by, (by) => go(by, baseline))),
    shown.length
      ? [findings.notes.map((note) => h("p.muted", note)), h("section.card", shown.map(pair), more)]
      : empty("Nothing to compare", findings.notes.map((note) => h("p", note))),
  ];
}

function pair(each) {
  const other = each.baseline_run === each.candidate_run ? each.baseline : "the baseline";
  const flips = (list) => list.slice(0, MOST_TASKS).map((flip) =>
    h("li", flip.task,
      h("a", { href: link("runs", each.candidate_run, "trials", flip.candidate_trial) }, each.candidate),
      h("a", { href: link("runs", each.baseline_run, "trials", flip.baseline_trial) }, other)));
  const names = (list) => list.slice(0, MOST_TASKS).map((task) => h("li", task));
  return h("article.pair", { "data-verdict": each.verdict },
    h("div",
      h("h3", each.candidate, h("span.muted", " against "), each.baseline === each.candidate ? other : each.baseline,
        h("span.outcome", each.verdict)),
      h("p", each.summary),
      each.changed.length > 0 && notice("warn", tasks("defined differently on the two sides", each.changed, names)),
      tasks(`that only ${each.candidate} passed`, each.gained, flips),
      tasks(`that only ${other} passed`, each.lost, flips),
      tasks("left out, as not graded on both sides", each.unpaired, names)),
    each.interval && h("div.gap",
      h("div", h("strong", points(each.difference)), " points ",
        h("span.muted", `(${points(each.interval[0])} to ${points(each.interval[1])})`)),
      intervalBar(each.difference, each.interval, -1),
      h("div.muted.small", `${percent(each.candidate_mean)} against ${percent(each.baseline_mean)}`)));
}

function tasks(title, list, draw) {
  return list.length > 0 && h("details",
    h("summary", `${plural(list.length, "task")} ${title}`),
    h("ul.tasks", draw(list), list.length > MOST_TASKS && h("li.muted", `and ${list.length - MOST_TASKS} more`)));
}
