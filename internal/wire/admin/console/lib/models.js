// What the console knows of each protocol and data model: its name, and how its language quotes.

import { address, h, stored } from "./dom.js";

/** @type {Record<string, string>} */
export const NAMES = {
  mongo: "MongoDB",
  cql: "CQL",
  redis: "Redis",
  memcached: "memcached",
  hbase: "HBase",
  "hbase-rest": "HBase REST",
  riak: "Riak",
  "riak-pb": "Riak PB",
  sql: "SQL",
  http: "HTTP",
  ring: "Ring",
};

/** @param {string} protocol */
export const labelled = (protocol) =>
  h("span", { class: "protocol" }, h("i", { class: `dot tint-${protocol}` }), NAMES[protocol] ?? protocol);

/** @param {string} database is named as in SQL */
export const modelOf = (database) => /^(mongo|hbase|riak)(?=_)|^redis(?=_\d+$)|^memcached$/.exec(database)?.[0] ?? "cql";

/**
 * The name that a model's own language has for a database.
 * @param {string} database
 */
export const nativeName = (database) => (modelOf(database) === "cql" ? database : database.replace(/^[a-z]+_/, ""));

/**
 * Splits a name such as shop.orders. The table may be empty.
 * @param {string} target
 */
export function partsOf(target) {
  const [database, ...rest] = target.split(".");
  return { database, table: rest.join(".") };
}

/** @param {string} target */
export function linkTo(target) {
  const { database, table } = partsOf(target);
  return table
    ? h("a", { class: "name", href: address("data", { database, table }) }, stored(target))
    : h("span", { class: "name" }, stored(target));
}

/** @param {string} name */
export const sqlName = (name) => "`" + name.replaceAll("`", "``") + "`";

/** @param {string} text */
export const sqlText = (text) => `'${text.replace(/['\\]/g, "$&$&")}'`;

/** @param {string} name */
export const cqlName = (name) => `"${name.replaceAll('"', '""')}"`;

/** @param {string} name */
export const mongoCollection = (name) =>
  /^[a-z]\w*$/i.test(name) ? `db.${name}` : `db.getCollection(${JSON.stringify(name)})`;

/**
 * The address of the editor with a query in it, which is not run.
 * @param {Query} query
 */
export const inEditor = ({ language, database = "", text }) => address("query", { language, database, text });
