// Groups of duplicates, a page at a time.

import { address } from "./address.js";
import { get, pause, superseding } from "./api.js";
import { card, grid } from "./cards.js";
import { count, failure, fill, h, loading, state } from "./dom.js";

const PER_PAGE = 12;

export function duplicatesView(index) {
  const [summary, content] = [h("p.quiet", { role: "status" }), h("div")];
  const fresh = superseding();
  let [page, drawn] = [1, null];

  function group({ images, hits }) {
    const cut = images > hits.length ? `, of which ${hits.length} are shown` : "";
    const cards = hits.map((hit) => card(hit, index));
    const panel = h(
      "section.panel.group",
      {},
      h("h2", {}, count(images, "image"), cut),
      grid(cards),
    );
    panel.style.setProperty("--cards", cards.length);
    return panel;
  }

  function pager(pages) {
    const link = (to, text) =>
      h("a.button", { href: to >= 1 && to <= pages && address({ duplicates: to }) }, text);
    const previous = link(Math.min(page - 1, pages), "Previous");
    const position = h("span.quiet", {}, `Page ${page} of ${pages}`);
    return h("nav.more", { "aria-label": "Groups" }, previous, position, link(page + 1, "Next"));
  }

  function draw({ groups, total, pending }) {
    fill(
      summary,
      total && `${count(total, "group")}${pending ? ", being brought up to date" : ""}`,
    );
    const pages = Math.ceil(total / PER_PAGE);
    if (total)
      fill(
        content,
        h("div.groups", {}, groups.map(group)),
        (pages > 1 || page > 1) && pager(pages),
      );
    else if (pending)
      fill(content, loading("Looking for duplicates", "A large index takes a while."));
    else fill(content, state("No duplicates", "No image in the index is a copy of another."));
  }

  async function load() {
    const signal = fresh();
    try {
      const range = { offset: (page - 1) * PER_PAGE, limit: PER_PAGE };
      const answer = await get("duplicates", range, signal);
      const text = JSON.stringify([page, answer]);
      if (text !== drawn) draw(answer);
      drawn = text;
      if (!answer.pending) return;
      await pause(1);
      if (!signal.aborted && content.isConnected) load();
    } catch (error) {
      if (signal.aborted) return;
      drawn = null;
      fill(content, failure("Cannot look for duplicates", error, load));
    }
  }

  function update(parameters) {
    document.title = "Duplicates · Lookalike";
    const wanted = Math.max(parseInt(parameters.get("duplicates"), 10) || 1, 1);
    if (wanted !== page) {
      content.closest("main").focus();
      scrollTo(0, 0);
    }
    page = wanted;
    load();
  }

  fill(content, loading("Looking for duplicates"));
  const heading = h("div.heading", {}, h("h1", {}, "Duplicates"), summary);
  return { element: h("section.whole", {}, heading, content), update };
}
