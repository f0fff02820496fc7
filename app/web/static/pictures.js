// Bare thumbnails, for the Audit and Map pages.

import { searchAddress } from "./address.js";
import { thumbnail } from "./api.js";
import { h } from "./dom.js";

export function picture(image, index) {
  const element = h("img", {
    src: thumbnail(image.key, index),
    alt: "",
    loading: "lazy",
    onerror: () => element.replaceWith(h("span.missing", {}, "No picture")),
  });
  return element;
}

/** A thumbnail that leads to a search by its image. */
export const linkedPicture = (image, index) =>
  h(
    "a",
    { href: searchAddress({ image: image.key }), title: image.id, "aria-label": image.id },
    picture(image, index),
  );
