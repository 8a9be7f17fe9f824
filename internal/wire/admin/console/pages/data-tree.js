// The databases by model, and their tables, which are fetched as each is opened.

import { get } from "../lib/api.js";
import { address, fill, h, messageOf, stored } from "../lib/dom.js";
import { labelled } from "../lib/models.js";
import { notice } from "../lib/parts.js";

const MODELS = ["mongo", "cql", "redis", "hbase", "riak", "memcached"];
/** How many of a model's databases start open, and how many in all a search opens. */
const FIRST_OPEN = 3;
const SEARCHED = 50;

/** @param {AbortSignal} signal */
export async function tree(signal) {
  /** @type {Database[]} */
  const databases = await get("databases", signal);
  const search = h("input", { type: "search", placeholder: "Find a table", "aria-label": "Find a table" });
  let current = "";
  const markCurrent = () => {
    for (const link of element.querySelectorAll("a"))
      link.ariaCurrent = link.getAttribute("href") === current ? "true" : null;
  };

  /** @param {Database} database */
  function branch({ name, model }) {
    const list = h("ul");
    /** @type {HTMLDetailsElement} */
    const details = h(
      "details",
      { ontoggle: () => details.open && !loading && load() },
      h("summary", {}, stored(name)),
      list,
    );
    /** @type {Promise<string[]> | undefined} */
    let loading;

    function load(after = "") {
      const containing = name.includes(search.value) ? "" : search.value;
      const own = (loading = get("tables", signal, { database: name, containing, after }).then(
        (/** @type {{tables: string[], more: boolean}} */ { tables, more }) => {
          if (own !== loading) return tables;
          if (model === "redis") tables.sort((a, b) => Number(b === "keys") - Number(a === "keys"));
          const links = tables.map((table) => h("a", { href: address("data", { database: name, table }) }, stored(table)));
          fill(
            list,
            after && [...list.children].slice(0, -1),
            links.map((link) => h("li", {}, link)),
            more && h("li", {}, h("button", { type: "button", class: "quiet", onclick: () => load(tables.at(-1)) }, "More")),
            !after && links.length === 0 && h("li", { class: "muted" }, "No tables"),
          );
          details.hidden = containing !== "" && tables.length === 0;
          if (after) links[0]?.focus();
          markCurrent();
          return tables;
        },
        (error) => {
          fill(list, h("li", {}, notice("error", messageOf(error))));
          return [];
        },
      ));
      details.open = true;
      return own;
    }
    return { name, model, details, load };
  }

  const groups = MODELS.map((model) => databases.filter((database) => database.model === model).map(branch)).filter(
    (group) => group.length,
  );
  const branches = groups.flat();
  const element = h(
    "nav",
    { class: "tree", "aria-label": "Tables" },
    search,
    groups.map((group) =>
      h(
        "section",
        {},
        h("h2", {}, labelled(group[0].model)),
        group.map(({ details }) => details),
      ),
    ),
  );
  let typing = 0;
  search.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(
      () => branches.filter(({ details }, i) => details.open || i < SEARCHED).forEach(({ load }) => load()),
      150,
    );
  });
  const opened = await Promise.all(
    groups
      .flatMap((group) => group.slice(0, FIRST_OPEN))
      .map(async ({ name, load }) => ({ database: name, table: (await load())[0] })),
  );
  return {
    element,
    first: opened.find(({ table }) => table) ?? { database: "", table: "" },
    /**
     * @param {string} database
     * @param {string} table
     */
    mark(database, table) {
      current = address("data", { database, table });
      const own = branches.find(({ name }) => name === database);
      if (own) own.details.open = true;
      markCurrent();
    },
  };
}
