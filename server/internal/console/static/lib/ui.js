// The small parts that pages are made of.
import { h } from "./dom.js";
import { runs } from "./format.js";
import { icon } from "./icons.js";
import { href } from "./route.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./icons.js").IconName} IconName */
/** @typedef {"good" | "warn" | "bad" | "info"} Tone */
/** @typedef {{topic: string, partition: number}} Partition */

/** @type {(title: string, options: {about?: Child, parent?: [page: string, label: string], actions?: Child[]}) => HTMLElement} */
export function heading(title, { about, parent, actions = [] }) {
  document.title = `${title} · Klamm`;
  return h("header", { class: "heading" },
    h("div", {},
      parent && h("a", { class: "crumb", href: href(parent[0]) }, icon("back"), parent[1]),
      h("h1", {}, title),
      about && h("p", {}, about)),
    h("div", { class: "row" }, actions));
}

/** @type {() => HTMLElement} */
export const brand = () => h("div", { class: "brand" }, h("img", { src: "static/logo.svg", alt: "" }), "Klamm");

/** @type {(label: string, symbol: IconName | null, click: () => void, style?: string) => HTMLButtonElement} */
export function button(label, symbol, click, style = "") {
  return h("button", { type: "button", class: `button ${style}`, click }, symbol && icon(symbol), label);
}

/** @type {(label: string, symbol: IconName, click: () => void) => HTMLButtonElement} */
export function iconButton(label, symbol, click) {
  return h("button", { type: "button", class: "button quiet", "aria-label": label, title: label, click }, icon(symbol));
}

/** @type {(text: string, style?: string) => HTMLElement} */
export const badge = (text, style = "") => h("span", { class: `badge ${style}` }, text);

/** @type {(text: string) => HTMLElement} */
export const muted = (text) => h("span", { class: "muted" }, text);

/** @type {(part: number, whole: number, tone?: string) => HTMLElement} */
export function meter(part, whole, tone = "") {
  const bar = h("span", { class: `meter ${tone}`, "aria-hidden": "true" });
  bar.style.setProperty("--part", `${whole > 0 ? Math.round((100 * part) / whole) : 0}%`);
  return bar;
}

/** @type {(list: [label: string, value: Child | Child[], tone?: Tone | false][], style?: string) => HTMLElement} */
export function figures(list, style = "card figures") {
  return h("dl", { class: style }, list.map(([label, value, tone]) => h("div", {}, h("dt", {}, label), h("dd", { class: tone }, value))));
}

/** @type {(tone: Tone, title: string, ...text: Child[]) => HTMLElement} */
export function notice(tone, title, ...text) {
  return h("div", { class: `notice ${tone}`, role: tone === "bad" ? "alert" : undefined }, icon(tone), h("p", {}, h("strong", {}, title), " ", text));
}

/** @type {(error: Error & {status?: number}) => HTMLElement} */
export function failure({ status, message }) {
  const title = { 0: "No connection.", 401: "Not logged in.", 403: "Not allowed.", 404: "Not found." }[status] ?? "That did not work.";
  return notice("bad", title, message.charAt(0).toUpperCase() + message.slice(1));
}

/** @type {(reason: string) => Child} */
export const incomplete = (reason) => reason && notice("warn", "This may be incomplete.", reason);

/** @type {(symbol: IconName, title: string, text: string, example?: string) => HTMLElement} */
export function empty(symbol, title, text, example) {
  return h("div", { class: `empty ${symbol === "good" ? "good" : ""}` }, icon(symbol), h("h3", {}, title), h("p", {}, text), example && command(example));
}

/** @type {(text: string) => void} */
export function toast(text) {
  const note = h("p", {}, text);
  document.getElementById("toasts").append(note);
  setTimeout(() => note.remove(), 4000);
}

/** @type {(label: string, text: () => string) => Child} Browsers offer the clipboard only over HTTPS and on localhost. */
export function copyButton(label, text) {
  const copy = () => navigator.clipboard.writeText(text()).then(() => toast("Copied."), () => toast("The browser did not allow copying."));
  return navigator.clipboard && iconButton(label, "copy", copy);
}

/** @type {(text: string) => HTMLElement} */
export const command = (text) => h("div", { class: "command" }, h("code", {}, text), copyButton("Copy the command", () => text));

/** @type {(name: string) => HTMLElement} */
export const topicLink = (name) => h("a", { href: href("topic", { name }) }, name);

/** @type {(list: Partition[]) => Child[]} */
export function partitionList(list) {
  if (list.length === 0) return [muted("None")];
  return [...Map.groupBy(list, ({ topic }) => topic)].map(([topic, group]) => h("div", {}, topicLink(topic), " ", muted(runs(group.map(({ partition }) => partition)))));
}

/** @type {(label: string, options: [value: string, content: Child, name?: string][], chosen: string, choose: (value: string) => void) => HTMLElement} */
export function segments(label, options, chosen, choose) {
  const buttons = options.map(([value, content, name], i) => h("button", {
    type: "button", "aria-pressed": String(value === chosen), "aria-label": name, title: name,
    click: () => {
      buttons.forEach((other, j) => other.setAttribute("aria-pressed", String(i === j)));
      choose(value);
    },
  }, content));
  return h("div", { class: "segments", role: "group", "aria-label": label }, buttons);
}
