// The form that sets how one list of results is ranked.

import { fill, h } from "./dom.js";

const NAMES = ["descriptors", "weights", "distance", "where", "rerank"];

/** Settings are named as the API names them. In the address, a second set has a prefix. */
export const readSettings = (parameters, prefix) =>
  Object.fromEntries(NAMES.map((name) => [name, parameters.getAll(prefix + name)]));

export const prefixed = (settings, prefix) =>
  Object.fromEntries(NAMES.map((name) => [prefix + name, settings[name]]));

function weightsByName(descriptors, settings) {
  const named = settings.descriptors[0]?.split(",");
  const given = settings.weights[0]?.split(",").map(Number);
  const pairs =
    named?.map((name) => [name, 1]) ?? descriptors.map(({ name, usual }) => [name, usual]);
  return new Map(pairs.map(([name, otherwise], i) => [name, given?.[i] ?? otherwise]));
}

function descriptorControl(descriptor) {
  const { name } = descriptor;
  const used = h("input", { type: "checkbox" });
  const shown = h("span.quiet");
  const weight = h("input", {
    type: "range",
    min: 0.1,
    max: Math.max(5, Math.ceil(2 * descriptor.weight)),
    step: 0.1,
    "aria-label": `Weight of ${name}`,
    oninput: () => fill(shown, `×${weight.valueAsNumber.toFixed(1)}`),
  });
  const element = h("div.descriptor", {}, h("label", {}, used, name), weight, shown);
  return { ...descriptor, usual: descriptor.weight, used, weight, element };
}

/** Conditions that the query itself meets, which also show how a filter is written. */
function suggestedFilters({ label, metadata }) {
  const quoted = (value) => (/[,;"]/.test(value) ? `"${`${value}`.replaceAll('"', '""')}"` : value);
  return Object.entries({ label, ...metadata })
    .flatMap(([key, values]) => [values].flat().map((value) => [key, value]))
    .filter(([, value]) => value != null && value !== "")
    .flatMap(([key, value]) => [`${key}=${quoted(value)}`, `${key}!=${quoted(value)}`]);
}

/** Distances that the index was not built for may need a scan, which is slow on a large one. */
function distanceOptions(descriptors) {
  const shared = (list) =>
    descriptors[0]?.[list].filter((name) =>
      descriptors.every((each) => each[list].includes(name)),
    ) ?? [];
  const prepared = shared("prepared");
  const others = shared("distances").filter((name) => !prepared.includes(name));
  const group = (label, names) =>
    names.length &&
    h(
      "optgroup",
      { label },
      names.map((name) => new Option(name)),
    );
  return [group("Indexed", prepared), group("May scan every vector", others)];
}

export function settingsForm(index, query, prefix, onChange) {
  const usable = index.descriptors.filter((each) => !query.text || each.understands_text);
  const descriptors = usable.map(descriptorControl);
  const distance = h("select");
  const where = h("input", {
    type: "text",
    list: `${prefix}filters`,
    placeholder: "key=value",
    spellcheck: "false",
    autocapitalize: "off",
    title: `Conditions on ${["label", ...index.fields].join(", ")}, such as a=x,y; b>=3; c!=z`,
  });
  const rerank = h(
    "select",
    {},
    new Option("None", ""),
    Object.entries(index.rerankers)
      .filter(([name]) => !query.text || name !== "geometry")
      .map(([name, title]) => h("option", { title }, name)),
  );
  const summary = h("span.quiet");

  function submit() {
    const chosen = descriptors.filter(({ used }) => used.checked);
    const weights = chosen.map(({ weight }) => weight.valueAsNumber);
    const changed = descriptors.some(
      ({ used, weight, usual }) => (used.checked ? weight.valueAsNumber : 0) !== usual,
    );
    onChange({
      descriptors: changed && chosen.map(({ name }) => name).join(),
      weights: changed && chosen.length > 1 && weights.join(),
      distance: chosen.every((each) => each.distances.includes(distance.value)) && distance.value,
      where: where.value.match(/(?:"[^"]*"|[^;])+/g)?.map((condition) => condition.trim()),
      rerank: rerank.value,
    });
  }

  function show(settings) {
    const weights = weightsByName(descriptors, settings);
    const chosen = descriptors.filter(({ name }) => weights.get(name));
    const names = chosen.map(({ name }) => name);
    for (const { name, usual, used, weight } of descriptors) {
      used.checked = names.includes(name);
      used.disabled = used.checked && chosen.length === 1;
      weight.disabled = !used.checked || chosen.length === 1;
      weight.value = (chosen.length > 1 && weights.get(name)) || usual || 1;
      weight.dispatchEvent(new Event("input"));
    }
    const own = [...new Set(chosen.map(({ prepared }) => prepared[0]))].join(" + ");
    fill(distance, new Option("Default", ""), distanceOptions(chosen));
    distance.value = settings.distance[0] ?? "";
    where.value = settings.where.join("; ");
    rerank.value = settings.rerank[0] ?? "";
    fill(
      summary,
      [names.join(" + "), distance.value || own, ...settings.where, ...settings.rerank].join(" · "),
    );
  }

  const form = h(
    "form",
    { onchange: submit, onsubmit: (event) => event.preventDefault() },
    h(
      "div.descriptors",
      { role: "group", "aria-label": "Descriptors" },
      descriptors.map(({ element }) => element),
    ),
    h(
      "div.fields",
      {},
      h("label", {}, "Distance", distance),
      h("label.filter", {}, "Filter", where),
      h(
        "datalist",
        { id: `${prefix}filters` },
        suggestedFilters(query).map((text) => new Option(text)),
      ),
      h("label", {}, "Rerank", rerank),
    ),
  );
  const open = matchMedia("(min-width: 761px)").matches;
  return {
    element: h("details.panel.settings", { open }, h("summary", {}, "Settings", summary), form),
    show,
  };
}
