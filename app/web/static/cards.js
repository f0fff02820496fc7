// Thumbnails in a grid. Each is a link to a search by that image.

import { searchAddress } from "./address.js";
import { thumbnail } from "./api.js";
import { h } from "./dom.js";

/** Three significant digits, in few enough characters for a card. */
function shortNumber(number) {
  if (number >= 100) return number.toFixed();
  if (number >= 1e-3) return number.toPrecision(3);
  if (number >= 1e-7) return number.toExponential(1);
  return number ? "≈ 0" : "0";
}

/** A file's name without its folders. A table's own ids are shown whole. */
export const shortName = (image) =>
  image.id.startsWith(image.uri) ? image.id.split(/[/\\]/).pop() : image.id;

const shapes = [];

/** Gives every frame the median shape of the first pictures, so that few need bars around them. */
function fitFrames({ naturalWidth, naturalHeight }) {
  if (shapes.length === 7 || shapes.push(naturalWidth / naturalHeight) < 7) return;
  const median = shapes.sort((a, b) => a - b)[3];
  document.body.style.setProperty("--shape", Math.min(Math.max(median, 0.8), 1.5));
}

function measure({ inliers, distance }) {
  if (inliers) return h("span.distance", { title: "Keypoints that agree" }, `${inliers} points`);
  return distance != null && h("span.distance", { title: "Distance" }, shortNumber(distance));
}

export function card(image, index, ...extras) {
  const name = shortName(image);
  const picture = h("img", {
    src: thumbnail(image.key, index),
    alt: "",
    loading: "lazy",
    draggable: "false",
    onload: () => fitFrames(picture),
    onerror: () => picture.replaceWith(h("span.unreadable", {}, "Cannot be read")),
  });
  const link = h(
    "a",
    { href: searchAddress({ image: image.key }), title: image.id },
    h("span.frame", {}, picture),
    h(
      "span.caption",
      {},
      h("bdi.label", {}, image.label ?? name),
      measure(image),
      image.label && h("bdi.name", {}, name),
    ),
  );
  return h("li.card", { "data-key": image.key }, link, extras);
}

export const grid = (cards) => h("ol.grid", { onkeydown: moveFocus }, cards);

function moveFocus(event) {
  const { children } = event.currentTarget;
  const columns = getComputedStyle(event.currentTarget).gridTemplateColumns.split(" ").length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
  if (!step || event.altKey || event.metaKey) return;
  event.preventDefault();
  children[[...children].indexOf(event.target.closest(".card")) + step]?.firstChild.focus();
}
