// A search: the query beside one list of results, or two to compare.

import { change, current, searchAddress } from "./address.js";
import { count, failure, fill, h, loading } from "./dom.js";
import { markings } from "./marks.js";
import { matchList } from "./matches.js";
import { loadQuery, queryPanel } from "./query.js";
import { resultList } from "./results.js";
import { prefixed, readSettings } from "./settings.js";

const [PAGE, MOST] = [30, 990];
const SECOND = "b.";

export function searchView(index, parameters) {
  const element = h("div", {}, loading("Reading the query"));
  let show = null;

  async function open() {
    try {
      const query = await loadQuery(index, parameters);
      show = build(element, index, query);
      if (element.isConnected) show(current());
    } catch (error) {
      fill(element, failure("Cannot search by this picture", error, error.status >= 500 && open));
    }
  }

  open();
  return { element, update: (latest) => show?.(latest) };
}

function toggleComparison() {
  const parameters = current();
  const compare = !parameters.has("compare");
  const copy = compare ? readSettings(parameters, "") : {};
  change({ compare: compare && 1, ...prefixed(copy, SECOND) });
}

function build(element, index, query) {
  const [panel, marks] = [queryPanel(query), markings(index)];
  const same = matchList(index, query, panel);
  const lists = ["", SECOND].map((prefix) => resultList(index, query, marks, prefix));
  const columns = h(
    "div.columns",
    {},
    lists.map((list) => list.element),
  );
  const summary = h("p.quiet", { role: "status" });
  const compare = h("button", { onclick: toggleComparison }, "Compare");
  const more = h("button", { hidden: true, onclick: () => change({ k: k + PAGE }) }, "Show more");
  const heading = h("div.heading", {}, h("h2", {}, query.text ? "Results" : "Lookalikes"), summary, compare);
  const results = h("section", {}, same.element, heading, columns, h("div.more", {}, more));
  fill(element, h("div.split", {}, h("aside", {}, panel.element, marks.element), results));
  let [k, latest] = [PAGE, null];

  function describe([first, second]) {
    const keys = [first, second].map((hits) => new Set(hits?.map((hit) => hit.key)));
    const inBoth = (key) => keys.every((each) => each.has(key));
    for (const card of columns.querySelectorAll(".card")) {
      card.classList.toggle("differs", Boolean(first && second) && !inBoth(card.dataset.key));
      card.firstChild.href = searchAddress({ image: card.dataset.key });
    }
    const shared = `${[...keys[0]].filter(inBoth).length} in both lists. The others are outlined.`;
    const found =
      first?.length &&
      `${count(first.length, "result")}, nearest first. Mark some + or − to refine.`;
    fill(summary, first && second ? shared : found);
    more.hidden = k >= MOST || keys.every((each) => each.size < k);
  }

  return async (parameters) => {
    latest = parameters;
    document.title = `${query.name} · Lookalike`;
    k = Number(parameters.get("k")) || PAGE;
    const comparing = parameters.has("compare");
    compare.ariaPressed = comparing;
    lists[1].element.hidden = !comparing;
    panel.update(parameters);
    marks.update(parameters);
    same.update(parameters);
    const [region, like, unlike] = ["region", "like", "unlike"].map((name) =>
      parameters.getAll(name),
    );
    const shown = lists.slice(0, comparing ? 2 : 1);
    const answers = await Promise.all(
      shown.map((list) => list.update(parameters, { k, region, like, unlike })),
    );
    if (latest === parameters) describe(answers);
  };
}
