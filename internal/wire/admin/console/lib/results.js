// Runs a script, and shows what each of its statements gave.

import { call } from "./api.js";
import { fill, h, messageOf } from "./dom.js";
import { count, duration, plural } from "./format.js";
import { documents, grid } from "./grid.js";
import { highlight, indent } from "./highlight.js";
import { choice, code, iconButton, muted, notice } from "./parts.js";

/** How far back the pages that have been read are kept. */
const KEPT_PAGES = 50;

let documentView = "table";

/**
 * Ending the signal cancels the script, and lets the server forget its other pages.
 * @param {Query} query
 * @param {AbortSignal} signal
 * @param {import("./grid.js").RowLink} [link]
 */
async function run(query, signal, link) {
  /** @type {Page} */
  const page = await call("POST", "queries", { body: query, signal });
  const cursor = { id: page.next, signal };
  const release = () => cursor.id && call("DELETE", `queries/${cursor.id}`, { keepalive: true }).catch(() => {}); // it expires anyway
  signal.addEventListener("abort", release);
  addEventListener("pagehide", release, { signal });
  const { results } = page;
  const view = results.map((result, i) =>
    h(
      "section",
      { class: "card result" },
      results.length > 1 &&
        result.statement &&
        h("pre", { class: "statement" }, highlight(query.language, result.statement)),
      result.columns || result.documents
        ? paged(result, i === results.length - 1 ? cursor : { id: undefined, signal }, link)
        : outcome(result),
      result.detail &&
        h(
          "details",
          {},
          h("summary", {}, "The whole plan"),
          code(query.language, query.language === "mongo" ? indent(result.detail) : result.detail, "the plan"),
        ),
    ),
  );
  return { page, view: view.length ? view : notice("warning", "There is no statement to run, only comments.") };
}

/** @param {Result} result */
const outcome = ({ message, warnings = [], error, seconds, columns, documents }) =>
  h(
    "div",
    { class: "outcome" },
    message && notice("done", columns || documents || error ? message : `${message} (${duration(seconds)})`),
    warnings.map((warning) => notice("warning", warning)),
    error && notice("error", error),
  );

/**
 * @param {Result} first
 * @param {{id: string | undefined, signal: AbortSignal}} cursor
 * @param {import("./grid.js").RowLink} [link]
 */
function paged(first, cursor, link) {
  const pages = [{ result: first, before: 0 }];
  const noun = first.documents ? "document" : "row";
  const [status, body] = [h("span", { role: "status" }), h("div")];
  const back = iconButton("back", "Previous page", () => at > 0 && show(at - 1));
  const forward = iconButton("forward", "Next page", () => (at < pages.length - 1 ? show(at + 1) : fetchMore()));
  let at = 0;

  /** @param {number} i */
  function show(i) {
    const { result, before } = pages[(at = i)];
    const last = pages[pages.length - 1];
    const total = last.before + last.result.rows.length;
    const more = cursor.id || first.cut || last.result.error;
    const range = `${first.documents ? "Documents" : "Rows"} ${count(before + 1)}–${count(before + result.rows.length)}${more ? "" : ` of ${count(total)}`}`;
    const whole = (result.rows.length === total && !more) || result.rows.length === 0;
    fill(status, h("strong", {}, whole ? plural(total, noun) : range), muted(` in ${duration(result.seconds)}`));
    back.ariaDisabled = String(i === 0);
    forward.ariaDisabled = String(i === pages.length - 1 && !cursor.id);
    const asText = first.documents && documentView === "text";
    fill(
      body,
      result.rows.length > 0 && (asText ? documents(result.rows) : grid(result.rows, first.columns, before, link)),
      outcome(result),
      first.cut &&
        h("div", { class: "outcome" }, notice("warning", "Only the last statement of a script gives more than a page.")),
    );
  }

  async function fetchMore() {
    if (!cursor.id || body.ariaBusy) return;
    body.ariaBusy = "true";
    const last = pages[pages.length - 1];
    try {
      /** @type {Page} */
      const page = await call("POST", `queries/${cursor.id}`, { signal: cursor.signal });
      cursor.id = page.next;
      pages.push({ result: page.results[0], before: last.before + last.result.rows.length });
      if (pages.length > KEPT_PAGES) pages.shift();
    } catch (error) {
      cursor.id = undefined;
      last.result.error = messageOf(error);
    }
    body.ariaBusy = null;
    show(pages.length - 1);
  }

  show(0);
  return [
    h(
      "header",
      {},
      status,
      h(
        "div",
        { class: "row" },
        first.documents &&
          first.rows.length > 0 &&
          choice("View", { table: "Table", text: "Documents" }, documentView, (view) => {
            documentView = view;
            show(at);
          }),
        cursor.id && h("div", { class: "pager" }, back, forward),
      ),
    ),
    body,
  ];
}

/**
 * A place for results. Each run ends the one before it.
 * @param {AbortSignal} signal
 */
export function resultArea(signal) {
  const element = h("div", { class: "stack results" });
  let current = new AbortController();
  signal.addEventListener("abort", () => current.abort());
  return {
    element,
    cancel() {
      current.abort();
      element.ariaBusy = null;
      fill(element, notice("warning", "Cancelled. What the script had already written stays written."));
    },
    /**
     * Returns the first page, or nothing if there is none.
     * @param {Query} query
     * @param {import("./grid.js").RowLink} [link]
     */
    async show(query, link) {
      current.abort();
      const own = (current = new AbortController()).signal;
      element.ariaBusy = "true";
      const { page, view } = await run(query, own, link).catch((error) => ({
        page: undefined,
        view: notice("error", messageOf(error)),
      }));
      if (own.aborted) return undefined;
      element.ariaBusy = null;
      fill(element, view);
      return page;
    },
  };
}

/**
 * Returns what one statement gives, for a page that shows it in its own way.
 * @param {Query} query
 * @param {AbortSignal} signal
 */
export async function results(query, signal) {
  /** @type {Page} */
  let page = await call("POST", "queries", { body: query, signal });
  const [all] = page.results;
  while (page.next) {
    page = await call("POST", `queries/${page.next}`, { signal });
    all.rows.push(...page.results[0].rows);
    all.error = page.results[0].error;
  }
  return all;
}
