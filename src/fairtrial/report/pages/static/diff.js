// What a trial changed in its workspace.

import { h } from "./dom.js";
import { plural } from "./format.js";
import { notice, paged } from "./widgets.js";

const LINES_OPEN_AT_FIRST = 1500;
const KINDS = { "+": "added", "-": "removed", "@": "hunk", "\\": "hunk" };

export function diff(changes, ui) {
  if (!changes?.files.length) {
    const words = changes ? changes.notes.join(" ") : "The changes are stored when the trial ends.";
    return h("section.card", h("p.muted.padded", words || "The agent changed no file."));
  }
  const [shown, more] = paged(changes.files, ui, "files", 100);
  let lines = 0;
  return [
    h("p.muted", `${plural(changes.files.length, "file")} changed `, tally(changes.files)),
    changes.notes.map((note) => notice("plain", note)),
    shown.map((file) => {
      lines += file.lines.length;
      return changedFile(file, lines < LINES_OPEN_AT_FIRST || ui.state[`open ${file.path}`], ui);
    }),
    more,
  ];
}

function tally(files) {
  const total = (kind) => files.reduce((sum, file) => sum + file[kind], 0);
  return h("span.tally", h("span.added", `+${total("added")}`), h("span.removed", `−${total("removed")}`));
}

/** The lines of a file that starts closed are drawn when it is opened. */
function changedFile(file, open, ui) {
  const { path, kind, lines } = file;
  const onclick = () => open || ui.set({ [`open ${path}`]: true });
  return h("details.card.file", { open, key: path },
    h("summary", { onclick }, h("code", path), h("span.muted.small", kind), tally([file])),
    open && lines.length > 0 && h("table.code", h("tbody", numbered(lines))));
}

function numbered(lines) {
  let [before, after] = [0, 0];
  return lines.map((line) => {
    const hunk = line.match(/^@@ -(\d+)\S* \+(\d+)/);
    if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
    return h("tr", { class: KINDS[line[0]] },
      h("td", " -".includes(line[0]) && before++),
      h("td", " +".includes(line[0]) && after++),
      h("td", line));
  });
}
