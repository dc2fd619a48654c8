// Choose a bench task, models and options, and start a run.

import { h } from "./dom.js";
import { get, link, post } from "./source.js";
import { card, empty, notice } from "./widgets.js";

const STARTS = [
  ["", "Clean; stop if it holds older work"],
  ["fresh", "Clean; move older work aside"],
  ["continue", "As each workspace stands"],
];
const NETWORKS = [["public", "Public hosts"], ["packages", "Package registries"], ["none", "The model only"]];
const NUMBERS = ["repeat", "workers", "timeout", "retries", "budget"];

export function launchPage(chosen) {
  return {
    key: "new",
    async load() {
      const names = await get(["tasks"]);
      const name = chosen ?? names[0];
      return { names, name, task: name && (await get(["task"], { name })) };
    },
    live: () => false,
    draw: (data, ui) => h("div.stack.launch",
      h("div.heading", h("div", h("h1", "New run"),
        h("p.muted", "Each model works on the task in a sealed workspace of its own."))),
      data.task ? form(data, ui) : empty("No task folder was found",
        h("p", "A task is a folder with a PRD.md, up to three levels below the one where the viewer was started."),
        h("pre", "mkdir my-task\necho 'Build a to-do app.' > my-task/PRD.md"))),
  };
}

/** Run a request, with the buttons off meanwhile, and show what went wrong. */
async function send(ui, work) {
  ui.set({ busy: true, problem: null });
  const problem = await work().then(() => null, (error) => error.message);
  ui.set({ busy: false, problem });
}

function form({ names, name, task }, ui) {
  const onsubmit = (event) => {
    event.preventDefault();
    const launch = filledIn(new FormData(event.target));
    send(ui, async () => {
      if (!launch.models.length) throw new Error("Choose at least one model.");
      location.assign(link("runs", (await post(["runs"], launch)).id, "side"));
    });
  };
  const onchange = (event) => {
    location.assign(link("new", event.target.value));
    ui.set({ busy: true }); // Until the chosen task is drawn, the buttons would act on this one.
  };
  const graded = task.graded ? "graded by its features" : "no features.yaml, so nothing is graded";
  const prompt = `Leave it empty to ask for what is in ${task.files.join(" and ") || "the task files"}.`;
  return h("form.stack", { onsubmit },
    card("Task", [...task.files, graded].join(" · "), h("div.fields",
      field(".wide", "Folder", select({ name: "task", onchange }, names.map((each) => [each, each]), name)),
      field(".wide", "Prompt", h("textarea", { name: "prompt", rows: 3, placeholder: prompt })))),
    models(name, task, ui),
    options(),
    h("div.notices", ui.state.problem && notice("bad", h("span.lines", ui.state.problem))),
    h("div.tools", h("button.primary", { disabled: ui.state.busy || !task.workspaces.length }, "Start run")));
}

function models(name, { workspaces }, ui) {
  const onclick = () => send(ui, () => post(["task", "workspaces"], name).then(ui.reload));
  const create = h("button", { type: "button", onclick, disabled: ui.state.busy }, "Create the standard workspaces");
  const choice = ({ key, runs, problems }) =>
    h("label.choice", { key: `${name}/${key}`, class: problems.length > 0 && "wide" },
      h("input", { type: "checkbox", name: "models", value: key }),
      h("span", h("strong", key), h("span.muted.small", runs), problems.map((each) => h("span.warning.small", each))));
  return card("Models", create,
    workspaces.length
      ? h("div.fields", workspaces.map(choice))
      : h("p.muted.padded", "This task has no workspace yet. Each is a folder with a bench.toml that names a model."));
}

function options() {
  const number = (label, name, placeholder, min, step = 1) =>
    field("", label, h("input", { type: "number", name, placeholder, min, step }));
  return card("Options", null, h("div.fields",
    number("Attempts", "repeat", 1, 1),
    number("Trials at once", "workers", 2, 1),
    number("Time limit (seconds)", "timeout", 1800, 0, "any"),
    number("Retries on error", "retries", 2, 0),
    number("Budget (dollars)", "budget", "none", 0.01, "any"),
    field("", "Network", select({ name: "network" }, NETWORKS)),
    field(".double", "Start each workspace", select({ name: "start" }, STARTS)),
    field("", "Label", h("input", { name: "label", placeholder: "benchmark" })),
    h("label.tick.wide",
      h("input", { type: "checkbox", name: "rewrite" }), "Each model first restates the task files")));
}

function field(classes, label, control) {
  return h(`label.field${classes}`, h("span", label), control);
}

function select(attributes, entries, current) {
  return h("select", attributes,
    entries.map(([value, text]) => h("option", { value, selected: value === current }, text)));
}

/** An empty field is left out, so that the server's default holds. */
function filledIn(data) {
  const given = [...data].filter(([, value]) => value.trim())
    .map(([name, value]) => [name, NUMBERS.includes(name) ? Number(value) : value]);
  return { ...Object.fromEntries(given), models: data.getAll("models"), rewrite: data.has("rewrite") };
}
