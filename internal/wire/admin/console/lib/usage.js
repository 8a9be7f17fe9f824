// What the advisor has measured: the sizes of keys, and the hottest.

import { h, stored } from "./dom.js";
import { bytes, count, percent, plural } from "./format.js";
import { linkTo } from "./models.js";
import { card, meter, muted, table } from "./parts.js";

const LEAST_BUCKETS = 12;

const key = (/** @type {string} */ text) => h("span", { class: "name" }, stored(text));

/**
 * The heights are on a log scale, since the few large keys are the ones that matter.
 * @param {Sizes} sizes
 */
export function histogram(sizes) {
  const most = Math.max(...sizes.histogram.map((bucket) => bucket.keys));
  const buckets = [...sizes.histogram];
  for (let from = buckets.at(-1)?.below; from && buckets.length < LEAST_BUCKETS; from *= 2)
    buckets.push({ from, below: 2 * from, keys: 0 });
  const bars = buckets.map(({ from, below, keys }) => {
    const [bar, label] = [h("i"), `${plural(keys, sizes.unit)} from ${bytes(from)} to ${bytes(below)}`];
    bar.style.height = `${(Math.log1p(keys) / Math.log1p(most)) * 120}px`;
    return h(
      "li",
      { title: label, "aria-label": label },
      h("b", {}, keys > 0 && count(keys)),
      bar,
      h("span", {}, bytes(from)),
    );
  });
  return card(
    `Size of each ${sizes.unit}`,
    muted(`${plural(sizes.keys, sizes.unit)}, ${bytes(sizes.bytes)}`, !sizes.complete && " so far", " · log scales"),
    bars.length === 0
      ? h("p", { class: "nothing" }, "Nothing has been measured yet.")
      : h(
          "div",
          { class: "scroll", tabindex: 0, role: "group", "aria-label": "Histogram of sizes" },
          h("ol", { class: "histogram" }, bars),
        ),
  );
}

/** @param {Sizes} sizes */
export function largest(sizes) {
  const most = Math.max(1, ...sizes.largest.map((one) => one.bytes));
  return (
    sizes.largest.length > 0 &&
    card(
      "Largest",
      null,
      table(
        "Largest keys",
        ["Key", "#Items", "#Size"],
        sizes.largest.slice(0, 10).map((one) => [key(one.key), count(one.items), meter(one.bytes / most, bytes(one.bytes))]),
      ),
    )
  );
}

/**
 * @param {HotKey[]} keys
 * @param {boolean} withTargets
 */
export function hottest(keys, withTargets) {
  return card(
    "Hottest keys",
    muted("From sampled requests"),
    keys.length === 0
      ? h("p", { class: "nothing" }, "No key has been busy lately.")
      : table(
          "Hottest keys",
          ["Key", "#Requests", "#Share"],
          keys
            .slice(0, 10)
            .map((one) => [
              [withTargets && [linkTo(one.target), muted(" · ")], key(one.key)],
              plural(one.requests, one.kind),
              meter(one.share, percent(one.share)),
            ]),
        ),
  );
}
