// A topic's messages: browse, search and tail.
import { api } from "../lib/api.js";
import { fill, h, refill } from "../lib/dom.js";
import { checkbox, input, searchBox, select } from "../lib/form.js";
import { bytes, plural, time } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { inline } from "../lib/payload.js";
import { poll } from "../lib/poll.js";
import { changed, current, href, push } from "../lib/route.js";
import { Table } from "../lib/table.js";
import { badge, button, empty, notice } from "../lib/ui.js";
import { followMessage } from "./message.js";
import { partitionOptions } from "./produce.js";

/** @typedef {import("./message.js").Message & {bytes: number}} Preview A message with its key and value cut short, and no headers. */
/** @typedef {{partition: number, start: string, end: string}} Span The offsets from start up to end. */
/** @typedef {{topic_id: string, anew: boolean, messages: Preview[], rest: Span[], bounds: Span[], notes: string[], scanned: import("../lib/format.js").Int64, scanned_bytes: number, stopped_by: string}} Reading */

const mostRows = 500;
const mostNotes = 10;
const starts = [["newest", "Newest first"], ["oldest", "Oldest first"], ["offset", "From an offset"], ["time", "From a time"]];

/** @type {(spans: Span[]) => bigint} */
const offsetsIn = (spans) => spans.reduce((total, { start, end }) => total + BigInt(end) - BigInt(start), 0n);

/** @type {(topic: import("./topics.js").Topic, read: () => void) => HTMLFormElement} The controls, which write the address and then call read. */
function toolbar(topic, read) {
  const { params } = current();
  let live = params.has("live");
  const offset = input("offset", { value: params.get("offset") ?? "", required: true, pattern: "\\s*\\d[\\d,]*\\s*", inputmode: "numeric", size: 12, placeholder: "Offset", "aria-label": "Offset" });
  const since = input("time", { type: "datetime-local", step: 1, required: true, "aria-label": "Time", value: time(Number(params.get("time") ?? Date.now() - 3_600_000)).slice(0, 19) });
  const from = select("from", starts, params.get("from"), { "aria-label": "Start" });
  const tail = button("", null, () => {
    live = !live;
    from.value = "newest";
    arrange();
    form.requestSubmit();
  });
  const arrange = () => {
    for (const control of [offset, since]) control.hidden = control.disabled = control.name !== from.value;
    from.disabled = live;
    fill(tail, icon(live ? "pause" : "play"), live ? "Stop" : "Live tail");
  };
  const change = ({ target }) => {
    arrange();
    if (target.matches("select, [type=checkbox]") && form.checkValidity()) form.requestSubmit();
  };
  const submit = (event) => {
    event.preventDefault();
    const data = new FormData(form);
    push(href("topic", {
      name: topic.name, partition: data.get("partition") || null, search: data.get("search") || null, committed: data.get("committed"),
      live: live ? 1 : null, from: from.value === "newest" ? null : from.value,
      offset: data.get("offset")?.replace(/\D/g, ""), time: data.has("time") ? new Date(since.value).getTime() : null,
    }));
    read();
  };
  const form = h("form", { class: "row", change, submit },
    searchBox("search", "Search keys, values and headers", { value: params.get("search") ?? "" }),
    select("partition", [["", "All partitions"], ...partitionOptions(topic.partitions)], params.get("partition"), { "aria-label": "Partition" }),
    from, offset, since,
    checkbox("committed", "Committed only", { value: 1, checked: params.has("committed") }),
    h("div", { class: "row push" }, h("button", { class: "button" }, "Show"), tail));
  arrange();
  return form;
}

/** @type {(m: Preview) => string} */
const position = (m) => `${m.partition}:${m.offset}`;

/** @type {(footer: HTMLElement, none: () => Node) => Table<Preview>} */
function messageTable(footer, none) {
  return new Table({
    key: position, footer, none,
    columns: [
      { title: "Time", cell: (m) => h("span", { class: "muted number" }, time(m.timestamp)) },
      { title: "Partition", style: "number", cell: (m) => String(m.partition) },
      { title: "Offset", style: "number", cell: (m) => h("a", { class: "opens", href: changed({ message: position(m) }) }, String(m.offset)) },
      { title: "Key", style: "clip", cell: (m) => inline(m.key) },
      { title: "Value", style: "wide", cell: (m) => inline(m.value) },
      { title: "Size", style: "number", cell: (m) => bytes(m.bytes) },
    ],
  });
}

/** What has been read so far, and where to go on. */
class Progress {
  /** @type {Preview[]} */
  rows = [];
  /** @type {Reading | undefined} */
  last;
  /** @type {string[]} */
  notes = [];
  found = 0;
  scanned = 0n;
  scannedBytes = 0;
  skipped = 0n;

