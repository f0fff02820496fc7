// What is being searched by: an indexed image, an upload, or words.

import { address, change } from "./address.js";
import { get, post, thumbnail } from "./api.js";
import { shortName } from "./cards.js";
import { fill, h } from "./dom.js";
import { regionPicker } from "./region.js";
import { uploads } from "./uploads.js";

/** Gives the query's name, size and picture, and the `fields` that send it to a search. */
export async function loadQuery(index, parameters) {
  const key = parameters.get("image");
  if (key) {
    const image = await get(`images/${encodeURIComponent(key)}`);
    const picture = thumbnail(key, index, "large");
    return { ...image, name: shortName(image), thumbnail: picture, fields: { id: key } };
  }
  const text = parameters.get("text");
  if (!parameters.has("upload")) return { name: text, text, fields: { text } };
  const file = uploads.get(parameters.get("upload"));
  if (!file) throw new Error("An uploaded picture is not kept. Choose, drop or paste it again.");
  if (file.size > index.max_upload_bytes) {
    throw new Error(`${file.name} is over the limit of ${index.max_upload_bytes / 1e6} MB.`);
  }
  return { ...(await post("preview", { image: file })), name: file.name, fields: { image: file } };
}

export function queryPanel(query) {
  const choose = (region) => change({ region: region?.join() });
  const picker = query.size && regionPicker(query.thumbnail, query.size, choose);
  const hint = h("p.quiet.hint");
  const label = query.label && h("a", { href: address({ label: query.label }, "") }, query.label);
  const facts = [
    ["label", label],
    ["size", query.size?.join(" × ")],
    ...Object.entries(query.metadata ?? {}),
  ];
  const rows = facts
    .filter(([, value]) => value != null && value !== "")
    .flatMap(([name, value]) => [
      h("dt", {}, name),
      h("dd", {}, value instanceof Node ? value : `${value}`),
    ]);

  function update(parameters) {
    const region = parameters.get("region")?.split(",").map(Number);
    picker?.show(region);
    const whole = h("button.link", { onclick: () => choose(null) }, "Use the whole picture");
    if (query.text) fill(hint, "Searching by words. Open a result to search by its picture.");
    else if (!picker) fill(hint, "Its file cannot be read now, so the search uses its stored vectors.");
    else if (region) fill(hint, `Searching by ${region[2]} × ${region[3]} pixels. `, whole);
    else fill(hint, "Drag on the picture to search by part of it.");
  }

  const title = h("h1", {}, h(query.text ? "q" : "bdi", { dir: "auto" }, query.name));
  const place =
    query.uri && h("details", {}, h("summary", {}, "Location"), h("code", {}, query.uri));
  return {
    element: h("div.query", {}, picker?.element, hint, title, h("dl", {}, rows), place),
    update,
    mark: (drawing) => picker?.mark(drawing),
  };
}
