// Where the data comes from: the viewer's server, or the report file itself.

const embedded = JSON.parse(document.getElementById("report").textContent);
const token = new URLSearchParams(location.search).get("token");

/** The id of the run, if this page is a report. */
export const reportedRun = embedded?.run;

function url(path, query = {}) {
  return `/api/${path.map(encodeURIComponent).join("/")}?${new URLSearchParams({ ...query, token })}`;
}

async function request(path, query, options) {
  const response = await fetch(url(path, query), options).catch(() => {
    throw new Error("The viewer is not answering. Start it again with: fairtrial view");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** `path` is a list of names, such as `["runs", id]`. */
export async function get(path, query) {
  if (!embedded) return request(path, query);
  const found = embedded.data[path.join("/")];
  if (found) return found;
  throw new Error("This was left out to keep the report small. See it with: fairtrial view");
}

export function post(path, body = {}) {
  const headers = { "Content-Type": "application/json" };
  return request(path, {}, { method: "POST", headers, body: JSON.stringify(body) });
}

/** The address of a stored file, or `undefined` if a report does not hold it. */
export function fileUrl(path) {
  return embedded ? embedded.images[path.join("/")] : url(path);
}

/** Call `step` until it returns false. Slow steps are spaced out, and so are those of a hidden tab. */
export async function repeat(step, signal, pause = 500) {
  while (!signal.aborted) {
    const began = performance.now();
    if (!(await step()) || embedded) return;
    const wait = Math.max(document.hidden ? 5000 : pause, 4 * (performance.now() - began));
    await new Promise((resolve) => setTimeout(resolve, wait));
  }
}

/** A link to a page of this app. */
export function link(...path) {
  return `#/${path.map(encodeURIComponent).join("/")}`;
}
