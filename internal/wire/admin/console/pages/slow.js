import { get } from "../lib/api.js";
import { fill, h, onChange, repeat, stored } from "../lib/dom.js";
import { count, duration, moment } from "../lib/format.js";
import { highlight } from "../lib/highlight.js";
import { labelled, linkTo } from "../lib/models.js";
import { badge, choice, empty, heading, meter, table } from "../lib/parts.js";

/** @param {SlowQuery} query */
const described = ({ protocol, shape, target, user, failed }) => [
  h("pre", { class: "shape" }, highlight(protocol, shape)),
  h(
    "small",
    { class: "row" },
    labelled(protocol),
    target && linkTo(target),
    user && h("span", {}, "by ", stored(user)),
    failed && badge("critical", "failed"),
  ),
];

/** @param {SlowQuery[]} queries */
function latest(queries) {
  const most = Math.max(...queries.map((query) => query.seconds));
  return table(
    "Slow queries",
    ["Query", "#Ended", "#Took"],
    queries.map((query) => [described(query), moment(query.time), meter(query.seconds / most, duration(query.seconds))]),
  );
}

/** @param {SlowQuery[]} queries */
function byShape(queries) {
  /** @type {Map<string, {query: SlowQuery, runs: number, worst: number, total: number}>} */
  const shapes = new Map();
  for (const query of queries) {
    const key = JSON.stringify([query.protocol, query.target, query.shape]);
    const { runs = 0, worst = 0, total = 0 } = shapes.get(key) ?? {};
    shapes.set(key, {
      query: { ...query, user: "", failed: false },
      runs: runs + 1,
      worst: Math.max(worst, query.seconds),
      total: total + query.seconds,
    });
  }
  const sorted = [...shapes.values()].sort((a, b) => b.total - a.total);
  return table(
    "Slow queries by shape",
    ["Query", "#Runs", "#Worst", "#In all"],
    sorted.map(({ query, runs, worst, total }) => [
      described(query),
      count(runs),
      duration(worst),
      meter(total / sorted[0].total, duration(total)),
    ]),
  );
}

/** @type {Render} */
export async function render({ main, signal }) {
  const [summary, trouble, list] = [h("span"), h("div"), h("div", { class: "card" })];
  let view = "shapes";
  /** @type {{thresholdSeconds: number, queries: SlowQuery[]}} */
  let log = { thresholdSeconds: 0, queries: [] };
  const draw = () => {
    const threshold = duration(log.thresholdSeconds);
    fill(
      summary,
      log.thresholdSeconds
        ? `This node's latest requests that took over ${threshold}. Values are left out.`
        : "The log is off.",
    );
    if (log.queries.length) fill(list, view === "shapes" ? byShape(log.queries) : latest(log.queries));
    else if (log.thresholdSeconds)
      fill(list, empty("slow", "Nothing has been slow", `No request has taken over ${threshold} since the server started.`));
    else
      fill(
        list,
        empty("slow", "The log is off", ["Start the server with ", h("code", {}, "--slow-query 100ms"), " to turn it on."]),
      );
  };
  fill(
    main,
    heading(
      "Slow queries",
      summary,
      choice("Order", { shapes: "By shape", latest: "Latest" }, view, (chosen) => {
        view = chosen;
        draw();
      }),
    ),
    trouble,
    list,
  );
  const redraw = onChange(draw);
  await repeat(3, signal, trouble, async () => {
    log = await get("slow-queries", signal);
    if (!list.contains(document.activeElement)) redraw(log);
  });
}
