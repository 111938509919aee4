// The frame of the console, and which page an address shows.
import { api } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { icon } from "./lib/icons.js";
import { changed, current, href } from "./lib/route.js";
import { brand, button, empty, failure, heading, iconButton, segments, toast } from "./lib/ui.js";
import { render as acls } from "./pages/acls.js";
import { render as doctor } from "./pages/doctor.js";
import { render as group } from "./pages/group.js";
import { render as groups } from "./pages/groups.js";
import { renderLogin } from "./pages/login.js";
import { render as overview } from "./pages/overview.js";
import { render as quotas } from "./pages/quotas.js";
import { render as topic } from "./pages/topic.js";
import { render as topics } from "./pages/topics.js";
import { render as transactions } from "./pages/transactions.js";

/** @typedef {import("./pages/login.js").Session} Session */

const pages = new Map(Object.entries({ overview, topics, topic, groups, group, transactions, acls, quotas, doctor }));
const menu = [
  ["", { overview: "Overview", topics: "Topics", groups: "Groups", transactions: "Transactions" }],
  ["Access", { acls: "ACLs", quotas: "Quotas" }],
  ["Help", { doctor: "Why is my client stuck?" }],
];
const app = document.getElementById("app");

/** @type {(view: import("./lib/route.js").View) => void} */
function unknown({ root }) {
  root.append(heading("No such page", {}), h("div", { class: "card" }, empty("search", "Nothing is at this address", "Choose a page from the menu.")));
}

/** @type {(theme: string) => void} */
function chooseTheme(theme) {
  document.documentElement.dataset.theme = theme;
  localStorage.setItem("klamm.theme", theme);
}

/** @type {() => Promise<void>} Loading afresh leaves nothing of this user in memory. */
const logOut = () => api("POST", "logout").then(() => location.reload(), (error) => toast(error.message));

/** @type {(session: Session, nav: HTMLElement) => HTMLElement} */
function sidebar({ login_required, principal }, nav) {
  const themes = [["system", icon("system"), "System theme"], ["light", icon("light"), "Light theme"], ["dark", icon("dark"), "Dark theme"]];
  return h("aside", { class: "sidebar" }, brand(), nav,
    h("footer", {},
      login_required && h("div", { class: "who" }, icon("user"), h("span", { title: principal }, principal), h("div", { class: "row push" }, iconButton("Log out", "logout", logOut))),
      segments("Theme", themes, document.documentElement.dataset.theme, chooseTheme)));
}

/** @type {(session: Session) => void} */
function open(session) {
  const main = h("main", { tabindex: -1 });
  const nav = h("nav", { "aria-label": "Pages" }, menu.flatMap(([section, links]) => [
    section && h("span", { class: "section" }, section),
    ...Object.entries(links).map(([page, label]) => h("a", { href: href(page) }, icon(page), label)),
  ]));
  fill(app, button("Skip to the content", null, () => main.focus(), "skip"), h("div", { class: "shell" }, sidebar(session, nav), main));

  let leave = new AbortController();
  let shown = "";
  const note = () => (shown = changed({ message: null }));
  const show = (event) => {
    // Opening and closing a message leaves the list under it as it is.
    if (shown === changed({ message: null })) {
      dispatchEvent(new Event("detailchange"));
      return;
    }
    note();
    const { page, params } = current();
    leave.abort();
    leave = new AbortController();
    for (const dialog of document.querySelectorAll("dialog")) dialog.remove();
    const name = page || "overview";
    for (const link of nav.querySelectorAll("a")) link.ariaCurrent = [href(name), href(`${name}s`)].includes(link.hash) ? "page" : null;
    const root = h("div", { class: "stack" });
    fill(main, root);
    (pages.get(name) ?? unknown)({ root, params, signal: leave.signal });
    if (event) main.focus({ preventScroll: true });
    scrollTo(0, 0);
  };
  addEventListener("hashchange", show);
  addEventListener("addresschange", note);
  addEventListener("loggedout", () => location.reload(), { once: true });
  show();
}

try {
  /** @type {Session} */
  const session = await api("GET", "session");
  if (session.principal) open(session);
  else renderLogin(app, session, open);
} catch (error) {
  fill(app, h("main", { class: "login" }, brand(), failure(error), button("Try again", "refresh", () => location.reload())));
}
