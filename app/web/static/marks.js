// Results marked as like or unlike. They reach the address, and so the search, on Refine.

import { change } from "./address.js";
import { thumbnail } from "./api.js";
import { fill, h } from "./dom.js";

const KINDS = { like: ["+", "More like this"], unlike: ["−", "Less like this"] };

export function markings(index) {
  const tray = h("section.panel.marks", { "aria-label": "Marked results" });
  const refine = h("button.primary", { onclick: () => change(marked()) }, "Refine");
  const clear = h("button", { onclick: forget }, "Clear");
  const examples = h("div.examples");
  let [marks, applied] = [new Map(), null];

  const keysOf = (kind) => [...marks.keys()].filter((key) => marks.get(key) === kind);
  const marked = () => ({ like: keysOf("like"), unlike: keysOf("unlike") });

  function forget() {
    marks.clear();
    change(marked());
    draw();
  }

  function toggle(key, kind) {
    if (marks.get(key) === kind) marks.delete(key);
    else marks.set(key, kind);
    draw();
  }

  function example([key, kind]) {
    const attributes = { "aria-label": `Unmark this ${kind} example`, title: "Unmark" };
    const picture = h("img", { src: thumbnail(key, index), alt: "" });
    return h(
      `button.${kind}`,
      { ...attributes, onclick: () => toggle(key, kind) },
      picture,
      h("span", {}, KINDS[kind][0]),
    );
  }

  function draw() {
    refine.disabled = JSON.stringify(marked()) === applied;
    tray.hidden = !marks.size && refine.disabled;
    fill(examples, [...marks].map(example));
    for (const button of document.querySelectorAll(".mark")) {
      button.ariaPressed = marks.get(button.closest(".card").dataset.key) === button.value;
    }
  }

  function buttons(key) {
    return Object.entries(KINDS).map(([kind, [sign, title]]) => {
      const attributes = {
        value: kind,
        title,
        "aria-label": title,
        "aria-pressed": `${marks.get(key) === kind}`,
      };
      return h(`button.mark.${kind}`, { ...attributes, onclick: () => toggle(key, kind) }, sign);
    });
  }

  function update(parameters) {
    const given = { like: parameters.getAll("like"), unlike: parameters.getAll("unlike") };
    // Marks not yet applied outlast a change of settings.
    if (JSON.stringify(given) !== applied) {
      applied = JSON.stringify(given);
      marks = new Map(Object.keys(KINDS).flatMap((kind) => given[kind].map((key) => [key, kind])));
    }
    draw();
  }

  return { element: fill(tray, examples, h("div.actions", {}, refine, clear)), buttons, update };
}
