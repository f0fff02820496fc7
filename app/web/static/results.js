// One list of results, under the settings that rank it.

import { change } from "./address.js";
import { post, superseding } from "./api.js";
import { card, grid } from "./cards.js";
import { failure, fill, h, loading, state } from "./dom.js";
import { prefixed, readSettings, settingsForm } from "./settings.js";

export function resultList(index, query, marks, prefix) {
  const form = settingsForm(index, query, prefix, (settings) => change(prefixed(settings, prefix)));
  const content = h("div.results", {}, loading("Searching"));
  const fresh = superseding();
  let [asked, answer] = [null, null];

  function result(hit) {
    const extras = hit.key === query.key ? [h("span.tag", {}, "Query")] : marks.buttons(hit.key);
    return card(hit, index, ...extras);
  }

  async function search(fields) {
    const signal = fresh();
    content.ariaBusy = true;
    try {
      const { hits } = await post("search", { ...query.fields, ...fields }, signal);
      const none = state(fields.where.length ? "No image passes the filter" : "No results");
      fill(content, hits.length ? grid(hits.map(result)) : none);
      return hits;
    } catch (error) {
      const mayPass = error.status !== 400;
      if (!signal.aborted) fill(content, failure("Cannot search", error, mayPass && retry));
      return null;
    } finally {
      if (!signal.aborted) content.ariaBusy = false;
    }
  }

  function retry() {
    asked = null;
    change({});
  }

  /** Gives the hits, or null if there was a failure or a newer search. */
  function update(parameters, shared) {
    const settings = readSettings(parameters, prefix);
    const fields = { ...settings, ...shared };
    form.show(settings);
    if (JSON.stringify(fields) !== asked)
      [asked, answer] = [JSON.stringify(fields), search(fields)];
    return answer;
  }

  return { element: h("section.column", {}, form.element, content), update };
}
