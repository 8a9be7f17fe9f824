// The views of one table. Its rows come from a query in its model's language, or in SQL if it has none.

import { get } from "../lib/api.js";
import { address, fill, h, stored } from "../lib/dom.js";
import { cqlName, inEditor, mongoCollection, nativeName, sqlName, sqlText } from "../lib/models.js";
import { badge, card, code, empty, muted, table as tableOf } from "../lib/parts.js";
import { resultArea, results } from "../lib/results.js";
import { histogram, hottest, largest } from "../lib/usage.js";

/** @typedef {{database: string, table: string, params: URLSearchParams, signal: AbortSignal, server: About}} Subject */
/** @typedef {(into: HTMLElement, subject: Subject, described: Table) => Promise<void>} Show */

/** @type {Record<string, string>} */
const REDIS_TABLES = { string: "strings", hash: "hashes", list: "lists", set: "sets", zset: "zsets", stream: "streams" };

const name = (/** @type {string} */ text) => h("span", { class: "name" }, stored(text));

/**
 * Returns a hint for the filter's field, and the query for what is typed there. An address gives only names and
 * a key, which are all quoted, since the query runs unasked.
 * @param {Subject} subject
 * @param {Table} described
 * @returns {{hint: string, query: (filter: string) => Query}}
 */
function reading({ database, table, params }, { model, columns }) {
  if (model === "mongo") {
    return {
      hint: "Filter, such as {qty: {$gt: 2}}",
      query: (filter) => ({
        language: "mongo",
        database: nativeName(database),
        text: `${mongoCollection(table)}.find(${filter})`,
      }),
    };
  }
  if (model === "cql") {
    const select = `SELECT * FROM ${cqlName(database)}.${cqlName(table)}`;
    return {
      hint: `Filter, such as ${columns[0].name} = …`,
      query: (filter) => ({ language: "cql", text: filter ? `${select} WHERE ${filter} ALLOW FILTERING` : select }),
    };
  }
  const [key, exact] = [sqlName(columns[0].name), params.get("key")];
  const select = `SELECT * FROM ${sqlName(database)}.${sqlName(table)}`;
  const literal = exact !== null && (params.has("hex") ? `x'${exact.replace(/[^\da-f]/g, "")}'` : sqlText(exact));
  const where = (/** @type {string} */ filter) =>
    filter
      ? ` WHERE ${key} LIKE ${sqlText(filter.replace(/[%_\\]/g, "\\$&") + "%")}`
      : literal
        ? ` WHERE ${key} = ${literal}`
        : "";
  return { hint: "Keys that start with…", query: (filter) => ({ language: "sql", text: select + where(filter) }) };
}

/** @type {Show} */
async function rows(into, subject, described) {
  const { hint, query } = reading(subject, described);
  const { database, table, params, signal } = subject;
  const area = resultArea(signal);
  const filter = h("input", {
    type: "search",
    placeholder: hint,
    "aria-label": hint,
    spellcheck: "false",
    autocapitalize: "off",
  });
  const edit = h("a", { class: "button" }, "Open in editor");
  /** @type {import("../lib/grid.js").RowLink} */
  const toValue = ([key, type]) =>
    h(
      "div",
      { class: "row end" },
      h(
        "a",
        {
          class: "button primary",
          href: address("data", {
            database,
            table: REDIS_TABLES[type.text],
            key: key.kind === "bytes" ? key.text.slice(2) : key.text,
            ...(key.kind === "bytes" && { hex: "" }),
          }),
        },
        "Show its value",
      ),
    );
  const show = () => {
    edit.href = inEditor(query(filter.value));
    return area.show(query(filter.value), described.model === "redis" && table === "keys" ? toValue : undefined);
  };
  fill(
    into,
    h(
      "form",
      {
        class: "row filter",
        onsubmit: (/** @type {Event} */ event) => {
          event.preventDefault();
          show();
        },
      },
      filter,
      h("button", { type: "submit" }, "Filter"),
      edit,
    ),
    params.has("key") &&
      h(
        "p",
        { class: "muted" },
        "Only the key ",
        name(params.get("key") ?? ""),
        ". ",
        h("a", { href: address("data", { database, table }) }, "Show all"),
      ),
    area.element,
  );
  await show();
}

/** @type {Show} */
async function schema(into, { database, table, signal }, { model, columns, indexes }) {
  const isCollection = model === "mongo";
  const listed = columns.filter((column) => !isCollection || column.name !== "_doc");
  fill(
    into,
    card(
      isCollection ? "Fields" : "Columns",
      model !== "cql" && muted("As SQL sees them"),
      tableOf(
        "Columns",
        ["Name", "Type", "Role"],
        listed.map((column) => [
          name(column.name),
          h("code", {}, stored(column.type)),
          column.role && badge("accent", column.role),
        ]),
      ),
    ),
  );
  if (isCollection) {
    const found = await results(
      { language: "mongo", database: nativeName(database), text: `${mongoCollection(table)}.getIndexes()` },
      signal,
    );
    const describe = (/** @type {Cell[]} */ cells) => {
      const textOf = (/** @type {string} */ field) => cells.find((cell) => cell.name === field)?.text ?? "";
      const options = cells.filter((cell) => !["v", "key", "name"].includes(cell.name ?? ""));
      return [
        name(textOf("name")),
        h("code", {}, stored(textOf("key"))),
        h(
          "span",
          { class: "row" },
          options.map((cell) => badge("", stored(`${cell.name}: ${cell.text}`))),
        ),
      ];
    };
    into.append(
      card(
        "Indexes",
        null,
        found.error
          ? h("p", { class: "nothing" }, stored(found.error))
          : tableOf("Indexes", ["Name", "Keys", "Options"], found.rows.map(describe)),
      ),
    );
    return;
  }
  into.append(
    card(
      "Indexes",
      null,
      tableOf(
        "Indexes",
        ["Name", "Columns", "Kind"],
        indexes.map((index) => [
          name(index.name),
          h("code", {}, stored(index.columns.join(", "))),
          h("span", { class: "row" }, badge("", index.kind), index.unique && badge("", "unique")),
        ]),
      ),
    ),
  );
  if (model === "cql") {
    const found = await results({ language: "cql", text: `DESCRIBE ${cqlName(database)}.${cqlName(table)}` }, signal);
    into.append(
      card(
        "Definition",
        null,
        found.error
          ? h("p", { class: "nothing" }, stored(found.error))
          : code("cql", found.rows.map((row) => row.at(-1)?.text).join("\n\n"), "the definition"),
      ),
    );
  }
}

/** @type {Show} */
async function usage(into, { signal, server }, { target }) {
  if (!target) {
    const why = server.advisor ? "The advisor has nothing of this table." : "The server was started with --no-sampling.";
    return void fill(into, h("div", { class: "card" }, empty("advice", "Not measured", why)));
  }
  /** @type {[Sizes[], HotKey[]]} */
  const [[sizes], keys] = await Promise.all([get("sizes", signal, { target }), get("hot-keys", signal, { target })]);
  fill(into, sizes && histogram(sizes), h("div", { class: "pair" }, sizes && largest(sizes), hottest(keys, false)));
}

export const TABS = [
  { name: "rows", title: "Data", show: rows },
  { name: "schema", title: "Schema and indexes", show: schema },
  { name: "usage", title: "Sizes and hot keys", show: usage },
];
