// The only way that anything gets onto the page. Strings become text nodes, never markup.

const COLOUR_CODES = /\x1b\[[0-9;]*m/g;
const CONTROLS = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
const HANDLERS = ["onclick", "oninput", "onchange", "onsubmit"];

/** Drop terminal colours, and spell out other control codes and direction overrides. */
function readable(value) {
  const spell = (code) => `\\u{${code.charCodeAt(0).toString(16)}}`;
  return String(value).replace(COLOUR_CODES, "").replaceAll("\r\n", "\n").replace(CONTROLS, spell);
}

function fill(element, classes, parts) {
  const attributes = parts[0]?.constructor === Object ? parts.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(name)) element[name] = value;
    else if (name === "style") element.style.cssText = value;
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.classList.add(...classes);
  for (const child of parts.flat(Infinity)) {
    if (child instanceof Node) element.append(child);
    else if (child !== false && child != null) element.append(readable(child));
  }
  return element;
}

/** `h("a.button", {href}, "Open")`. The attributes are optional; `false` and `null` are left out. */
export function h(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag), classes, parts);
}

export function svg(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, parts);
}

/**
 * Make `shown` look like `fresh` in place, so that focus, scrolling and typing survive an update.
 * An element with another `key` is replaced. A custom element keeps its own children.
 */
export function morph(shown, fresh) {
  const key = (node) => node.getAttribute?.("key");
  if (shown.nodeName !== fresh.nodeName || key(shown) !== key(fresh)) {
    shown.replaceWith(fresh);
  } else if (shown.nodeType === Node.TEXT_NODE) {
    if (shown.data !== fresh.data) shown.data = fresh.data;
  } else {
    copyAttributes(shown, fresh);
    if (!shown.localName.includes("-")) morphChildren(shown, [...fresh.childNodes]);
  }
}

export function morphChildren(parent, fresh) {
  const shown = [...parent.childNodes];
  fresh.forEach((child, index) => (shown[index] ? morph(shown[index], child) : parent.append(child)));
  shown.slice(fresh.length).forEach((child) => child.remove());
}

function copyAttributes(shown, fresh) {
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (name === "style") shown.style.cssText = fresh.style.cssText;
    else if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
    // Once a user has touched a control, its attribute no longer sets it.
    if (name === "selected" || name === "checked") shown[name] = value !== null;
  }
  for (const name of HANDLERS) shown[name] = fresh[name];
}