  /** @type {(reading: Reading, live: boolean) => void} */
  add(reading, live) {
    if (live && this.last) this.skipped += offsetsIn(reading.rest);
    this.rows = live ? [...reading.messages, ...this.rows].slice(0, mostRows) : [...this.rows, ...reading.messages].slice(-mostRows);
    // What an earlier page has left out is still missing from the list.
    this.notes = [...new Set([...reading.notes, ...(live ? [] : this.notes)])].slice(0, mostNotes);
    this.found += reading.messages.length;
    this.scanned += BigInt(reading.scanned);
    this.scannedBytes += reading.scanned_bytes;
    this.last = reading;
  }

  /** @type {(live: boolean, search: boolean) => string} */
  describe(live, search) {
    const { rest, stopped_by } = this.last;
    return [
      `${plural(this.found, search ? "result" : "message")}${this.found > mostRows ? `, of which the last ${mostRows} are shown` : ""}.`,
      search && `Searched ${plural(this.scanned, "offset")}, reading ${bytes(this.scannedBytes)}.`,
      live && this.skipped > 0n && `Skipped ${plural(this.skipped, "offset")} to keep up.`,
      !live && stopped_by && `Paused at the limit of ${stopped_by} for one step.`,
      !live && (rest.length > 0 ? `${plural(offsetsIn(rest), "offset")} to go.` : "That is all."),
    ].filter(Boolean).join(" ");
  }
}

/** @type {(view: import("../lib/route.js").View, topic: import("./topics.js").Topic) => void} */
function renderList(view, topic) {
  const { params, signal } = view;
  const [live, search] = [params.has("live"), params.get("search") ?? ""];
  const query = {
    topic: topic.name, search, committed: params.has("committed"),
    partition: params.has("partition") ? Number(params.get("partition")) : null,
    from: live ? "newest" : params.get("from") ?? "newest",
    at: params.get("offset") ?? params.get("time") ?? "0",
  };
  let progress = new Progress();
  const none = () => {
    if (live) return empty("doctor", "Waiting for messages", "New ones appear here as they are written.");
    if (progress.last?.rest.length > 0) return empty("search", "Nothing so far", "There is more to read. Continue below.");
    if (search) return empty("search", "No message matches", "The search ignores letter case, and looks at keys, values and headers.");
    if (offsetsIn(progress.last.bounds) > 0n || query.partition !== null || query.from === "time" || query.committed) return empty("topics", "No messages here", "Try another partition or start, or include uncommitted messages.");
    return empty("topics", "No messages yet", "Write one with Produce, or from a terminal.", `echo hello | klamm produce ${topic.name}`);
  };
  const status = h("span", { role: live ? undefined : "status" });
  const more = button(search ? "Continue search" : "Load more", null, () => reload(), "push");
  const notes = h("div", { class: "stack" });
  const table = messageTable(h("footer", {}, live && badge("Live", "dot live good"), status, more), none);
  table.element.classList.add("messages");

  const reload = poll(view, live ? 1000 : 0, async () => {
    if (!live && progress.last?.rest.length === 0) return;
    const cursor = live ? { after: progress.last?.bounds } : { rest: progress.last?.rest };
    more.ariaBusy = "true";
    const reading = await api("POST", "console/messages", { body: { ...query, ...cursor, topic_id: progress.last?.topic_id }, signal }).finally(() => (more.ariaBusy = null));
    if (reading.anew) progress = new Progress();
    progress.add(reading, live);
    table.show(progress.rows);
    fill(status, progress.describe(live, search !== ""));
    more.hidden = live || reading.rest.length === 0;
    status.parentElement.hidden = !live && !search && more.hidden && progress.found === 0;
    refill(notes, progress.notes.length > 0 && notice("warn", "Messages may be missing.", progress.notes.join(" ")));
  }, notes, table.element);
}

/** @type {(view: import("../lib/route.js").View, topic: import("./topics.js").Topic) => () => void} Returns a function that shows what is new. */
export function renderMessages(view, topic) {
  const root = h("div", { class: "stack" });
  let stop = new AbortController();
  const read = () => {
    stop.abort();
    stop = new AbortController();
    renderList({ root: fill(root), params: current().params, signal: AbortSignal.any([view.signal, stop.signal]) }, topic);
  };
  view.root.append(toolbar(topic, read), root);
  read();
  followMessage(topic.name, view.signal);
  return () => {
    if (!current().params.has("live")) read();
  };
}
