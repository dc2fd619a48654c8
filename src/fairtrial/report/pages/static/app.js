// Picks the page for the address, and keeps it up to date.
//
// A page is `{load, live, draw}`: `load()` fetches its data, again and again while `live(data)`,
// and `draw(data, ui)` gives its elements. `ui.set` changes `ui.state` and draws again.

import { h, morphChildren } from "./dom.js";
import { historyPage } from "./history.js";
import { launchPage } from "./launch.js";
import { runPage } from "./run.js";
import { link, repeat, reportedRun } from "./source.js";
import { trialPage } from "./trial.js";
import { empty, notice } from "./widgets.js";

const main = document.querySelector("main");
const outage = document.getElementById("outage");
let visit = new AbortController();

function route() {
  const [section, name, tab, ...rest] = location.hash.slice(2).split("/").map(decodeURIComponent);
  if (section === "runs" && name) {
    return tab === "trials" ? trialPage(name, ...rest) : runPage(name, tab, ...rest);
  }
  if (reportedRun) return runPage(reportedRun);
  return section === "new" ? launchPage(name) : historyPage();
}

function show(elements) {
  const focused = document.activeElement;
  morphChildren(main, [elements].flat(Infinity).filter(Boolean));
  document.title = `${main.querySelector("h1, h2")?.textContent ?? ""} · fairtrial`;
  if (!focused.isConnected) main.focus({ preventScroll: true });
}

async function follow(page, signal) {
  let data;
  const draw = () => signal.aborted || show(h("div", { key: page.key }, page.draw(data, ui)));
  const ui = {
    state: {},
    set: (changes) => draw(Object.assign(ui.state, changes)),
    reload: async () => draw((data = await page.load())),
  };
  await repeat(async () => {
    const first = !data;
    try {
      await ui.reload();
      outage.replaceChildren();
    } catch (error) {
      if (first) throw error;
      morphChildren(outage, [notice("bad", error.message)]);
    }
    if (first && !signal.aborted) scrollTo(0, 0);
    return page.live(data);
  }, signal, page.pause);
}

async function open() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  outage.replaceChildren();
  try {
    await follow(route(), signal);
  } catch (error) {
    const back = h("a.button", { href: link() }, "Back to the start");
    if (!signal.aborted) show(empty("This page cannot be shown", h("p.lines", error.message), back));
  }
}

document.getElementById("menu").append(
  ...(reportedRun
    ? [h("span.muted", "Report")]
    : [h("a", { href: link() }, "Runs"), h("a.button", { href: link("new") }, "New run")]));
document.getElementById("skip").onclick = () => main.focus();
addEventListener("hashchange", open);
addEventListener("keydown", (event) => {
  const field = main.querySelector("input[type=search]");
  if (event.key !== "/" || !field || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  field.focus();
});
open();
