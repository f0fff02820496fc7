// Pictures that are chosen, dropped or pasted. They stay in this tab, under a name in the address.

import { go, searchAddress } from "./address.js";

export const uploads = new Map();

function searchBy(file) {
  if (!file) return;
  const upload = Date.now().toString(36);
  uploads.set(upload, file);
  go(searchAddress({ upload }));
}

export function acceptPictures(button, input, overlay) {
  button.addEventListener("click", () => input.click());
  input.addEventListener("change", () => {
    searchBy(input.files[0]);
    input.value = "";
  });
  addEventListener("paste", (event) => searchBy(event.clipboardData.files[0]));
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    overlay.hidden = false;
  });
  overlay.addEventListener("dragleave", () => (overlay.hidden = true));
  addEventListener("drop", (event) => {
    if (event.dataTransfer.files.length) event.preventDefault();
    overlay.hidden = true;
    searchBy(event.dataTransfer.files[0]);
  });
}
