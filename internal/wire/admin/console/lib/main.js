// The frame around the pages, and the choice of page by the address.

import { render as advice } from "../pages/advice.js";
import { render as backups } from "../pages/backups.js";
import { render as cluster } from "../pages/cluster.js";
import { render as data } from "../pages/data.js";
import { login } from "../pages/login.js";
import { render as overview } from "../pages/overview.js";
import { render as query } from "../pages/query.js";
import { render as slow } from "../pages/slow.js";
import { render as users } from "../pages/users.js";
import { get, logOut } from "./api.js";
import { address, fill, h, messageOf, stored } from "./dom.js";
import { icon } from "./icons.js";
import { iconButton, notice } from "./parts.js";

/** @type {{name: import("./icons.js").Icon, title: string, render: Render}[]} */
const PAGES = [
  { name: "overview", title: "Overview", render: overview },
  { name: "data", title: "Data", render: data },
  { name: "query", title: "Query", render: query },
  { name: "advice", title: "Advice", render: advice },
  { name: "slow", title: "Slow queries", render: slow },
  { name: "cluster", title: "Cluster", render: cluster },
  { name: "users", title: "Users", render: users },
  { name: "backups", title: "Backups", render: backups },
];

const THEME = "stele.theme";
const systemDark = matchMedia("(prefers-color-scheme: dark)");

function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME) ?? "";
  dispatchEvent(new Event("theme"));
}

/** Switching back to the system's theme follows the system again. */
function switchTheme() {
  const system = systemDark.matches ? "dark" : "light";
  if ((localStorage.getItem(THEME) ?? system) === system) localStorage.setItem(THEME, systemDark.matches ? "light" : "dark");
  else localStorage.removeItem(THEME);
  applyTheme();
}

/**
 * @param {Session} session
 * @param {About} server
 * @param {AbortSignal} signal
 */
function frame(session, server, signal) {
  const links = PAGES.map(({ name, title }) =>
    h("a", { href: address(name), onclick: () => openMenu(false) }, icon(name), title),
  );
  const toggle = iconButton("menu", "Menu", () => openMenu(toggle.ariaExpanded !== "true"));
  const openMenu = (/** @type {boolean} */ open) => (toggle.ariaExpanded = String(open));
  let main = h("main");
  const focusPage = () => main.querySelector("h1")?.focus({ preventScroll: true });
  fill(
    document.body,
    h("button", { class: "skip", onclick: focusPage }, "Skip to the page"),
    h(
      "div",
      { class: "side" },
      h("div", { class: "brand" }, h("img", { src: "console/icon.svg", alt: "" }), h("b", {}, "Stele"), toggle),
      h("nav", { "aria-label": "Pages" }, links),
      h(
        "footer",
        {},
        h("span", {}, h("b", {}, session.logins ? stored(session.user) : "No login"), location.host),
        iconButton("theme", "Switch between light and dark", switchTheme),
        session.logins && iconButton("leave", "Log out", logOut),
      ),
    ),
    main,
  );
  openMenu(false);

  /** @type {{name?: string, left: AbortController, update?: void | ((params: URLSearchParams) => void)}} */
  let current = { left: new AbortController() };
  async function route() {
    const [path, ...search] = location.hash.slice("#/".length).split("?");
    const at = Math.max(
      0,
      PAGES.findIndex(({ name }) => name === path),
    );
    const [{ name, title, render }, params] = [PAGES[at], new URLSearchParams(search.join("?"))];
    document.querySelector("dialog")?.close();
    if (current.name === name && current.update) return current.update(params);
    const moved = current.name !== undefined;
    current.left.abort();
    const own = (current = { name, left: new AbortController(), update: /** @type {typeof current.update} */ (undefined) });
    const fresh = h("main", { class: `page-${name}`, "aria-busy": "true" });
    main.replaceWith((main = fresh));
    links.forEach((link, i) => (link.ariaCurrent = i === at ? "page" : null));
    document.title = `${title} · Stele`;
    scrollTo(0, 0);
    try {
      own.update = await render({ main: fresh, params, signal: own.left.signal, session, server });
    } catch (error) {
      fresh.append(notice("error", messageOf(error)));
    }
    fresh.ariaBusy = null;
    if (moved && own === current && !fresh.contains(document.activeElement)) focusPage();
  }
  addEventListener("hashchange", route, { signal });
  signal.addEventListener("abort", () => current.left.abort());
  return route();
}

let running = new AbortController();

async function start() {
  running.abort();
  const { signal } = (running = new AbortController());
  try {
    /** @type {Session} */
    const session = await get("session", signal);
    if (session.loginNeeded) login();
    else await frame(session, await get("server", signal), signal);
  } catch (error) {
    if (!signal.aborted)
      fill(
        document.body,
        h("main", { class: "alone" }, notice("error", messageOf(error)), h("button", { onclick: start }, "Try again")),
      );
  }
}

systemDark.addEventListener("change", applyTheme);
addEventListener("restart", start);
applyTheme();
start();
