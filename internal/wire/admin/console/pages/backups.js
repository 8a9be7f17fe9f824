import { call, get } from "../lib/api.js";
import { fill, h, messageOf, onChange, repeat, stored } from "../lib/dom.js";
import { bytes, duration, moment } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { badge, card, code, empty, heading, muted, notice, table } from "../lib/parts.js";

/** @param {string} word */
const shellWord = (word) => (/^[\w.:@=-]+$/.test(word) ? word : `'${word.replaceAll("'", String.raw`'\''`)}'`);

/**
 * @param {About} server
 * @param {Session} session
 */
function backupCommand(server, session) {
  const url = new URL(server.endpoints.find(({ protocol }) => protocol === "http")?.url ?? location.href);
  const secure = url.protocol === "https:";
  const port = url.port || (secure ? "443" : "80");
  return [
    "stele backup ./backup --host",
    shellWord(url.hostname.replace(/[[\]]/g, "")),
    port !== "7070" && `--port http=${port}`,
    secure && "--tls",
    session.logins && `--user ${shellWord(session.user)}`,
  ]
    .filter(Boolean)
    .join(" ");
}

/** @param {Backup[]} sent */
const history = (sent) =>
  sent.length === 0
    ? h("p", { class: "nothing" }, "None has been taken since the server started.")
    : table(
        "Backups",
        ["Began", "Outcome", "Taken by", "#Size", "#Sent", "#Took"],
        sent.map((one) => [
          moment(one.time),
          one.running
            ? badge("info", "running")
            : one.error
              ? [badge("critical", "failed"), h("small", {}, stored(one.error))]
              : badge("good", "sent"),
          [one.user && [stored(one.user), " at "], h("code", {}, one.client)],
          ...(one.running ? ["", "", ""] : [bytes(one.bytes), bytes(one.sentBytes), duration(one.seconds)]),
        ]),
      );

/** @type {Render} */
export async function render({ main, signal, session, server }) {
  const summary = "A backup is all of the store at one moment, taken while clients go on writing.";
  if (server.store === "vitess" || !session.admin) {
    return void fill(
      main,
      heading("Backups", summary),
      h(
        "div",
        { class: "card" },
        server.store === "vitess"
          ? empty("backups", "Vitess takes the backups", "This node holds no data of its own.")
          : empty("lock", "Backups are for admins", "A backup has everyone's data, and the users too."),
      ),
    );
  }
  const [failure, trouble, sent] = [h("div"), h("div"), h("div")];
  async function download() {
    try {
      const { ticket } = await call("POST", "backups/tickets", { signal });
      h("a", { href: `api/backups/tickets/${ticket}`, download: "" }).click();
      fill(failure);
    } catch (error) {
      fill(failure, notice("error", messageOf(error)));
    }
  }
  fill(
    main,
    heading(
      "Backups",
      summary,
      h("button", { type: "button", class: "primary", onclick: download }, icon("download"), "Download a backup"),
    ),
    failure,
    trouble,
    card("Recent backups", muted("Since the server started"), sent),
    h(
      "div",
      { class: "pair" },
      card(
        "Back up on a schedule",
        null,
        h(
          "p",
          { class: "prose" },
          "Each run into the same folder fetches only the files that are new. A backup is not encrypted.",
        ),
        code("", backupCommand(server, session), "the command"),
      ),
      card(
        "Restore",
        null,
        h(
          "p",
          { class: "prose" },
          "Unpack a download with tar first. Every file is verified as it is copied into the new folder.",
        ),
        code("", "stele restore ./backup --data ./restored", "the command"),
      ),
    ),
  );
  const draw = onChange((/** @type {Backup[]} */ all) => void fill(sent, history(all)));
  await repeat(2, signal, trouble, async () => draw(await get("backups", signal)));
}
