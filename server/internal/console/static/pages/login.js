import { api } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { field, form, input } from "../lib/form.js";
import { brand, notice, segments } from "../lib/ui.js";

/** @typedef {{login_required: boolean, methods: ("password" | "token")[], principal?: string, unavailable?: string}} Session */

/** @type {(method: string) => HTMLElement[]} */
function credentials(method) {
  if (method === "token") return [field("OAuth token", input("token", { type: "password", required: true }))];
  return [
    field("User name", input("username", { required: true, autocomplete: "username" })),
    field("Password", input("password", { type: "password", required: true, autocomplete: "current-password" })),
  ];
}

/** @type {(root: HTMLElement, session: Session, done: (session: Session) => void) => void} */
export function renderLogin(root, { methods, unavailable }, done) {
  document.title = "Log in · Klamm";
  if (unavailable) {
    fill(root, h("main", { class: "login" }, brand(), notice("warn", "Nobody can log in here:", unavailable)));
    return;
  }
  const fields = h("div", { class: "stack" }, credentials(methods[0]));
  const login = form([
    h("div", {}, h("h1", {}, "Log in"), h("p", { class: "muted" }, "Use your Kafka credentials. The console can do what that user may.")),
    methods.length > 1 && segments("Log in with", [["password", "Password"], ["token", "Token"]], methods[0], (method) => fill(fields, credentials(method))),
    fields,
  ], h("button", { class: "button primary" }, "Log in"), async (data) => done(await api("POST", "login", { body: Object.fromEntries(data) })));
  login.classList.add("card");
  fill(root, h("main", { class: "login" }, brand(), login));
  login.querySelector("input").focus();
}
