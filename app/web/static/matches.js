// "Same picture": the verified hits, with the shared part outlined in them and in the query.

import { post, superseding } from "./api.js";
import { card, grid } from "./cards.js";
import { count, fill, h } from "./dom.js";

const MOST = 24;
const SVG = "http://www.w3.org/2000/svg";

/** Lies over a picture that is fitted into the same box. `frame` is the part that it shows. */
function outline(corners, frame) {
  const [svg, polygon] = ["svg", "polygon"].map((tag) => document.createElementNS(SVG, tag));
  svg.classList.add("outline");
  svg.setAttribute("viewBox", frame.join(" "));
  svg.ariaHidden = true;
  polygon.setAttribute("points", corners.join(" "));
  return fill(svg, polygon);
}

export function matchList(index, query, panel) {
  const element = h("section.same", { hidden: true });
  const fresh = superseding();
  let asked = null;

  function show({ hits, size, reason }) {
    const others = hits.filter((hit) => hit.key !== query.key);
    const point = (hit) => panel.mark(hit && outline(hit.in_query, query.region ?? [0, 0, ...size]));
    const cards = others.map((hit) => {
      const shown = card(hit, index, hit.mirrored && h("span.tag", {}, "Mirrored"));
      const frame = hit.region ?? [0, 0, ...hit.size];
      shown.querySelector(".frame").append(outline(hit.in_image, frame));
      for (const event of ["pointerenter", "focusin"])
        shown.addEventListener(event, () => point(hit));
      return shown;
    });
    point(others[0]);
    const found = `${count(others.length, "image")}, with the shared part outlined.`;
    say(others.length ? found : (reason ?? "No other image shares a part with it."), cards);
  }

  function say(text, cards = []) {
    const summary = h("p.quiet", { role: "status" }, text);
    const heading = h("div.heading", {}, h("h2", {}, "Same picture"), summary);
    fill(element, heading, cards.length > 0 && grid(cards)).hidden = false;
  }

  async function update(parameters) {
    const fields = { region: parameters.getAll("region"), where: parameters.getAll("where") };
    if (!index.can_match || query.text || JSON.stringify(fields) === asked) return;
    asked = JSON.stringify(fields);
    const signal = fresh();
    panel.mark(null);
    say("Looking…");
    try {
      show(await post("match", { ...query.fields, ...fields, k: MOST }, signal));
    } catch (error) {
      if (signal.aborted) return;
      asked = null;
      say(error.message);
    }
  }

  return { element, update };
}
