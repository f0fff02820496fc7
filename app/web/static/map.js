// The collection's clusters, beside a sample of its images with like next to like.

import { count, fill, h, loading, state } from "./dom.js";
import { linkedPicture, picture } from "./pictures.js";
import { polling } from "./polling.js";

export function mapView(index) {
  const [summary, content] = [h("p.quiet", { role: "status" }), h("div")];
  const load = polling("map", content, "Cannot draw the map", draw);

  /** Dims all but one cluster's images, or none if that one was already picked. */
  function pick({ currentTarget: button }) {
    const picked = button.ariaPressed === "true" ? null : button.dataset.cluster;
    for (const each of content.querySelectorAll(".cluster")) {
      each.ariaPressed = each.dataset.cluster === picked;
    }
    for (const cell of content.querySelector(".mosaic").children) {
      cell.classList.toggle("dimmed", picked !== null && cell.dataset.cluster !== picked);
    }
    if (picked !== null) content.querySelector(".territory").scrollIntoView({ block: "nearest" });
  }

  function cluster({ images, labels, examples }, number) {
    const mix = labels.map(([label, size]) => `${label} ${size.toLocaleString("en")}`);
    const typical = examples.map((image) => picture(image, index));
    const button = h(
      "button.cluster",
      { "data-cluster": number, "aria-pressed": "false", onclick: pick },
      h("b", {}, count(images, "image")),
      h("span.mix", {}, mix.join(", ")),
      h("span.typical", {}, typical),
    );
    return h("li", {}, button);
  }

  function draw({ total, clusters, columns, cells, pending }) {
    if (!total && pending) return fill(content, loading("Drawing the map", "It takes a while."));
    if (!total) return fill(content, state("No images", "The index is empty."));
    const sample = cells.length < total && `, showing a random ${cells.length}`;
    fill(summary, `${count(total, "image")} in ${count(clusters.length, "cluster")}`, sample);
    const cell = (each) => h("li", { "data-cluster": each.cluster }, linkedPicture(each, index));
    const mosaic = h("ol.mosaic", {}, cells.map(cell));
    mosaic.style.setProperty("--columns", columns);
    const list = h("ol.clusters", { "aria-label": "Clusters" }, clusters.map(cluster));
    fill(content, h("div.atlas", {}, h("div.territory", {}, mosaic), list));
  }

  function update() {
    document.title = "Map · Lookalike";
    load({});
  }

  fill(content, loading("Drawing the map"));
  const heading = h("div.heading", {}, h("h1", {}, "Map"), summary);
  return { element: h("section.whole", {}, heading, content), update };
}
