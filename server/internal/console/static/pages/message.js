// One message, in a drawer over the list. The address names it as "message=PARTITION:OFFSET".
import { api } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { modal } from "../lib/form.js";
import { time } from "../lib/format.js";
import { inline, viewer } from "../lib/payload.js";
import { poll } from "../lib/poll.js";
import { current, remember } from "../lib/route.js";
import { figures, iconButton, muted } from "../lib/ui.js";

/** @typedef {import("../lib/payload.js").Payload} Payload */
/** @typedef {import("../lib/format.js").Int64} Int64 */
/** @typedef {{partition: number, offset: Int64, timestamp: Int64, key: Payload, value: Payload, headers: {key: Payload, value: Payload}[]}} Message */

const shownHeaders = 1000;

/** @type {(headers: Message["headers"]) => HTMLElement} */
function headerList(headers) {
  const rows = headers.slice(0, shownHeaders).map(({ key, value }) => h("tr", {}, [key, value].map((part) => h("td", { class: "wrap" }, inline(part)))));
  const total = headers.length > shownHeaders ? `the first ${shownHeaders} of ${headers.length}` : String(headers.length || "none");
  return h("section", { class: "payload" },
    h("div", { class: "row" }, h("h3", {}, "Headers"), muted(total)),
    rows.length > 0 && h("div", { class: "card" }, h("div", { class: "scroll" },
      h("table", {}, h("thead", {}, h("tr", {}, h("th", {}, "Name"), h("th", {}, "Value"))), h("tbody", {}, rows)))));
}

/** @type {(topic: string, position: string, signal: AbortSignal) => HTMLDialogElement} */
function open(topic, position, signal) {
  const [partition, offset] = position.split(":");
  const root = h("div", { class: "stack" },
    h("div", { class: "row" }, h("h2", {}, "Message"), h("div", { class: "push" }, iconButton("Close", "close", () => drawer.close()))));
  const drawer = modal("Message", "drawer", root);
  drawer.closedBy = "any";
  const content = h("div", { class: "stack" });
  poll({ root, signal }, 0, async () => {
    /** @type {Message} */
    const message = await api("GET", "console/message", { query: { topic, partition, offset }, signal });
    const fileName = `${topic}-${partition}-${offset}`;
    content.append(
      figures([["Topic", topic], ["Partition", String(message.partition)], ["Offset", String(message.offset)], ["Time", time(message.timestamp)]], "facts"),
      viewer("Key", message.key, `${fileName}.key`), viewer("Value", message.value, `${fileName}.value`), headerList(message.headers));
  }, content);
  return drawer;
}

/** @type {(topic: string, signal: AbortSignal) => void} Keeps the drawer in step with the address, so that Back closes it. */
export function followMessage(topic, signal) {
  /** @type {HTMLDialogElement | undefined} */
  let drawer;
  const follow = (event) => {
    const position = current().params.get("message");
    const old = drawer;
    drawer = undefined;
    old?.close();
    if (!position) return;
    const opened = (drawer = open(topic, position, signal));
    opened.addEventListener("close", () => {
      if (drawer !== opened) return;
      // After a deep link, the step before this one is not the list.
      if (event) history.back();
      else remember({ message: null });
    }, { signal });
  };
  addEventListener("detailchange", follow, { signal });
  follow();
}
