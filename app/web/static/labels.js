// The list of labels to browse by.

import { address } from "./address.js";
import { get, pause, superseding } from "./api.js";
import { fill, h } from "./dom.js";

const FEW = 15;

export function labelList(index) {
  const finder = h("input", {
    type: "search",
    placeholder: "Find a label",
    "aria-label": "Find a label",
    hidden: true,
    oninput: load,
  });
  const list = h("ul");
  const note = h("p.quiet", { role: "status" });
  const fresh = superseding();
  let chosen = "";

  function item(label, text, images) {
    const link = { href: address({ label }, ""), "data-label": label };
    const number = h("span.quiet", {}, images.toLocaleString("en"));
    return h("li", {}, h("a", link, h("bdi", {}, text), number));
  }

  function choose(label) {
    chosen = label;
    for (const link of list.querySelectorAll("a")) {
      link.ariaCurrent = link.dataset.label === chosen ? "page" : null;
    }
  }

  function draw({ labels, total, pending }) {
    const items = labels.map(({ label, images }) => item(label, label, images));
    const drawn = fill(h("ul"), item("", "All images", index.images), items);
    if (drawn.textContent !== list.textContent) fill(list, [...drawn.children]);
    choose(chosen);
    finder.hidden &&= total <= FEW;
    if (pending) fill(note, "Counting labels…");
    else if (total > labels.length)
      fill(note, `And ${(total - labels.length).toLocaleString("en")} more.`);
    else fill(note, !total && finder.value && "No label has that text.");
  }

  async function load() {
    const signal = fresh();
    try {
      const answer = await get("labels", { containing: finder.value }, signal);
      draw(answer);
      if (!answer.pending) return;
      await pause(2);
      if (!signal.aborted && list.isConnected) load();
    } catch (error) {
      if (!signal.aborted) fill(note, error.message);
    }
  }

  const element = h(
    "nav.labels",
    { "aria-label": "Labels" },
    h("h2", {}, "Labels"),
    finder,
    list,
    note,
  );
  return { element, choose, load };
}
