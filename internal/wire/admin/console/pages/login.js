import { logIn } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { field, form } from "../lib/parts.js";

export function login() {
  const user = h("input", {
    name: "user",
    autocomplete: "username",
    autocapitalize: "off",
    spellcheck: "false",
    required: true,
  });
  const password = h("input", { name: "password", type: "password", autocomplete: "current-password", required: true });
  document.title = "Log in · Stele";
  fill(
    document.body,
    h(
      "main",
      { class: "alone" },
      h("img", { src: "console/icon.svg", alt: "" }),
      h("h1", {}, "Log in to Stele"),
      h("p", { class: "muted" }, location.host),
      h(
        "div",
        { class: "card" },
        form(
          [field("User", user), field("Password", password)],
          h("button", { type: "submit", class: "primary" }, "Log in"),
          () => logIn(user.value, password.value),
        ),
      ),
    ),
  );
  user.focus();
}
