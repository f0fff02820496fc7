// The address holds the whole state of the page, so links can be shared and Back works.

export const current = () => new URLSearchParams(location.search);

/** An address with some parameters replaced. A list repeats one, and nothing removes it. */
export function address(changes, from = current()) {
  const parameters = new URLSearchParams(from);
  for (const [name, values] of Object.entries(changes)) {
    parameters.delete(name);
    for (const value of [values].flat()) if (value) parameters.append(name, value);
  }
  return parameters.size ? `./?${parameters}`.replaceAll("%2C", ",") : "./";
}

/** The parameters that name what a search is by. */
export const QUERIES = ["image", "upload", "text"];

/** A search by another query, which keeps the settings but not the region or the marks. */
export function searchAddress(query) {
  const parameters = current();
  const searching = QUERIES.some((name) => parameters.has(name));
  const forgotten = [...QUERIES, "region", "like", "unlike", "k"];
  // Words are understood by other descriptors than pictures, and have no keypoints.
  if (parameters.has("text") !== "text" in query) {
    const ranking = ["descriptors", "weights", "distance", "rerank"];
    forgotten.push(...ranking, ...ranking.map((name) => `b.${name}`));
  }
  const changes = Object.fromEntries(forgotten.map((name) => [name, null]));
  return address({ ...changes, ...query }, searching ? parameters : "");
}

export function go(url) {
  history.replaceState({ scroll: scrollY }, "");
  if (new URL(url, location).href !== location.href) history.pushState(null, "", url);
  dispatchEvent(new PopStateEvent("popstate"));
}

export const change = (changes) => go(address(changes));

export function followLinks() {
  history.scrollRestoration = "manual";
  addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='./']");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(link.href);
  });
}
