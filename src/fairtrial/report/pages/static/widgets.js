// Small parts that several pages share.

import { h } from "./dom.js";
import { fileUrl, link } from "./source.js";

// Each status has a sign as well as a colour.
const SIGNS = {
  passed: "✓", failed: "✕", timeout: "◷", error: "!", ungraded: "?", cancelled: "–",
  running: "", waiting: "", interrupted: "–", finished: "✓",
};
const AGENT_COLOURS = 8;

export function badge(status, label = status) {
  return h("span.badge", { "data-status": status }, sign(status), label);
}

export function sign(status) {
  return h("span.sign", { "data-status": status, "aria-hidden": "true" }, SIGNS[status]);
}

export function checkStatus(check) {
  return check.passed === null ? "ungraded" : check.passed ? "passed" : "failed";
}

/** A square in a grid, which leads to a trial. */
export function mark(run, trial, status, label) {
  const href = link("runs", run, "trials", trial);
  return h("a.mark", { href, "data-status": status, title: label, "aria-label": label }, SIGNS[status]);
}

export function colourOf(agent, run) {
  const names = run.agents.map((summary) => summary.agent).sort();
  return `--agent: var(--agent-${Math.max(0, names.indexOf(agent)) % AGENT_COLOURS})`;
}

export function agentName(agent, run) {
  return h("span.agent", { style: colourOf(agent, run), title: agent }, agent);
}

/** How a run's trials ended, as one bar. */
export function progress(counts, planned) {
  const ended = Object.keys(SIGNS).filter((status) => counts[status]);
  const left = planned - ended.reduce((sum, status) => sum + counts[status], 0);
  const label = ended.map((status) => `${counts[status]} ${status}`).join(", ") || "none finished";
  return h("span.progress", { role: "img", "aria-label": label, title: label },
    ended.map((status) => h("span", { "data-status": status, style: `flex: ${counts[status]}` })),
    (left > 0 || !planned) && h("span", { style: `flex: ${left || 1}` }));
}

/** An estimate and its interval, on a scale from `least` to 1. */
export function intervalBar(value, interval, least = 0) {
  if (value == null) return h("span.interval");
  const at = (number) => `${((number - least) / (1 - least)) * 100}%`;
  const style = `--low: ${at(interval[0])}; --value: ${at(value)}; --high: ${at(interval[1])}`;
  return h("span.interval", { style, "aria-hidden": "true" }, h("span.range"), h("span.point"));
}

export function card(title, aside, ...body) {
  return h("section.card", h("header", h("h2", title), aside && h("div.aside", aside)), body);
}

export function table(selector, headings, rows) {
  return h("div.scroll",
    h(`table${selector}`,
      h("thead", h("tr", headings.map((heading) => h("th", { scope: "col" }, heading)))),
      h("tbody", rows)));
}

export function facts(pairs) {
  const shown = pairs.filter(([, value]) => value && value !== "–");
  return h("dl.facts", shown.map(([name, value]) => h("div", h("dt", name), h("dd", value))));
}

export function tabs(label, entries, current) {
  return h("nav.tabs", { "aria-label": label },
    entries.filter(Boolean).map(([name, text, href]) =>
      h("a", { href, "aria-current": name === current && "page" }, text)));
}

/** A choice of `[value, text]` options. */
export function picker(label, options, current, choose) {
  return h("label.picker", h("span", label),
    h("select", { onchange: (event) => choose(event.target.value) },
      options.map(([value, text]) => h("option", { value, selected: value === current }, text))));
}

export function search(label, choose) {
  const oninput = (event) => choose(event.target.value.toLowerCase().split(/\s+/));
  return h("input", { type: "search", placeholder: label, "aria-label": label, oninput });
}

export function matches(text, words = []) {
  return words.every((word) => text.toLowerCase().includes(word));
}

/** The first of `items`, and a button for more. The count is kept in the page's state. */
export function paged(items, ui, name, size) {
  const limit = ui.state[name] ?? size;
  const onclick = () => ui.set({ [name]: limit + 4 * size });
  const left = (items.length - limit).toLocaleString("en");
  const more = items.length > limit && h("button.more", { onclick }, `Show more (${left} left)`);
  return [items.slice(0, limit), more];
}

export function notice(tone, ...body) {
  return h("div.notice", { "data-tone": tone, role: tone === "bad" ? "alert" : null }, body);
}

export function empty(title, ...body) {
  return h("div.empty", h("h2", title), body);
}

export function picture(path, name) {
  const src = fileUrl(path);
  if (!src) return h("p.muted", `${name} was left out to keep the report small.`);
  const image = h("img", { src, alt: name, loading: "lazy" });
  const onclick = (event) => event.currentTarget.closest("figure").classList.toggle("enlarged");
  return h("figure", h("button", { onclick, title: "Enlarge or shrink" }, image), h("figcaption", name));
}
