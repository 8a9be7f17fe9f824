import { get } from "../lib/api.js";
import { address, fill, h, onChange, repeat, stored } from "../lib/dom.js";
import { bytes, count } from "../lib/format.js";
import { inEditor, linkTo, modelOf, nativeName, partsOf } from "../lib/models.js";
import { badge, card, code, empty, heading, meter, muted, table } from "../lib/parts.js";
import { hottest } from "../lib/usage.js";

/** @param {Finding} finding */
function show({ rule, target, severity, evidence, fix, language }) {
  const { database } = partsOf(target);
  language ??= modelOf(database);
  const editable = ["mongo", "cql", "redis", "sql"].includes(language) && /^(?!--|\/\/|#)./m.test(fix);
  return h(
    "article",
    { class: "card finding" },
    h(
      "header",
      {},
      h("div", { class: "row" }, badge(severity, severity), h("h2", {}, rule), linkTo(target)),
      editable &&
        h(
          "a",
          {
            class: "button",
            href: inEditor({ language, database: language === "sql" ? database : nativeName(database), text: fix }),
          },
          "Open the fix in the editor",
        ),
    ),
    h("p", {}, stored(evidence)),
    code(editable ? language : "redis", fix, "the fix"),
  );
}

/** @param {Sizes[]} all */
function largest(all) {
  const rows = all
    .filter((sizes) => sizes.keys > 0)
    .slice(0, 10)
    .map((sizes) => [
      h("a", { class: "name", href: address("data", { ...partsOf(sizes.target), tab: "usage" }) }, stored(sizes.target)),
      count(sizes.keys),
      bytes(sizes.largest[0]?.bytes),
      meter(sizes.bytes / all[0].bytes, bytes(sizes.bytes)),
    ]);
  return card(
    "Largest tables",
    muted("Each links to its histogram"),
    rows.length
      ? table("Largest tables", ["Table", "#Keys", "#Largest key", "#Size"], rows)
      : h("p", { class: "nothing" }, "Nothing has been measured yet."),
  );
}

/** @type {Render} */
export async function render({ main, signal, server }) {
  const [trouble, findings, usage] = [h("div"), h("div", { class: "stack" }), h("div", { class: "pair" })];
  fill(
    main,
    heading("Advice", "What will hurt as the data grows, with the statement that fixes it."),
    trouble,
    findings,
    usage,
  );
  if (!server.advisor)
    return void fill(
      findings,
      h("div", { class: "card" }, empty("advice", "The advisor is off", "The server was started with --no-sampling.")),
    );
  /** Cards are kept while their findings last, so that new evidence does not take the focus or a selection. */
  const showFindings = onChange(
    (/** @type {Finding[]} */ all) =>
      void fill(
        findings,
        all.map(show),
        all.length === 0 &&
          h(
            "div",
            { class: "card" },
            empty(
              "check",
              "Nothing to fix",
              "A finding appears here within seconds of its evidence, and goes once it is fixed.",
            ),
          ),
      ),
  );
  await Promise.all([
    repeat(3, signal, trouble, async () => {
      /** @type {Finding[]} */
      const all = await get("advice", signal);
      showFindings(all.map((finding) => ({ ...finding, evidence: "" })));
      findings.querySelectorAll(".finding > p").forEach((evidence, i) => fill(evidence, stored(all[i].evidence)));
    }),
    repeat(10, signal, h("div"), async () => {
      /** @type {[HotKey[], Sizes[]]} */
      const [keys, sizes] = await Promise.all([get("hot-keys", signal), get("sizes", signal)]);
      if (!usage.contains(document.activeElement)) fill(usage, hottest(keys, true), largest(sizes));
    }),
  ]);
}
