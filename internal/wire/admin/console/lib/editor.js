// A text area with a coloured copy of its text behind it, so that all of the browser's own editing works.

import { fill, h } from "./dom.js";
import { highlight } from "./highlight.js";

/** @param {() => void} changed is called after each edit */
export function editor(changed) {
  const behind = h("pre", { "aria-hidden": "true" });
  let language = "";
  const paint = () =>
    fill(
      behind,
      highlight(language, input.value + "\n", (part) => part),
    );
  const input = h("textarea", {
    "aria-label": "Query",
    spellcheck: "false",
    autocapitalize: "off",
    autocomplete: "off",
    autocorrect: "off",
    oninput: () => {
      paint();
      changed();
    },
  });
  return {
    element: h("div", { class: "editor" }, h("div", {}, behind, input)),
    input,
    /**
     * @param {string} inLanguage
     * @param {string} text
     */
    set(inLanguage, text) {
      language = inLanguage;
      input.value = text;
      paint();
    },
    /** The selection, or with none all of the text. */
    chosen: () => input.value.slice(input.selectionStart, input.selectionEnd).trim() || input.value,
  };
}
