// The pieces that pages are made of.

import { fill, h, messageOf, stored } from "./dom.js";
import { highlight } from "./highlight.js";
import { icon } from "./icons.js";

/**
 * @param {string} title
 * @param {Child} summary
 * @param {...Child} actions
 */
export const heading = (title, summary, ...actions) =>
  h(
    "header",
    { class: "heading" },
    h("div", {}, h("h1", { tabindex: -1 }, title), h("p", {}, summary)),
    h("div", { class: "row" }, actions),
  );

/**
 * @param {Child} title
 * @param {Child} aside
 * @param {...Child} body
 */
export const card = (title, aside, ...body) =>
  h("section", { class: "card" }, h("header", {}, h("h2", {}, title), aside), body);

/**
 * @param {import("./icons.js").Icon} picture
 * @param {string} title
 * @param {...Child} body
 */
export const empty = (picture, title, ...body) =>
  h(
    "div",
    { class: "empty" },
    icon(picture),
    h("h2", {}, title),
    body.map((part) => h("p", {}, part)),
  );

/**
 * @param {"error" | "warning" | "done"} kind
 * @param {string} text
 */
export const notice = (kind, text) =>
  h("p", { class: `notice ${kind}`, role: kind === "error" ? "alert" : "status" }, stored(text));

/**
 * @param {string} kind
 * @param {Child} text
 */
export const badge = (kind, text) => h("span", { class: `badge ${kind}` }, text);

/** @param {...Child} text */
export const muted = (...text) => h("span", { class: "muted" }, text);

/**
 * @param {string} label
 * @param {string} value
 * @param {string} note
 */
export const tile = (label, value, note) =>
  h("div", { class: "tile" }, h("span", {}, label), h("strong", {}, value), h("small", {}, note));

/**
 * A table that scrolls by itself. A column whose title starts with # holds figures.
 * @param {string} label
 * @param {string[]} titles
 * @param {Child[][]} rows
 */
export function table(label, titles, rows) {
  const align = (/** @type {number} */ i) => titles[i].startsWith("#") && "figure";
  return h(
    "div",
    { class: "scroll", tabindex: 0, role: "group", "aria-label": label },
    h(
      "table",
      {},
      h(
        "thead",
        {},
        h(
          "tr",
          {},
          titles.map((title, i) => h("th", { scope: "col", class: align(i) }, title.replace(/^#/, ""))),
        ),
      ),
      h(
        "tbody",
        {},
        rows.map((row) =>
          h(
            "tr",
            {},
            row.map((cell, i) => h("td", { class: align(i), "data-title": titles[i].replace(/^#/, "") }, cell)),
          ),
        ),
      ),
    ),
  );
}

/**
 * @param {number} share is from 0 to 1
 * @param {string} text
 */
export function meter(share, text) {
  const bar = h("i");
  bar.style.width = `${Math.max(2, Math.min(1, share) * 100)}%`;
  return h("span", { class: "meter" }, h("span", {}, text), h("span", { class: "track" }, bar));
}

/**
 * @param {import("./icons.js").Icon} picture
 * @param {string} label
 * @param {(event: Event) => unknown} onclick
 */
export const iconButton = (picture, label, onclick) =>
  h("button", { type: "button", class: "quiet", "aria-label": label, title: label, onclick }, icon(picture));

/**
 * There is none on a page that is neither HTTPS nor loopback, since browsers give that no clipboard.
 * @param {string} text
 * @param {string} what
 */
export function copyButton(text, what) {
  const button = iconButton("copy", `Copy ${what}`, async () => {
    await navigator.clipboard.writeText(text);
    fill(button, icon("check"));
    setTimeout(() => fill(button, icon("copy")), 1500);
  });
  return isSecureContext && button;
}

/**
 * @param {string} language
 * @param {string} text
 * @param {string} what
 */
export const code = (language, text, what) =>
  h("div", { class: "code" }, h("pre", {}, highlight(language, text)), copyButton(text, what));

let groups = 0;

/**
 * One choice of a few, which the arrow keys move.
 * @param {string} label
 * @param {Record<string, string>} options are their labels by their values
 * @param {string} chosen
 * @param {(value: string) => void} choose
 */
export function choice(label, options, chosen, choose) {
  const name = `choice-${++groups}`;
  return h(
    "div",
    { class: "choice", role: "radiogroup", "aria-label": label },
    Object.entries(options).map(([value, text]) =>
      h(
        "label",
        {},
        h("input", { type: "radio", name, value, checked: value === chosen, onchange: () => choose(value) }),
        h("span", {}, text),
      ),
    ),
  );
}

/**
 * @param {string} label
 * @param {HTMLElement} input
 * @param {Child} [hint]
 */
export const field = (label, input, hint) =>
  h("label", { class: "field" }, h("span", {}, label), input, hint && h("small", {}, hint));

/**
 * A form that shows why its action failed, and takes no second one meanwhile.
 * @param {Child} fields
 * @param {Child} buttons
 * @param {() => Promise<unknown>} action
 */
export function form(fields, buttons, action) {
  const trouble = h("div");
  const element = h(
    "form",
    {
      class: "stack",
      onsubmit: async (/** @type {Event} */ event) => {
        event.preventDefault();
        if (element.ariaBusy) return;
        element.ariaBusy = "true";
        fill(trouble);
        await action().catch((error) => fill(trouble, notice("error", messageOf(error))));
        element.ariaBusy = null;
      },
    },
    fields,
    trouble,
    h("div", { class: "row end" }, buttons),
  );
  return element;
}

/**
 * Opens a dialog, which Escape closes.
 * @param {Child} title
 * @param {(close: () => void) => Child} body
 */
export function dialog(title, body, width = "narrow") {
  const close = () => element.close();
  /** @type {HTMLDialogElement} */
  const element = h("dialog", { class: width, "aria-labelledby": "dialog-title", onclose: () => element.remove() });
  fill(element, h("header", {}, h("h2", { id: "dialog-title" }, title), iconButton("close", "Close", close)), body(close));
  document.body.append(element);
  element.showModal();
  element.querySelector("input")?.focus();
}

/**
 * Opens a dialog that stays until its action succeeds or it is cancelled.
 * @param {Child} title
 * @param {Child} fields
 * @param {string} verb
 * @param {() => Promise<unknown>} action
 */
export function ask(title, fields, verb, action, weight = "primary") {
  dialog(title, (close) =>
    form(
      fields,
      [h("button", { type: "button", onclick: close }, "Cancel"), h("button", { type: "submit", class: weight }, verb)],
      () => action().then(close),
    ),
  );
}
