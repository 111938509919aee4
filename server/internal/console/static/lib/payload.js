// Shows the bytes of a key, a value or a header.
import { fill, h } from "./dom.js";
import { bytes } from "./format.js";
import { indent, isDocument } from "./json.js";
import { badge, copyButton, iconButton, muted, segments } from "./ui.js";

/** @typedef {string | {base64: string} | null} Payload Text, other bytes, or null. */
/** @typedef {import("./dom.js").Child} Child */

// More than this would make the page slow. The download has everything.
const shownCharacters = 1 << 20;
const shownHexBytes = 1 << 16;
const colouredPieces = 20_000;

/** @type {(payload: string | {base64: string}) => Uint8Array} */
function rawBytes(payload) {
  return typeof payload === "string" ? new TextEncoder().encode(payload) : Uint8Array.from(atob(payload.base64), (c) => c.charCodeAt(0));
}

/** @type {(raw: Uint8Array) => string} */
const hex = (raw) => Array.from(raw, (byte) => byte.toString(16).padStart(2, "0")).join(" ");

/** @type {(raw: Uint8Array) => string} */
function hexDump(raw) {
  return Array.from({ length: Math.ceil(raw.length / 16) }, (_, i) => {
    const line = raw.subarray(16 * i, 16 * i + 16);
    const ascii = String.fromCharCode(...line).replace(/[^ -~]/g, ".");
    return `${(16 * i).toString(16).padStart(6, "0")}  ${hex(line).padEnd(47)}  ${ascii}`;
  }).join("\n");
}

/** @type {(text: string) => Child[]} */
function prettyJSON(text) {
  const pieces = indent(text);
  if (pieces.length > colouredPieces) return [pieces.map((piece) => piece.text).join("")];
  return pieces.map((piece) => (piece.kind ? h("span", { class: `json-${piece.kind}` }, piece.text) : piece.text));
}

/** @type {(payload: Payload) => Child[]} One line, for a table. */
export function inline(payload) {
  if (payload === null) return [muted("null")];
  if (typeof payload === "string") return [payload ? h("code", {}, payload) : muted("empty")];
  return [badge("hex", "square"), " ", h("code", {}, hex(rawBytes(payload)))];
}

/** @type {(raw: Uint8Array, name: string) => void} */
function download(raw, name) {
  const address = URL.createObjectURL(new Blob([raw], { type: "application/octet-stream" }));
  h("a", { href: address, download: name }).click();
  URL.revokeObjectURL(address);
}

/** @type {(title: string, payload: Payload, fileName: string) => HTMLElement} The whole payload, as JSON, text or hex. */
export function viewer(title, payload, fileName) {
  if (!payload) return h("section", { class: "payload" }, h("div", { class: "row" }, h("h3", {}, title), inline(payload)));
  const raw = rawBytes(payload);
  const isText = typeof payload === "string";
  const modes = [isText && payload.length <= shownCharacters && isDocument(payload) && "JSON", isText && "Text", "Hex"].filter(Boolean);
  const pre = h("pre", { tabindex: 0, "aria-label": title });
  const cut = h("p", { class: "muted" }, "Only the start is shown. The download has all of it.");
  const show = (mode) => {
    pre.classList.toggle("hex", mode === "Hex");
    cut.hidden = mode === "Hex" ? raw.length <= shownHexBytes : payload.length <= shownCharacters;
    if (mode === "Hex") fill(pre, hexDump(raw.subarray(0, shownHexBytes)));
    else fill(pre, mode === "JSON" ? prettyJSON(payload) : payload.slice(0, shownCharacters));
  };
  show(modes[0]);
  const name = title.toLowerCase();
  return h("section", { class: "payload" },
    h("div", { class: "row" }, h("h3", {}, title), muted(isText ? bytes(raw.length) : `${bytes(raw.length)}, binary`),
      h("div", { class: "row push" },
        copyButton(`Copy the ${name}`, () => (isText ? payload : hex(raw))),
        iconButton(`Download the ${name}`, "download", () => download(raw, fileName)),
        modes.length > 1 && segments(`Show the ${name} as`, modes.map((mode) => [mode, mode]), modes[0], show))),
    pre, cut);
}
