// A picture on which a region is drawn, by pointer or by keyboard.

import { fill, h } from "./dom.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const SMALLEST_DRAG = 8;
const KEYS = "Arrow keys move a region, Shift and arrows resize it, Enter searches, Escape clears.";

const clamp = (value, low, high) => Math.min(Math.max(Math.round(value), low), high);

/** A region is [left, top, width, height] in pixels of the picture at its full `size`. */
export function regionPicker(source, [width, height], onChoose) {
  const box = h("div.region", { hidden: true });
  const drawings = h("div");
  const element = h(
    "div.picker",
    {
      tabindex: 0,
      role: "application",
      "aria-label": `The query. ${KEYS}`,
      onpointerdown: press,
      onpointermove: drag,
      onpointerup: release,
      onpointercancel: cancel,
      onkeydown: key,
    },
    h("img", { src: source, alt: "", draggable: "false" }),
    box,
    drawings,
  );
  element.style.setProperty("--aspect", width / height);
  let [region, chosen, pressed] = [null, null, null];

  function draw(shown) {
    region = shown;
    box.hidden = !region;
    region?.forEach((value, i) => {
      box.style[["left", "top", "width", "height"][i]] =
        `${(100 * value) / (i % 2 ? height : width)}%`;
    });
  }

  function point({ clientX, clientY }) {
    const bounds = element.getBoundingClientRect();
    return [
      clamp(((clientX - bounds.left) * width) / bounds.width, 0, width),
      clamp(((clientY - bounds.top) * height) / bounds.height, 0, height),
    ];
  }

  function press(event) {
    if (event.button) return;
    pressed = event;
    element.setPointerCapture(event.pointerId);
  }

  function drag(event) {
    if (!pressed) return;
    const [[x0, y0], [x1, y1]] = [point(pressed), point(event)];
    draw([Math.min(x0, x1), Math.min(y0, y1), Math.abs(x1 - x0), Math.abs(y1 - y0)]);
  }

  function release(event) {
    if (!pressed) return;
    const moved = Math.hypot(event.clientX - pressed.clientX, event.clientY - pressed.clientY);
    if (moved >= SMALLEST_DRAG && region?.[2] && region[3]) onChoose(region);
    cancel();
  }

  function cancel() {
    pressed = null;
    draw(chosen);
  }

  function key(event) {
    if (event.key === "Enter") onChoose(region);
    if (event.key === "Escape") onChoose(null);
    if (!(event.key in ARROWS) || event.altKey || event.metaKey) return;
    event.preventDefault();
    const [dx, dy] = ARROWS[event.key].map(
      (sign, i) => sign * Math.ceil((i ? height : width) / 20),
    );
    const [x, y, w, tall] = region ?? [
      width >> 2,
      height >> 2,
      Math.ceil(width / 2),
      Math.ceil(height / 2),
    ];
    if (event.shiftKey) draw([x, y, clamp(w + dx, 1, width - x), clamp(tall + dy, 1, height - y)]);
    else draw([clamp(x + dx, 0, width - w), clamp(y + dy, 0, height - tall), w, tall]);
  }

  function show(shown) {
    chosen = shown;
    draw(shown);
  }

  const keys = h("p.quiet.keys", { "aria-hidden": "true" }, KEYS);
  return { element: h("div", {}, element, keys), show, mark: (drawing) => fill(drawings, drawing) };
}
