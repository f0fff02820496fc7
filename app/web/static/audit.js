// What is wrong with the collection, one issue at a time, and the balance of its labels.

import { address } from "./address.js";
import { count, fill, h, loading, state } from "./dom.js";
import { linkedPicture } from "./pictures.js";
import { polling } from "./polling.js";

const PER_PAGE = 48;
const MOST_SPLITS = 8;

const number = (value) => value.toLocaleString("en");

export function auditView(index) {
  const [summary, content] = [h("p.quiet", { role: "status" }), h("div")];
  const load = polling("audit", content, "Cannot audit the images", draw);
  let [chosen, page] = ["", 1];

  function tab({ issue, findings }) {
    const current = issue === chosen;
    const href = findings > 0 && address({ audit: current ? "all" : issue }, "");
    const link = h("a", { href, "aria-current": current && "true" }, h("b", {}, number(findings)));
    link.append(` ${issue}`);
    return h("li", {}, link);
  }

  function card(finding) {
    const images = [finding, finding.original].filter(Boolean);
    const pictures = images.map((image) => linkedPicture(image, index));
    return h(
      "li.finding",
      {},
      h("div.pictures", {}, pictures),
      h("bdi.id", { title: finding.id }, finding.id.split("/").slice(-2).join("/")),
      h("p", {}, finding.reason),
    );
  }

  function section({ issue, meaning }, findings) {
    const own = findings.filter((finding) => finding.issue === issue);
    if (!own.length) return null;
    const list = h(own[0].original ? "ol.findings.pairs" : "ol.findings", {}, own.map(card));
    const title = issue[0].toUpperCase() + issue.slice(1);
    return h("section.part", {}, h("h2", {}, title), h("p.note", {}, meaning), list);
  }

  function pager(pages) {
    const link = (to, text) =>
      h("a.button", { href: to >= 1 && to <= pages && address({ page: to }) }, text);
    const position = h("span.quiet", {}, `Page ${page} of ${pages}`);
    const links = [link(Math.min(page - 1, pages), "Previous"), position, link(page + 1, "Next")];
    return h("nav.more", { "aria-label": "Findings" }, links);
  }

  function draw({ images, flagged, issues, findings, notes, labels, balance, total, pending }) {
    if (!images) return fill(content, loading("Auditing", "A large index takes a while."));
    const updating = pending && ", being brought up to date";
    fill(summary, `${number(flagged)} of ${count(images, "image")} need a look`, updating);
    const pages = Math.ceil(total / PER_PAGE) || 1;
    fill(
      content,
      notes.map((note) => h("p.note", {}, note)),
      h("ul.issues", {}, issues.map(tab)),
      issues.map((issue) => section(issue, findings)),
      !total && state("Nothing found", `No image is ${chosen || "faulty"}, as far as can be told.`),
      (pages > 1 || page > 1) && pager(pages),
      labels > 0 && balanceTable(balance, labels),
    );
  }

  function update(parameters) {
    document.title = "Audit · Lookalike";
    const wanted = Math.max(parseInt(parameters.get("page"), 10) || 1, 1);
    if (wanted !== page) scrollTo(0, 0);
    [chosen, page] = [parameters.get("audit").replace(/^(all|1)$/, ""), wanted];
    load({ issue: chosen, offset: (page - 1) * PER_PAGE, limit: PER_PAGE });
  }

  fill(content, loading("Auditing"));
  const heading = h("div.heading", {}, h("h1", {}, "Audit"), summary);
  return { element: h("section.whole", {}, heading, content), update };
}

function balanceTable(balance, labels) {
  const names = new Set(balance.flatMap((each) => Object.keys(each.splits)));
  const splits = [...names].sort().reverse().slice(0, MOST_SPLITS);
  const cells = (tag, contents) => contents.map((each) => h(tag, {}, each));
  const row = ({ label, images, splits: own }) => {
    const name = label ? h("a", { href: address({ label }, "") }, h("bdi", {}, label)) : "No label";
    const bar = h("meter", { max: balance[0].images, value: images, "aria-hidden": "true" });
    const counts = [images, ...splits.map((split) => own[split] ?? 0)];
    return h("tr", {}, cells("td", [name, bar, ...counts.map(number)]));
  };
  const header = h("tr", {}, cells("th", ["Label", "", "Images", ...splits]));
  const cut = labels > balance.length ? `, of which the largest ${balance.length} are shown` : "";
  return h(
    "section.part",
    {},
    h("h2", {}, "Balance of labels"),
    h("p.note", {}, count(labels, "label"), cut),
    h("div.panel.balance", { tabindex: 0 }, h("table", {}, header, balance.map(row))),
  );
}
