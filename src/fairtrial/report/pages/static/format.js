// Figures as text. What is not known is a dash, never 0.

const known = (format) => (value) => (value == null ? "–" : format(value));
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const moment = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const percent = known((value) => {
  if (value > 0 && value < 0.01) return "<1%";
  return value > 0.99 && value < 1 ? ">99%" : `${Math.round(value * 100)}%`;
});
export const span = known(([low, high]) => `${Math.round(low * 100)}–${Math.round(high * 100)}%`);
export const points = known((value) => `${value < 0 ? "−" : "+"}${Math.abs(Math.round(value * 100))}`);
export const dollars = known((value) => `$${value.toFixed(value > 0 && value < 0.1 ? 4 : 2)}`);
export const count = known((value) => compact.format(value));
export const figure = known((value) =>
  value && Math.abs(value) < 0.01 ? value.toPrecision(2) : value.toFixed(Math.abs(value) < 100 ? 3 : 0));
export const tick = (value) => String(Number(value.toPrecision(6)));
export const date = known((seconds) => moment.format(seconds * 1000));

export const duration = known((seconds) => {
  if (seconds < 59.95) return `${seconds.toFixed(seconds < 1 ? 2 : 1)}s`;
  const whole = Math.round(seconds);
  const minutes = Math.floor(whole / 60);
  return minutes < 60 ? `${minutes}m ${whole % 60}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
});

/** A regrade moves a run's end, so its length is no longer known. */
export function took({ started, ended, regraded }) {
  return regraded ? `regraded ${date(regraded)}` : ended && `took ${duration(ended - started)}`;
}

export const bytes = known((size) => {
  const power = Math.min(3, Math.floor(Math.log10(size || 1) / 3));
  return `${Number((size / 1000 ** power).toFixed(1))} ${["B", "kB", "MB", "GB"][power]}`;
});

export function plural(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}
