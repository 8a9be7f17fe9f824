import { get } from "../lib/api.js";
import { address, fill, h } from "../lib/dom.js";
import { editor } from "../lib/editor.js";
import { highlight } from "../lib/highlight.js";
import { icon } from "../lib/icons.js";
import { NAMES, nativeName } from "../lib/models.js";
import { card, choice, heading, muted } from "../lib/parts.js";
import { resultArea } from "../lib/results.js";

const STATE = "stele.editor";
const KEPT_QUERIES = 12;
/** The browser has little room, and is no place for a password. */
const mayKeep = (/** @type {string} */ text) =>
  text.length < 100_000 && !/\b(identified|password|pwd|acl|auth)\b/i.test(text);
const LIMITS = { 30: "30 seconds", 300: "5 minutes", 3600: "1 hour" };

/** @type {Record<string, {example: string, starters: string[], usual: string}>} */
const LANGUAGES = {
  sql: {
    example: "SELECT * FROM mongo_shop.orders LIMIT 10",
    usual: "",
    starters: ["SHOW DATABASES", "SELECT * FROM redis_0.`keys`", "SHOW PROCESSLIST"],
  },
  cql: {
    example: "SELECT * FROM shop.events WHERE day = '2026-03-02'",
    usual: "",
    starters: ["DESCRIBE KEYSPACES", "DESCRIBE TABLES"],
  },
  mongo: {
    example: "db.orders.find({qty: {$gt: 2}}).sort({placed: -1})",
    usual: "test",
    starters: ["show dbs", "show collections", "db.stats()"],
  },
  redis: { example: "HGETALL user:1", usual: "0", starters: ["SCAN 0 COUNT 100", "DBSIZE", "INFO keyspace"] },
};

/**
 * What the editor has, which lasts as long as the tab.
 * @typedef {{language: string, drafts: Record<string, {text?: string, database?: string}>, history: Query[]}} State
 */

/** @type {Render} */
export async function render({ main, params, signal, server }) {
  /** @type {Database[]} */
  let databases = await get("databases", signal);
  /** @type {State} */
  const state = JSON.parse(sessionStorage.getItem(STATE) ?? "null") ?? { language: "sql", drafts: {}, history: [] };
  const offered = Object.keys(LANGUAGES).filter((language) => server.languages.includes(language));
  const results = resultArea(signal);
  const text = editor(save);
  const database = h("select", { name: "database", onchange: save });
  const limit = h(
    "select",
    { name: "limit" },
    Object.entries(LIMITS).map(([value, label]) => h("option", { value }, label)),
  );
  const stop = h("button", { type: "button", class: "stop", onclick: cancel }, "Cancel");
  const recent = h("div");
  const languages = choice("Language", Object.fromEntries(offered.map((name) => [name, NAMES[name]])), "", (language) =>
    open({ language }),
  );

  function save() {
    state.drafts[state.language] = { text: text.input.value, database: database.value };
    sessionStorage.setItem(
      STATE,
      JSON.stringify(state, (name, value) => (name === "text" && !mayKeep(value) ? "" : value)),
    );
  }

  /** @param {string} [chosen] */
  function listDatabases(chosen) {
    const { language } = state;
    const names = databases
      .filter(({ model }) => language === "sql" || model === language)
      .map(({ name }) => (language === "sql" ? name : nativeName(name)));
    const { usual } = LANGUAGES[language];
    chosen ??= language === "sql" ? usual : (names[0] ?? usual);
    fill(
      database,
      [...new Set([...(usual ? [] : [""]), ...names, chosen])].map((value) => h("option", { value }, value || "none")),
    );
    database.value = chosen;
  }

  /** @param {Partial<Query>} asked replaces those parts of its language's draft that it has */
  function open(asked) {
    const language = (state.language = offered.find((name) => name === asked.language) ?? offered[0]);
    const draft = state.drafts[language] ?? {};
    for (const input of languages.querySelectorAll("input")) input.checked = input.value === language;
    text.set(language, asked.text ?? draft.text ?? "");
    text.input.placeholder = LANGUAGES[language].example;
    listDatabases(asked.database ?? draft.database);
    save();
    listRecent();
  }

  function listRecent() {
    const starters = LANGUAGES[state.language].starters.map((text) => ({ language: state.language, text }));
    const own = state.history.filter(({ language }) => language === state.language);
    fill(
      recent,
      card(
        own.length ? "Recent" : "To start with",
        null,
        h(
          "ul",
          { class: "recent" },
          (own.length ? own : starters).map((query) =>
            h(
              "li",
              {},
              h(
                "button",
                {
                  type: "button",
                  onclick: () => {
                    open(query);
                    text.input.focus();
                  },
                },
                highlight(query.language, query.text.slice(0, 200)),
              ),
            ),
          ),
        ),
      ),
    );
  }

  /** @param {boolean} explain */
  async function run(explain) {
    const query = { language: state.language, database: database.value, text: text.chosen() };
    if (!query.text.trim()) return text.input.focus();
    if (mayKeep(query.text))
      state.history = [query, ...state.history.filter((old) => old.text !== query.text)].slice(0, KEPT_QUERIES);
    save();
    const page = await results.show({ ...query, explain, seconds: Number(limit.value) });
    if (!page) return;
    databases = await get("databases", signal).catch(() => databases); // the script may have made one
    if (state.language === query.language && database.value === query.database)
      listDatabases(page.database ?? query.database);
    save();
    listRecent();
  }

  function cancel() {
    results.cancel();
    text.input.focus();
  }

  /** @param {KeyboardEvent} event */
  function shortcut(event) {
    if (event.key === "Escape" && results.element.ariaBusy) cancel();
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    run(event.shiftKey);
  }

  /** @param {URLSearchParams} given is only ever shown: a link runs nothing */
  function follow(given) {
    open({ language: state.language, ...Object.fromEntries(given) });
    history.replaceState(null, "", address("query"));
    text.input.focus();
  }

  const modifier = /Mac|iPhone|iPad/.test(navigator.userAgent) ? "⌘" : "Ctrl";
  fill(
    main,
    heading("Query", "Each run is a session of its own, with your grants."),
    h(
      "section",
      { class: "card", onkeydown: shortcut },
      h(
        "header",
        {},
        languages,
        h(
          "div",
          { class: "row" },
          h("label", { class: "inline" }, "Database", database),
          h("label", { class: "inline" }, "Stop after", limit),
        ),
      ),
      text.element,
      h(
        "footer",
        { class: "row" },
        h("button", { type: "button", class: "primary", onclick: () => run(false) }, icon("run"), "Run"),
        h("button", { type: "button", onclick: () => run(true) }, "Explain"),
        stop,
        h(
          "span",
          { class: "hint" },
          muted(h("kbd", {}, modifier), h("kbd", {}, "Enter"), " runs the selection, or all of it"),
        ),
      ),
    ),
    results.element,
    recent,
  );
  follow(params);
  return follow;
}
