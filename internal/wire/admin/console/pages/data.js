import { get } from "../lib/api.js";
import { address, fill, h, messageOf, stored } from "../lib/dom.js";
import { bytes, duration, plural } from "../lib/format.js";
import { labelled, modelOf } from "../lib/models.js";
import { empty, heading, muted, notice } from "../lib/parts.js";
import { TABS } from "./data-tabs.js";
import { tree } from "./data-tree.js";

/**
 * @param {HTMLElement} into
 * @param {import("./data-tabs.js").Subject} subject
 */
async function showTable(into, subject) {
  const { database, table, params, signal } = subject;
  const tab = TABS.find(({ name }) => name === params.get("tab")) ?? TABS[0];
  const [facts, body] = [muted(), h("div", { class: "stack" })];
  const tabsHadFocus = into.querySelector(".tabs")?.contains(document.activeElement);
  const links = TABS.map(({ name, title }) =>
    h("a", { href: address("data", { database, table, tab: name }), "aria-current": name === tab.name && "page" }, title),
  );
  fill(
    into,
    h(
      "header",
      { class: "subject" },
      h("h2", {}, muted(stored(database), "."), stored(table)),
      h("p", { class: "row" }, labelled(modelOf(database)), facts),
    ),
    h("nav", { class: "tabs", "aria-label": "Views of the table" }, links),
    body,
  );
  if (tabsHadFocus) links[TABS.indexOf(tab)].focus();
  into.ariaBusy = "true";
  try {
    /** @type {Table} */
    const described = await get("table", signal, { database, table });
    /** @type {Sizes[]} */
    const [sizes] =
      described.target === `${database}.${table}` ? await get("sizes", signal, { target: described.target }) : [];
    fill(
      facts,
      [
        sizes?.complete && `about ${plural(sizes.keys, sizes.unit)} · ${bytes(sizes.bytes)}`,
        described.keepSeconds && `kept for ${duration(described.keepSeconds)}`,
      ]
        .filter(Boolean)
        .join(" · "),
    );
    await tab.show(body, subject, described);
  } catch (error) {
    body.append(notice("error", messageOf(error)));
  }
  if (!signal.aborted) into.ariaBusy = null;
}

/** @type {Render} */
export async function render({ main, params, signal, server }) {
  const names = await tree(signal);
  const detail = h("div", { class: "stack detail" });
  const picker = h("details", { class: "picker card", open: true }, h("summary", {}, "Databases and tables"), names.element);
  const narrow = matchMedia("(max-width: 860px)");
  narrow.addEventListener("change", () => (picker.open = !narrow.matches), { signal });
  let shown = new AbortController();
  signal.addEventListener("abort", () => shown.abort());

  /** @param {URLSearchParams} params */
  async function follow(params) {
    shown.abort();
    shown = new AbortController();
    const { database, table } = params.has("table")
      ? { database: params.get("database") ?? "", table: params.get("table") ?? "" }
      : names.first;
    names.mark(database, table);
    picker.open = !narrow.matches || !table;
    if (table) await showTable(detail, { database, table, params, signal: shown.signal, server });
    else fill(detail, h("div", { class: "card" }, empty("data", "No data yet", "What any client writes appears here.")));
  }

  fill(main, heading("Data", "Every model, under its name in SQL."), h("div", { class: "browser" }, picker, detail));
  await follow(params);
  return follow;
}
