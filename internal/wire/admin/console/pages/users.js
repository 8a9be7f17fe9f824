import { call, get, logIn, renewLogin, restart } from "../lib/api.js";
import { fill, h, stored } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { ask, badge, empty, field, heading, muted, notice } from "../lib/parts.js";

const ADMIN = "admin:*";
const path = (/** @type {string} */ name) => `users/${encodeURIComponent(name)}`;
const newPassword = () => h("input", { name: "password", type: "password", autocomplete: "new-password", required: true });

/** @param {string[]} grants */
function grantsField(grants) {
  const input = h(
    "textarea",
    { name: "grants", rows: 4, spellcheck: "false", autocapitalize: "off", placeholder: "write:mongo_shop\nread:redis_0" },
    grants.join("\n"),
  );
  return {
    element: field(
      "Grants",
      input,
      "One on each line: read, write or admin, a colon, and a database or a table. A name may end in *, and admin:* allows everything.",
    ),
    read: () =>
      input.value
        .split("\n")
        .map((line) => line.trim())
        .filter(Boolean),
  };
}

/** @type {Render} */
export async function render({ main, signal, session }) {
  const [status, list] = [h("div"), h("div", { class: "card" })];
  /** @type {User[]} */
  let users = [];

  /** @param {string} [done] */
  async function load(done) {
    users = await get("users", signal);
    fill(status, done && notice("done", done));
    fill(
      list,
      users.length
        ? h("ul", { class: "users" }, users.map(row))
        : empty(
            "lock",
            "Logins are off",
            "With no users, Stele listens only on loopback and asks nobody for a password.",
            "The first user is an admin, and turns logins on for every protocol.",
          ),
    );
    if (done) setTimeout(() => main.querySelector("h1")?.focus()); // the button that had the focus has gone
  }

  function add() {
    const name = h("input", {
      name: "name",
      autocomplete: "off",
      autocapitalize: "off",
      spellcheck: "false",
      required: true,
    });
    const [password, grants, first] = [newPassword(), grantsField([]), !session.logins];
    ask(
      first ? "Add the first admin" : "Add a user",
      [
        field("Name", name),
        field("Password", password),
        first ? notice("warning", "Every client will need a login at once, on open connections too.") : grants.element,
      ],
      "Add",
      async () => {
        await call("POST", path(name.value), { body: { password: password.value, grant: first ? [ADMIN] : grants.read() } });
        await (first ? logIn(name.value, password.value) : load(`Added ${name.value}.`));
      },
    );
  }

  /** @param {User} user */
  function changePassword({ name }) {
    const password = newPassword();
    ask(
      ["Password of ", stored(name)],
      field("New password", password, "Other console logins of this user end. Open connections stay logged in."),
      "Change",
      async () => {
        await call("PATCH", path(name), { body: { password: password.value } });
        if (name === session.user) await renewLogin(name, password.value);
        await load(`Changed the password of ${name}.`);
      },
    );
  }

  /** @param {User} user */
  function changeGrants({ name, grants }) {
    const { element, read } = grantsField(grants);
    ask(["Grants of ", stored(name)], element, "Save", async () => {
      await call("PATCH", path(name), { body: { revokeAll: true, grant: read() } });
      await (name === session.user ? restart() : load(`Changed the grants of ${name}.`));
    });
  }

  /** @param {User} user */
  function remove({ name }) {
    const last = users.length === 1;
    ask(
      ["Remove ", stored(name), "?"],
      h(
        "p",
        {},
        last
          ? "This is the last user. Removing it turns logins off, so any program on the server's machine can use the data."
          : "Its open connections lose their access at once.",
      ),
      last ? "Remove, and turn logins off" : "Remove",
      async () => {
        await call("DELETE", path(name) + (last ? "?turnLoginsOff=true" : ""));
        await (name === session.user ? restart() : load(`Removed ${name}.`));
      },
      "danger",
    );
  }

  /** @param {User} user */
  function row(user) {
    const action = (/** @type {string} */ label, /** @type {string} */ full, /** @type {(user: User) => void} */ act) =>
      h("button", { type: "button", "aria-label": `${full} ${user.name}`, onclick: () => act(user) }, label);
    return h(
      "li",
      {},
      h("i", { class: "avatar", "aria-hidden": "true" }, [...user.name][0].toUpperCase()),
      h(
        "div",
        {},
        h("b", {}, stored(user.name), user.name === session.user && muted(" (you)")),
        h(
          "div",
          { class: "row" },
          user.grants.map((grant) => badge(grant === ADMIN ? "accent" : "", stored(grant))),
          !user.grants.length && muted("No grants"),
        ),
      ),
      h(
        "div",
        { class: "row" },
        session.admin && action("Grants", "Grants of", changeGrants),
        action("Password", "Password of", changePassword),
        session.admin && action("Remove", "Remove", remove),
      ),
    );
  }

  fill(
    main,
    heading(
      "Users",
      session.admin ? "One set of users and grants covers every protocol." : "Only an admin of the server sees other users.",
      session.admin && h("button", { type: "button", class: "primary", onclick: add }, icon("add"), "Add a user"),
    ),
    status,
    list,
  );
  await load();
}
