// Building elements. Strings only ever become text nodes, never markup.

/** `h("a.card", {href, onclick}, ...children)`. Attributes and children that are absent drop out. */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter(Boolean));
  return element;
}

/** What stands in for content that is empty, on its way or failed. */
export const state = (title, ...more) =>
  h("div.state", { role: "status" }, h("h2", {}, title), more.map(paragraph));

export const loading = (title, ...more) =>
  h("div.state.loading", { role: "status" }, h("h2", {}, title), more.map(paragraph));

export function failure(title, error, retry) {
  const button = retry && h("button", { onclick: retry }, "Try again");
  const cause = paragraph(error.message);
  return h("div.state.failure", { role: "alert" }, h("h2", {}, title), cause, button);
}

function paragraph(text) {
  return h("p", {}, text);
}

export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
