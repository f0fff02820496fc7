// Groups of duplicates, a page at a time, with a choice of what to keep.

import { address } from "./address.js";
import { download, get, pause, post, superseding } from "./api.js";
import { card, grid } from "./cards.js";
import { count, failure, fill, h, loading, state } from "./dom.js";

const PER_PAGE = 12;
const UNITS = Object.entries({ GB: 1e9, MB: 1e6, kB: 1e3 });

function spelt(bytes) {
  const [unit, size] = UNITS.find(([, size]) => bytes >= size) ?? [];
  return unit ? `${(bytes / size).toFixed(bytes < 10 * size ? 1 : 0)} ${unit}` : `${bytes} B`;
}

function facts({ size, bytes, format }) {
  const parts = [size?.join("\u00a0×\u00a0"), bytes && spelt(bytes).replace(" ", "\u00a0"), format];
  return parts.filter(Boolean).join(", ");
}

function stageOf({ stage, done, total }) {
  return total ? `${stage}: ${done.toLocaleString("en")} of ${count(total, "image")}` : stage;
}

/** Where a person's choices differ from keeping each first image. They outlast a reload. */
function storedChoices(index) {
  const name = `duplicates ${index.revision}`;
  const changed = new Map(JSON.parse(sessionStorage.getItem(name)));
  return {
    keeps: (hit) => changed.get(hit.key)?.kept ?? !hit.relation,
    set(hit, kept) {
      if (kept === !hit.relation) changed.delete(hit.key);
      else changed.set(hit.key, { kept, bytes: hit.bytes });
      sessionStorage.setItem(name, JSON.stringify([...changed]));
    },
    keys: (kept) => [...changed].flatMap(([key, each]) => (each.kept === kept ? key : [])).join(),
    /** How many images are not kept, and their bytes, given those of all the copies. */
    dropped({ copies, bytes }) {
      for (const each of changed.values()) {
        copies += each.kept ? -1 : 1;
        bytes += each.kept ? -each.bytes : each.bytes;
      }
      return { copies, bytes };
    },
  };
}

export function duplicatesView(index) {
  const [summary, content] = [h("p.quiet", { role: "status" }), h("div")];
  const [remarks, stage] = [h("div.remarks"), h("span")];
  const choices = storedChoices(index);
  const fresh = superseding();
  let [page, drawn, latest] = [1, null, null];

  const button = (selector, text, action) =>
    h(selector, { hidden: true, onclick: () => action().catch(complain) }, text);
  const cancel = button("button", "Cancel", () => post("duplicates/cancel", {}).then(load));
  const again = button("button", "Look again", () => post("duplicates/restart", {}).then(load));
  const save = button("button.primary", "Export choices", () => {
    const fields = { keep: choices.keys(true), delete: choices.keys(false) };
    return download("duplicates/export", fields, "duplicates.csv").then(() => remark());
  });

  const complain = (error) => remark(h("p.failure", { role: "alert" }, error.message));

  function remark(...more) {
    const warnings = (latest?.warnings ?? []).map((text) => h("p.quiet", {}, text));
    fill(remarks, more, warnings);
  }

  function member(hit) {
    const box = h("input", { type: "checkbox", checked: choices.keeps(hit) });
    box.addEventListener("change", () => {
      choices.set(hit, box.checked);
      summarise();
    });
    const tag = !hit.relation && h("span.tag", {}, "Best");
    const element = card({ ...hit, distance: null }, index, tag, h("label.choice", {}, box, "Keep"));
    const notes = [h("span.facts", {}, facts(hit)), h("span.relation", {}, hit.relation)];
    element.querySelector(".caption").append(...notes);
    return element;
  }

  function group({ images, hits }) {
    const cut = images > hits.length ? `, of which ${hits.length} are shown` : "";
    const panel = h(
      "section.panel.group",
      {},
      h("h2", {}, count(images, "image"), cut),
      h("p.quiet", {}, `The first is best: ${hits[0].reason}.`),
      grid(hits.map(member)),
    );
    panel.style.setProperty("--cards", hits.length);
    return panel;
  }

  function pager(pages) {
    const link = (to, text) =>
      h("a.button", { href: to >= 1 && to <= pages && address({ duplicates: to }) }, text);
    const previous = link(Math.min(page - 1, pages), "Previous");
    const position = h("span.quiet", {}, `Page ${page} of ${pages}`);
    return h("nav.more", { "aria-label": "Groups" }, previous, position, link(page + 1, "Next"));
  }

  function summarise() {
    const { total, pending, cancelled, progress } = latest;
    const { copies, bytes } = choices.dropped(latest);
    const tally = `${count(total, "group")}. Not kept: ${count(copies, "image")}, ${spelt(bytes)}.`;
    const age = pending ? " Being brought up to date." : cancelled ? " Out of date." : "";
    fill(summary, total && tally + age);
    fill(stage, stageOf(progress));
    [cancel.hidden, again.hidden, save.hidden] = [!pending, pending, !total];
  }

  function shown({ groups, total, pending, cancelled }) {
    const pages = Math.ceil(total / PER_PAGE);
    if (total) return [h("div.groups", {}, groups.map(group)), (pages > 1 || page > 1) && pager(pages)];
    if (pending) return loading("Looking for duplicates", stage);
    if (cancelled) return state("Cancelled", "Looking again goes on from what has been compared.");
    return state("No duplicates", "No image in the index is a copy of another.");
  }

  async function load() {
    const signal = fresh();
    try {
      const range = { offset: (page - 1) * PER_PAGE, limit: PER_PAGE };
      latest = await get("duplicates", range, signal);
      summarise();
      const text = JSON.stringify([page, { ...latest, progress: null }]);
      if (text !== drawn) {
        remark();
        fill(content, shown(latest));
      }
      drawn = text;
      if (!latest.pending) return;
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
  const actions = h("div.actions", {}, cancel, again, save);
  const heading = h("div.heading", {}, h("h1", {}, "Duplicates"), summary, actions);
  return { element: h("section.whole", {}, heading, remarks, content), update };
}
