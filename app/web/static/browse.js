// The index's images, all or by label.

import { get, superseding } from "./api.js";
import { card, grid } from "./cards.js";
import { failure, fill, h, loading, state } from "./dom.js";
import { labelList } from "./labels.js";

export function browseView(index) {
  const labels = labelList(index);
  const [title, images, footer] = [h("h1"), grid([]), h("div.more")];
  const hint = h("p.quiet", {}, "Pick an image to find its lookalikes, or drop or paste your own.");
  const fresh = superseding();
  let label = null;

  async function load(start) {
    const signal = fresh();
    fill(footer, loading("Loading images"));
    try {
      const page = await get("images", { label, start }, signal);
      const cards = page.images.map((image) => card(image, index));
      images.append(...cards);
      if (start) cards[0]?.firstChild.focus({ preventScroll: true });
      const more = page.next && h("button", { onclick: () => load(page.next) }, "Show more");
      const none = label ? "No image has this label" : "The index has no images yet";
      fill(footer, images.firstChild ? more : state(none));
    } catch (error) {
      if (!signal.aborted)
        fill(
          footer,
          failure("Cannot list the images", error, () => load(start)),
        );
    }
  }

  function update(parameters) {
    const wanted = parameters.get("label") ?? "";
    document.title = `${wanted || "Browse"} · Lookalike`;
    labels.choose(wanted);
    labels.load();
    if (wanted === label) return;
    label = wanted;
    fill(title, label || "All images");
    fill(images);
    load();
  }

  const content = h("section", {}, h("div.heading", {}, title, hint), images, footer);
  return { element: h("div.split.browse", {}, h("aside", {}, labels.element), content), update };
}
