// Plots in SVG. Positions are percentages, so a plot fits any width while its text stays the same size.

import { h, svg } from "./dom.js";

const LABEL_HEIGHT = 7;
const LABEL_WIDTH = 24;
const LONGEST_LABEL = 20;

/** An axis with round ticks that covers `low` to `high`. */
export function axis(title, low, high, format, leastStep = 0) {
  const rough = Math.max((high - low || Math.abs(high) || 1) / 4, leastStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 2.5, 5, 10].find(
    (factor) => factor * power >= rough && (!leastStep || Number.isInteger(factor * power)));
  const first = Math.floor(low / step);
  const last = Math.max(first + 1, Math.ceil(high / step));
  const ticks = Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step);
  return { title, ticks, format, share: (value) => (value / step - first) / (last - first) };
}

/** `marks` is given two functions that turn values into percentages of the width and the height. */
export function plot(label, across, up, marks) {
  const x = (value) => across.share(value) * 100;
  const y = (value) => 100 - up.share(value) * 100;
  return h("div.plot",
    svg("svg", { role: "img", "aria-label": label },
      up.ticks.map((tick) => [
        line(".rule", 0, y(tick), 100, y(tick)),
        text(".tick.up", 0, y(tick), up.format(tick), { dx: -10 }),
      ]),
      across.ticks.map((tick) => text(".tick.across", x(tick), 100, across.format(tick), { dy: 18 })),
      text(".tick.across", 50, 100, across.title, { dy: 38 }),
      marks(x, y)));
}

export function line(classes, x1, y1, x2, y2) {
  return svg(`line${classes}`, { x1: `${x1}%`, y1: `${y1}%`, x2: `${x2}%`, y2: `${y2}%` });
}

export function dot(classes, x, y, title, r = 5) {
  return svg(`circle${classes}`, { cx: `${x}%`, cy: `${y}%`, r }, svg("title", title));
}

export function text(classes, x, y, words, attributes = {}) {
  return svg(`text${classes}`, { x: `${x}%`, y: `${y}%`, ...attributes }, words);
}

/** Names beside `{x, y, name, style}` points, moved where they would cover each other. */
export function labels(points) {
  const placed = [];
  return points.toSorted((a, b) => a.y - b.y).map(({ x, y, name, style }) => {
    const leftwards = x > 70;
    const start = leftwards ? x - LABEL_WIDTH : x;
    const near = placed.filter((other) => Math.abs(other.start - start) < LABEL_WIDTH);
    const isFree = (top) => top <= 100 && near.every((other) => Math.abs(other.top - top) >= LABEL_HEIGHT - 0.1);
    const top = [0, 1, -1, 2, -2, 3, -3].map((step) => y + step * LABEL_HEIGHT).find(isFree);
    if (top === undefined) return null;
    placed.push({ start, top });
    const words = name.length > LONGEST_LABEL ? `${name.slice(0, LONGEST_LABEL)}…` : name;
    return text(".label", x, top, words, { style, dx: leftwards ? -10 : 10, "text-anchor": leftwards && "end" });
  });
}
