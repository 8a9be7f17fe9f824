import { get } from "../lib/api.js";
import { chart } from "../lib/chart.js";
import { address, fill, h, onChange, repeat, stored } from "../lib/dom.js";
import { bytes, count, duration, percent, plural, rate } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { labelled, NAMES } from "../lib/models.js";
import { card, choice, copyButton, heading, muted, table, tile } from "../lib/parts.js";

const KEPT_SAMPLES = 450;
const STORES = { embedded: "Embedded store", memory: "Data in memory", vitess: "On Vitess" };
const POWERS_OF_TWO = Array.from({ length: 40 }, (_, i) => 2 ** i);

/** @typedef {"p50Seconds" | "p95Seconds" | "p99Seconds"} Percentile */

/** @param {Sample} [now] */
function tiles(now) {
  const traffic = Object.entries(now?.protocols ?? {});
  const sum = (/** @type {"requestsPerSecond" | "errorsPerSecond"} */ name) =>
    now && traffic.reduce((total, [, one]) => total + one[name], 0);
  const [slowest] = traffic
    .filter(([, one]) => one.p99Seconds !== null)
    .sort(([, a], [, b]) => Number(b.p99Seconds) - Number(a.p99Seconds));
  return [
    tile("Requests a second", rate(sum("requestsPerSecond")), `${rate(sum("errorsPerSecond"))} failing`),
    tile("Slowest p99", duration(slowest?.[1].p99Seconds), slowest ? NAMES[slowest[0]] : "No requests now"),
    tile(
      "Memory",
      bytes(now?.memory.processBytes),
      now?.cache
        ? `${bytes(now.cache.blockBytes + now.cache.hotBytes)} of it cache`
        : `${bytes(now?.memory.heapBytes)} of it heap`,
    ),
    now?.disk === null
      ? tile("Connections", count(now.connections), "On every port")
      : tile("Stored", bytes(now?.disk.usedBytes), now?.disk.freeBytes ? `${bytes(now.disk.freeBytes)} free` : "Compressed"),
  ];
}

/** @param {Finding[]} findings */
function adviceBanner(findings) {
  const [gravest] = findings;
  return (
    gravest &&
    h(
      "a",
      { class: `banner ${gravest.severity}`, href: address("advice") },
      icon("advice"),
      h(
        "span",
        {},
        h("b", {}, `${plural(findings.length, "finding")} from the advisor`),
        " ",
        h("span", {}, gravest.rule, " on ", stored(gravest.target)),
      ),
      icon("forward"),
    )
  );
}

/** @param {Endpoint[]} endpoints */
function connections(endpoints) {
  const rows = endpoints
    .filter(({ protocol }) => protocol !== "http" && protocol !== "ring")
    .map(({ protocol, url }) => ({ protocol, url, figures: [h("span"), h("span"), h("span")] }));
  return {
    element: card(
      "Connect",
      muted("With the drivers and tools that you already use"),
      rows.length === 0
        ? h("p", { class: "nothing" }, "This server has only its HTTP port open.")
        : table(
            "Protocols",
            ["Protocol", "Connect with", "#Connections", "#Requests a second", "#p99"],
            rows.map(({ protocol, url, figures }) => [
              labelled(protocol),
              h("span", { class: "copyable" }, h("code", {}, url), copyButton(url, `the address of ${NAMES[protocol]}`)),
              ...figures,
            ]),
          ),
    ),
    /** @param {Sample} [now] */
    show(now) {
      for (const { protocol, figures } of rows) {
        const one = now?.protocols[protocol];
        [count(one?.connections), rate(one?.requestsPerSecond), duration(one?.p99Seconds)].forEach((text, i) =>
          fill(figures[i], text),
        );
      }
    },
  };
}

/** @type {Render} */
export async function render({ main, signal, server }) {
  /** @type {Sample[]} */
  let kept = [];
  let minutes = 5;
  /** @type {Percentile} */
  let percentile = "p99Seconds";
  const [summary, trouble, banner, figures] = [h("span"), h("div"), h("div"), h("div", { class: "tiles" })];
  const ports = connections(server.endpoints);
  const throughput = chart("Requests a second, by protocol", rate, signal, { least: 4 });
  const latency = chart("Latency, by protocol", duration, signal, { least: 1e-3, log: true });
  const disk = chart("Bytes read and written a second", bytes, signal, { least: 1024, steps: POWERS_OF_TWO });
  const cache = chart("Share of reads that the caches answer", percent, signal, { top: 1, steps: [0.25] });

  function draw() {
    const since = (kept.at(-1)?.time ?? 0) - minutes * 60_000;
    const samples = kept.filter((sample) => sample.time >= since);
    const times = samples.map((sample) => sample.time / 1000);
    const line = (
      /** @type {string} */ label,
      /** @type {string} */ tint,
      /** @type {(sample: Sample) => number | null | undefined} */ read,
    ) => ({ label, tint, values: samples.map((sample) => read(sample) ?? null) });
    const busy = Object.keys(NAMES).filter((name) =>
      samples.some((sample) => sample.protocols[name]?.requestsPerSecond > 0),
    );
    throughput.show(
      times,
      busy.map((name) => line(NAMES[name], name, (sample) => sample.protocols[name].requestsPerSecond)),
    );
    latency.show(
      times,
      busy.map((name) => line(NAMES[name], name, (sample) => sample.protocols[name][percentile] || null)),
    );
    disk.show(times, [
      line("Written", "first", (s) => s.disk?.writtenBytesPerSecond),
      line("Read", "second", (s) => s.disk?.readBytesPerSecond),
    ]);
    cache.show(times, [
      line("Hot values", "first", (s) => s.cache?.hotHitRate),
      line("Blocks", "second", (s) => s.cache?.blockHitRate),
    ]);
    fill(figures, tiles(samples.at(-1)));
    ports.show(samples.at(-1));
  }

  const percentiles = choice(
    "Percentile",
    { p50Seconds: "p50", p95Seconds: "p95", p99Seconds: "p99" },
    percentile,
    (chosen) => {
      percentile = /** @type {Percentile} */ (chosen);
      draw();
    },
  );
  const periods = choice("Period", { 1: "1 min", 5: "5 min", 15: "15 min" }, String(minutes), (chosen) => {
    minutes = Number(chosen);
    draw();
  });
  fill(
    main,
    heading("Overview", summary, periods),
    trouble,
    banner,
    figures,
    h(
      "div",
      { class: "pair" },
      card("Throughput", muted("Requests a second"), throughput.element),
      card("Latency", percentiles, latency.element),
      server.store !== "vitess" && [
        card("Disk", muted("Bytes a second"), disk.element),
        card("Cache", muted("Hit rate"), cache.element),
      ],
    ),
    ports.element,
  );

  const showAdvice = onChange((/** @type {Finding[]} */ findings) => void fill(banner, adviceBanner(findings)));
  await Promise.all([
    repeat(2, signal, trouble, async () => {
      /** @type {Stats} */
      const stats = await get("stats", signal, { since: String(kept.at(-1)?.time ?? 0) });
      kept = [...kept, ...stats.samples].slice(-KEPT_SAMPLES);
      const up = Math.max(1, Math.round(((kept.at(-1)?.time ?? 0) - stats.startedAt) / 1000));
      fill(
        summary,
        `${STORES[server.store]} · ${server.periodic ? "synced every 100 ms" : "every write synced"} · up ${duration(up)}`,
      );
      draw();
    }),
    server.advisor && repeat(5, signal, h("div"), async () => showAdvice(await get("advice", signal))),
  ]);
}
