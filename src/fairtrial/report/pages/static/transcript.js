// A transcript that is read a page at a time, and follows the agent while it works.

import { h } from "./dom.js";
import { bytes } from "./format.js";
import { get, repeat, reportedRun } from "./source.js";
import { notice } from "./widgets.js";

const VOICES = { system: "System", user: "Prompt", thinking: "Thinking", error: "Error" };
const MAIN_ARGUMENTS = ["command", "cmd", "file_path", "path", "pattern", "query", "url"];
const SHORT_TEXT = 600;
const MOST_ENTRIES = 10_000;

/** With `tail`, it starts at the end, in a box of its own that scrolls. */
export function transcript(run, trial, { tail = false } = {}) {
  const scrolls = tail && { tabindex: 0, role: "group", "aria-label": `Transcript of ${trial.agent}` };
  return h("trial-transcript", { key: `${run}/${trial.id}`, status: trial.status, tail, ...scrolls });
}

class Transcript extends HTMLElement {
  entries = h("div.entries");
  earlier = h("button.more", { hidden: true, onclick: () => this.attempt(this.goBack) }, "Show earlier");
  later = h("div.later", { hidden: true },
    h("button.more", { onclick: () => this.attempt(this.goOn) }, "Show more"),
    h("button.more", { onclick: () => this.attempt(this.goToEnd) }, "Skip to the end"));
  note = h("div.note");
  work = Promise.resolve();

  connectedCallback() {
    const [run, trial] = this.getAttribute("key").split("/");
    this.path = ["runs", run, "trials", trial, "transcript"];
    this.visit = new AbortController();
    this.replaceChildren(this.earlier, this.entries, this.later, this.note);
    let lastRead;
    repeat(async () => {
      // A trial that has ended is read once more, and again only if `resume` takes it up.
      if (!this.live && this.getAttribute("status") === lastRead) return true;
      lastRead = this.getAttribute("status");
      if (this.end === undefined && this.hasAttribute("tail")) await this.attempt(this.goToEnd);
      else if (this.later.hidden) await this.attempt(this.goOn);
      return true;
    }, this.visit.signal, 300);
  }

  disconnectedCallback() {
    this.visit.abort();
  }

  get live() {
    return ["running", "waiting"].includes(this.getAttribute("status"));
  }

  get atBottom() {
    return this.scrollHeight - this.scrollTop - this.clientHeight < 40;
  }

  /** One move at a time, so that no page is shown twice. */
  attempt(move) {
    this.work = this.work.then(() => move.call(this)).then(
      () => this.note.replaceChildren(h("p.muted", this.remark())),
      (error) => this.note.replaceChildren(notice("plain", error.message)));
    return this.work;
  }

  remark() {
    if (reportedRun && this.end < this.size) return `${bytes(this.size - this.end)} more is in the store.`;
    if (this.entries.firstChild) return "";
    if (this.getAttribute("status") === "waiting") return "Waiting for its turn.";
    return this.live ? "Working. Nothing has been said yet." : "The transcript is empty.";
  }

  async goOn() {
    const page = await get(this.path, { start: this.end ?? 0 });
    // A trial that is tried again starts its transcript afresh.
    this.show(page, page.start !== this.end);
    const outrun = page.more || this.entries.childElementCount > MOST_ENTRIES;
    if (outrun && this.hasAttribute("tail") && this.atBottom) await this.goToEnd();
  }

  async goToEnd() {
    this.show(await get(this.path, { end: "last" }), true);
  }

  async goBack() {
    const page = await get(this.path, { end: this.start });
    this.entries.prepend(...entries(page.events));
    this.start = page.start;
    this.earlier.hidden = !this.start;
  }

  show(page, afresh) {
    const { atBottom } = this;
    if (afresh) {
      this.entries.replaceChildren();
      this.start = page.start;
    }
    this.entries.append(...entries(page.events));
    this.end = page.end;
    this.size = page.size;
    this.earlier.hidden = !this.start;
    this.later.hidden = !page.more || Boolean(reportedRun);
    if (atBottom) this.scrollTop = this.scrollHeight;
  }
}

customElements.define("trial-transcript", Transcript);

function entries(events) {
  return events.map(entry).filter(Boolean);
}

function entry({ kind, text = "", tool, arguments: given, failed }) {
  if (kind === "tool_call") return toolCall(tool, given ?? {});
  if (kind === "tool_result") {
    const title = h("span.voice", failed ? "Failed" : "Result");
    return folded(`.result${failed ? ".failed" : ""}`, title, text, h("pre", text), failed);
  }
  if (kind === "text") return h("div.entry.said", text);
  const open = kind === "error" || (kind === "user" && text.length < SHORT_TEXT);
  return text && folded(`.${kind}`, h("span.voice", VOICES[kind]), text, h("div.lines", text), open);
}

function toolCall(tool, given) {
  const shown = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
  const main = MAIN_ARGUMENTS.find((name) => name in given) ?? Object.keys(given)[0];
  const body = Object.entries(given).map(([name, value]) => [h("div.muted.small", name), h("pre", shown(value))]);
  return folded(".call", h("span.tool", tool ?? "tool"), main ? shown(given[main]) : "", body, false);
}

function folded(classes, title, gist, body, open) {
  return h(`details.entry${classes}`, { open }, h("summary", title, h("span.gist", gist.slice(0, 200))), body);
}
