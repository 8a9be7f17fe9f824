// Every element is made here. Text only ever becomes text nodes, so nothing that is stored can be markup.

/**
 * Makes an element. An attribute that is a function is a listener, and one that is false or undefined is left out.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} attributes
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : String(value));
  }
  return fill(element, children);
}

/**
 * Replaces an element's children.
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {...Child} children
 */
export function fill(parent, ...children) {
  const all = document.createDocumentFragment();
  const add = (/** @type {Child} */ child) => {
    if (Array.isArray(child)) child.forEach(add);
    else if (child) all.append(child);
  };
  add(children);
  parent.replaceChildren(all);
  return parent;
}

/**
 * Makes an element of SVG.
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...Child} children
 */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  return fill(element, children);
}

/** Controls, and the characters that take no room or turn the text round. Tabs, line ends and joiners are left. */
const UNSEEN = /((?![\t\n])[\p{Cc}\u00ad\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff])/u;

/**
 * Shows stored text, with a mark for each character that could not be seen or would disguise the others.
 * @param {string} text
 * @returns {Child}
 */
export function stored(text) {
  return text
    .split(UNSEEN)
    .map((part, i) =>
      i % 2 ? h("span", { class: "unseen" }, "\\u" + part.charCodeAt(0).toString(16).padStart(4, "0")) : part,
    );
}

/**
 * The address of a page.
 * @param {string} page
 * @param {Record<string, string>} params
 */
export function address(page, params = {}) {
  return `#/${page}?${new URLSearchParams(params)}`.replace(/\?$/, "");
}

/**
 * Runs work now, and again after each pause until the signal ends. A tab that is hidden waits.
 * @param {number} seconds
 * @param {AbortSignal} signal
 * @param {HTMLElement} trouble is where a failure is shown, until the work next succeeds
 * @param {() => Promise<void>} work
 */
export async function repeat(seconds, signal, trouble, work) {
  const round = async (first = false) => {
    try {
      if (first || !document.hidden) await work();
      fill(trouble);
    } catch (error) {
      if (!signal.aborted && trouble.textContent !== messageOf(error))
        fill(trouble, h("p", { class: "notice error", role: "alert" }, messageOf(error)));
    }
    setTimeout(() => signal.aborted || round(), seconds * 1000);
  };
  await round(true);
}

/**
 * Wraps a drawing so that it is skipped while its data stays the same, which keeps focus and selections.
 * @template Data
 * @param {(data: Data) => void} draw
 */
export function onChange(draw) {
  let last = "";
  return (/** @type {Data} */ data) => {
    const now = JSON.stringify(data);
    if (now !== last) draw(data);
    last = now;
  };
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
