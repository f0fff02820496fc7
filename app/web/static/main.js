// Shows the view that the address names, and keeps up with the index.

import { current, followLinks, QUERIES } from "./address.js";
import { get, pause } from "./api.js";
import { auditView } from "./audit.js";
import { browseView } from "./browse.js";
import { count, failure, fill, h, loading, state } from "./dom.js";
import { duplicatesView } from "./duplicates.js";
import { mapView } from "./map.js";
import { searchView } from "./search.js";
import { acceptPictures } from "./uploads.js";
import { wordsBox } from "./words.js";

const element = (id) => document.getElementById(id);
const [main, notice] = [element("view"), element("notice")];

const words = wordsBox(element("words"));

let index = null;
/** Recent views, the oldest first, kept so that Back returns to each as it was left. */
const views = new Map();
const KEPT_VIEWS = 20;
/** The pages in the bar, each under the parameter that opens it. */
const PAGES = { duplicates: duplicatesView, audit: auditView, map: mapView, browse: browseView };

function route(parameters) {
  const query = QUERIES.find((name) => parameters.get(name));
  if (query) return [searchView, `${query} ${parameters.get(query)}`];
  const page = Object.keys(PAGES).find((name) => parameters.has(name)) ?? "browse";
  return [PAGES[page], page];
}

function show() {
  if (!index) return;
  const parameters = current();
  const [kind, subject] = route(parameters);
  const view = views.get(subject) ?? kind(index, parameters);
  views.delete(subject);
  views.set(subject, view);
  if (views.size > KEPT_VIEWS) views.delete(views.keys().next().value);
  const arriving = view.element !== main.firstChild;
  if (arriving) fill(main, view.element);
  view.update(parameters);
  words.update(index, parameters);
  if (arriving || history.state) scrollTo(0, history.state?.scroll ?? 0);
  // The control that led here may be gone, and the keyboard's place on the page with it.
  const focused = document.querySelector(":focus:not(:disabled)");
  if (arriving || !focused?.checkVisibility()) main.focus({ preventScroll: true });
  for (const page in PAGES) element(`to-${page}`).ariaCurrent = page === subject ? "page" : null;
}

function refresh() {
  fill(notice);
  history.replaceState({ scroll: scrollY }, "");
  show();
}

function adopt(latest) {
  if (latest.revision === index?.revision && latest.images === index.images) return;
  const inUse = index?.images > 0;
  index = latest;
  views.clear();
  fill(
    element("overview"),
    index.name !== "images" && `${index.name} · `,
    count(index.images, "image"),
  );
  element("choose").disabled = false;
  // Images that someone may be looking at are not moved under their pointer.
  if (inUse) fill(notice, "The index has changed.", h("button", { onclick: refresh }, "Refresh"));
  else show();
}

async function check() {
  try {
    adopt(await get("index"));
  } catch (error) {
    if (index) return; // Each view reports its own failures.
    const waiting = state("No index yet", error.message, "This page will show it when it appears.");
    const view = error.status === 503 ? waiting : failure("Cannot open the index", error);
    if (view.textContent !== main.textContent) fill(main, view);
  }
}

followLinks();
acceptPictures(element("choose"), element("file"), element("drop"));
addEventListener("popstate", () => {
  fill(notice);
  show();
});
element("skip").addEventListener("click", () => main.querySelector(":is(.card, .finding, .mosaic) a")?.focus());

fill(main, loading("Opening the index"));
await check();
for (;;) {
  await pause(index?.images ? 5 : 1);
  if (!document.hidden) await check();
}
