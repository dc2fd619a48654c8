// An ML run: how the model did, how it got there, and what it is made of.

import { axis, dot, line, plot } from "./charts.js";
import { h, svg } from "./dom.js";
import { figure, plural, tick } from "./format.js";
import { link } from "./source.js";
import { badge, card, empty, picture, table } from "./widgets.js";

export function model({ info, state, ml }) {
  if (!ml?.iterations?.length) {
    const words = state === "running" ? "Scores appear here after each one." : "The transcripts may say why.";
    return empty("No iteration has ended", h("p", words),
      h("a.button", { href: link("runs", info.id, "side") }, "Read the transcripts"));
  }
  return [
    tiles(ml),
    h("div.columns", h("div.stack", climb(ml), iterations(ml, info)), h("div.stack", testScores(ml), splits(ml))),
    ml.plots.length > 0 && card("Plots", null,
      h("div.pictures", ml.plots.map((name) => picture(["runs", info.id, "plots", name], name)))),
    ml.code.map(({ name, text }) => h("details.card.file", h("summary", h("code", name)), h("pre", text))),
  ];
}

function range(interval) {
  return interval ? interval.map(figure).join(" to ") : "–";
}

function tiles(ml) {
  const { metric } = ml;
  const tile = (title, value, note) =>
    h("div.card", h("span.muted", title), h("strong", value), h("span.muted.small", note));
  const interval = ml.test_intervals?.[metric];
  const blend = ml.ensemble?.length > 1 && `the model blends ${ml.ensemble.join(", ")}`;
  return h("div.tiles",
    tile(`Test ${metric}`, figure(ml.test?.[metric]), interval ? `95% interval ${range(interval)}` : "not scored"),
    tile(`Selection ${metric}`, figure(ml.selection), "the score that picked the model"),
    ml.trivial?.[metric] != null && tile(`Trivial ${metric}`, figure(ml.trivial[metric]), "of a constant guess"),
    tile("Best iteration", ml.best_iteration ?? "–", blend || `of ${plural(ml.iterations.length, "iteration")}`));
}

function series({ metric }) {
  return [
    ["Selection", (each) => each.selection],
    ["Validation", (each) => each.validation?.[metric]],
    ["Training", (each) => each.train?.[metric]],
  ];
}

function climb(ml) {
  const lines = series(ml).map(([name, read], index) => ({
    name,
    style: `--agent: var(--agent-${index})`,
    points: ml.iterations.filter((each) => read(each) != null).map((each) => [each.iteration, read(each)]),
  })).filter(({ points }) => points.length);
  if (!lines.length) return null;
  const values = lines.flatMap(({ points }) => points.map(([, value]) => value));
  const steps = ml.iterations.map((each) => each.iteration);
  const best = ml.iterations.find((each) => each.iteration === ml.best_iteration && each.selection != null);
  const marks = (x, y) => [
    lines.toReversed().map(({ name, style, points }) => svg("g", { style },
      points.slice(1).map(([at, value], before) =>
        line(".trace", x(points[before][0]), y(points[before][1]), x(at), y(value))),
      points.map(([at, value]) => dot(".point", x(at), y(value), `${name}, iteration ${at}: ${figure(value)}`)))),
    best && dot(".ring", x(best.iteration), y(best.selection), "The best iteration", 9),
  ];
  const title = `${ml.metric} over iterations`;
  return card(title, `${ml.higher_is_better ? "Higher" : "Lower"} is better`,
    plot(title,
      axis("Iteration", Math.min(...steps), Math.max(...steps), String, 1),
      axis("", Math.min(...values), Math.max(...values), tick), marks),
    h("p.legend", lines.map(({ name, style }) => h("span.agent", { style }, name))));
}

function iterations(ml, info) {
  const rows = ml.iterations.map((each) => {
    const name = `Iteration\u00a0${each.iteration}`;
    return h("tr",
      h("td",
        each.trial ? h("a", { href: link("runs", info.id, "trials", each.trial) }, name) : name, " ",
        each.status !== "success" && badge("failed"),
        each.iteration === ml.best_iteration && badge("passed", "best"),
        each.note && h("p.muted.small", each.note)),
      series(ml).map(([, read]) => h("td", figure(read(each)))),
      h("td", each.split));
  });
  return card("Iterations", null, table(".figures", ["Iteration", ...series(ml).map(([name]) => name), "Split"], rows));
}

function testScores(ml) {
  const rows = Object.entries(ml.test ?? {}).map(([name, value]) =>
    h("tr", h("th", { scope: "row" }, name), h("td", figure(value)), h("td.muted", range(ml.test_intervals?.[name]))));
  return rows.length > 0 && card("On the test data", null,
    table(".figures", ["Metric", "Score", "95% interval"], rows));
}

function splits(ml) {
  if (!ml.splits?.length) return null;
  const parts = [...new Set(ml.splits.flatMap((split) => Object.keys(split.rows)))];
  const rows = parts.map((part) =>
    h("tr", h("th", { scope: "row" }, part),
      ml.splits.map((split) => h("td", split.rows[part]?.toLocaleString("en") ?? "–"))));
  return card("Splits", null, table(".figures", ["Rows", ...ml.splits.map((split) => split.name)], rows));
}
