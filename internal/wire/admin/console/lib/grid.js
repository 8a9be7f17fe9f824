// Shows one page of rows or documents, and any one of them in full.

import { h, stored } from "./dom.js";
import { bytes } from "./format.js";
import { highlight, indent } from "./highlight.js";
import { code, copyButton, dialog, muted, notice } from "./parts.js";

const PREVIEW_CHARACTERS = 160;
const MAX_COLUMNS = 100;

/** @typedef {(row: Cell[]) => Child} RowLink */

/**
 * @param {Cell | undefined} cell
 * @param {boolean} isFigure
 */
function preview(cell, isFigure) {
  if (!cell) return h("td");
  const text = cell.text.length > PREVIEW_CHARACTERS ? cell.text.slice(0, PREVIEW_CHARACTERS) + "…" : cell.text;
  const shown =
    cell.kind === "null"
      ? "null"
      : text === ""
        ? h("span", { class: "unseen" }, "empty")
        : stored(text.replaceAll("\n", "↵"));
  return h("td", { class: `kind-${cell.kind}${isFigure ? " figure" : ""}` }, shown);
}

/** @param {Cell[]} cells */
function documentText(cells) {
  const name = (text = "") => (/^[A-Za-z_$][\w$]*$/.test(text) ? text : JSON.stringify(text));
  const value = (/** @type {Cell} */ cell) =>
    (cell.kind === "text" ? JSON.stringify(cell.text) : cell.kind === "null" ? "null" : cell.text) +
    (cell.length ? "…" : "");
  return indent(`{${cells.map((cell) => `${name(cell.name)}: ${value(cell)}`).join(", ")}}`);
}

/** @param {Cell} cell */
const cutNotice = (cell) =>
  !!cell.length &&
  notice("warning", `${cell.name ?? "This value"} is ${bytes(cell.length)} as text. Only its start is shown.`);

/**
 * @param {Column[]} columns
 * @param {Cell[]} row
 */
const valueList = (columns, row) =>
  h(
    "dl",
    { class: "values" },
    row.map((cell, i) => [
      h("dt", {}, h("span", {}, stored(columns[i].name)), muted(stored(columns[i].type ?? ""))),
      h(
        "dd",
        {},
        h(
          "div",
          { class: "code bare" },
          h(
            "pre",
            { class: `kind-${cell.kind}` },
            cell.kind === "null" ? "null" : stored(columns[i].type === "json" ? indent(cell.text) : cell.text),
          ),
          cell.kind !== "null" && copyButton(cell.text, columns[i].name),
        ),
        cutNotice(cell),
      ),
    ]),
  );

/**
 * The rows are one stop for the Tab key, and the arrow keys move among them.
 * @param {KeyboardEvent} event
 */
function moveFocus(event) {
  const from = /** @type {HTMLElement} */ (event.target);
  const all = [.../** @type {HTMLElement} */ (event.currentTarget).querySelectorAll("button")];
  const at = all.findIndex((button) => button === from);
  const to = all[{ ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: all.length - 1 }[event.key] ?? -1];
  if (!to) return;
  event.preventDefault();
  from.tabIndex = -1;
  to.tabIndex = 0;
  to.focus();
}

/**
 * @param {Cell[][]} rows
 * @param {Column[] | undefined} columns is undefined for documents
 * @param {number} before is how many rows earlier pages have
 * @param {RowLink} [link] adds to the view of one row
 */
export function grid(rows, columns, before, link) {
  const all =
    columns ?? [...new Set(rows.flat().map((cell) => cell.name ?? ""))].map((name) => /** @type {Column} */ ({ name }));
  const shown = all.slice(0, MAX_COLUMNS);
  const cellsOf = (/** @type {Cell[]} */ row) =>
    shown.map(({ name }, i) => (columns ? row[i] : row.find((cell) => (cell.name ?? "") === name)));
  const cells = rows.map(cellsOf);
  const noun = columns ? "Row" : "Document";
  const open = (/** @type {number} */ i) =>
    dialog(
      `${noun} ${before + i + 1}`,
      () =>
        h(
          "div",
          { class: "stack" },
          columns
            ? valueList(columns, rows[i])
            : [code("mongo", documentText(rows[i]), "the document"), rows[i].map(cutNotice)],
          link?.(rows[i]),
        ),
      "wide",
    );
  const numeric = shown.map((_, i) => cells.find((row) => row[i] && row[i].kind !== "null")?.[i]?.kind === "number");
  return h(
    "div",
    { class: "scroll grid" },
    h(
      "table",
      {},
      h(
        "thead",
        {},
        h(
          "tr",
          {},
          h("th", { scope: "col", "aria-label": "Number" }),
          shown.map(({ name, type }, i) =>
            h("th", { scope: "col", class: numeric[i] && "figure" }, stored(name), type && h("small", {}, stored(type))),
          ),
          h("th", { class: "rest" }, all.length > shown.length && muted(` and ${all.length - shown.length} more `)),
        ),
      ),
      h(
        "tbody",
        { onkeydown: moveFocus },
        cells.map((row, i) =>
          h(
            "tr",
            { onclick: () => getSelection()?.type === "Range" || open(i) },
            h(
              "th",
              { scope: "row" },
              h(
                "button",
                {
                  type: "button",
                  tabindex: i ? -1 : 0,
                  "aria-label": `Open ${noun.toLowerCase()} ${before + i + 1}`,
                  onclick: (/** @type {Event} */ event) => {
                    event.stopPropagation();
                    open(i);
                  },
                },
                String(before + i + 1),
              ),
            ),
            row.map((cell, column) => preview(cell, numeric[column])),
            h("td", { class: "rest" }),
          ),
        ),
      ),
    ),
  );
}

/** @param {Cell[][]} rows */
export const documents = (rows) =>
  h(
    "div",
    { class: "scroll documents", tabindex: 0, role: "group", "aria-label": "Documents" },
    rows.map((row) => h("pre", {}, highlight("mongo", documentText(row)))),
  );
