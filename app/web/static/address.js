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

/** A search by another picture, which keeps the settings but not the region or the marks. */
export function searchAddress(query) {
  const parameters = current();
  const searching = parameters.has("image") || parameters.has("upload");
  const forgotten = { image: null, upload: null, region: null, like: null, unlike: null, k: null };
  return address({ ...forgotten, ...query }, searching ? parameters : "");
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
