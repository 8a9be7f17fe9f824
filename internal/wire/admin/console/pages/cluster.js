import { get } from "../lib/api.js";
import { fill, h, onChange, repeat, stored, svg } from "../lib/dom.js";
import { count, percent, plural } from "../lib/format.js";
import { labelled } from "../lib/models.js";
import { badge, card, code, heading, meter, muted, table, tile } from "../lib/parts.js";

const TINTS = ["first", "second", "hbase", "riak", "redis", "memcached", "mongo", "sql"];
const tint = (/** @type {number} */ i) => `tint-${TINTS[i % TINTS.length]}`;

/**
 * Each member's arc is its part of all the copies.
 * @param {Ring} ring
 */
function dial({ members, partitions }) {
  const total = members.reduce((sum, member) => sum + member.share, 0);
  let start = 0;
  const arcs = members.map((member, i) => {
    const length = (member.share / total) * 100;
    start += length;
    return svg("circle", {
      class: `${tint(i)} ${member.up ? "" : "down"}`,
      cx: 50,
      cy: 50,
      r: 42,
      pathLength: 100,
      "stroke-dasharray": `${Math.max(0, length - (members.length > 1 ? 1 : 0))} 100`,
      "stroke-dashoffset": length - start,
    });
  });
  return h(
    "div",
    { class: "dial" },
    svg("svg", { viewBox: "0 0 100 100", "aria-hidden": "true" }, arcs),
    h(
      "p",
      {},
      h("strong", {}, `${members.filter((member) => member.up).length} of ${members.length} up`),
      muted(plural(partitions, "partition")),
    ),
  );
}

/** @param {Ring} ring */
const ringCard = (ring) =>
  card(
    "The ring",
    ring.settled ? badge("good", "settled") : badge("warning", "moving data"),
    h(
      "div",
      { class: "ring" },
      dial(ring),
      table(
        "Members",
        ["Member", "Site", "State", "#Keys", "#To hand off", "#Share"],
        ring.members.map(({ name, site, state, up, share, work }, i) => [
          h(
            "span",
            { class: "protocol" },
            h("i", { class: `dot ${tint(i)}` }),
            h("code", {}, stored(name)),
            name === ring.node && badge("", "this node"),
          ),
          site ? stored(site) : muted("–"),
          [
            up ? badge(state === "active" ? "good" : "warning", state) : badge("critical", "down"),
            work && work.filled < 100 && muted(` ${work.filled}%`),
          ],
          count(work?.keys),
          count(work?.hints),
          meter(share, percent(share)),
        ]),
      ),
    ),
  );

/**
 * @param {Child} title
 * @param {[string, string][]} addresses
 */
const node = (title, addresses) =>
  card(
    title,
    badge("good", "live"),
    h(
      "dl",
      { class: "ports" },
      addresses.map(([protocol, at]) =>
        h("div", {}, h("dt", {}, labelled(protocol)), h("dd", {}, h("code", {}, stored(at)))),
      ),
    ),
  );

const waysToGrow = () =>
  h(
    "div",
    { class: "pair" },
    card(
      "Scale out on Vitess",
      null,
      h(
        "p",
        { class: "prose" },
        "For every model. Vitess shards and replicates the data, and any number of nodes serve it.",
      ),
      code("", "stele serve --store vitess://user@host:port/keyspace", "the command"),
    ),
    card(
      "Stay writable on a ring",
      null,
      h("p", { class: "prose" }, "For Riak and memcached. Nodes take writes even when they are cut off from each other."),
      code("", "stele serve --ring --join HOST", "the command"),
    ),
  );

/** @type {Render} */
export async function render({ main, signal, session, server }) {
  const [trouble, body] = [h("div"), h("div", { class: "stack" })];
  const onVitess = server.store === "vitess";
  fill(
    main,
    heading(
      "Cluster",
      onVitess
        ? "The nodes that serve this Vitess keyspace."
        : server.ring
          ? "Riak's and memcached's data is on a ring."
          : "This is a single node, with one copy of the data.",
    ),
    trouble,
    body,
  );
  const draw = onChange(
    (/** @type {[About, Ring | false]} */ [about, ring]) =>
      void fill(
        body,
        onVitess &&
          h(
            "div",
            { class: "tiles" },
            tile("Nodes", count(about.peers.length + 1), "With a live lease"),
            tile("Shards", count(about.shards), "Ranges of tokens"),
          ),
        ring
          ? ringCard(ring)
          : server.ring &&
              card("The ring", null, h("p", { class: "nothing" }, "Only an admin of the server sees its members.")),
        node(
          "This node",
          about.endpoints.map(({ protocol, address }) => [protocol, address]),
        ),
        about.peers.map((peer, i) => node(`Node ${i + 2}`, Object.entries(peer ?? {}))),
        !onVitess && !server.ring && waysToGrow(),
      ),
  );
  await repeat(3, signal, trouble, async () =>
    draw(await Promise.all([get("server", signal), server.ring && session.admin && get("ring", signal)])),
  );
}
