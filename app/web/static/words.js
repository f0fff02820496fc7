// The search box, which is shown where the index has a descriptor that understands text.

import { go, searchAddress } from "./address.js";

export function wordsBox(form) {
  const input = form.querySelector("input");
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const text = input.value.trim();
    if (text) go(searchAddress({ text }));
  });

  function update(index, parameters) {
    form.hidden = !index.descriptors.some((each) => each.understands_text);
    input.value = parameters.get("text") ?? "";
  }

  return { update };
}
