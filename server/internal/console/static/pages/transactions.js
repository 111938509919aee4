import { api } from "../lib/api.js";
import { h, refill } from "../lib/dom.js";
import { count, duration, exact, words } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { href } from "../lib/route.js";
import { Table } from "../lib/table.js";
import { badge, empty, heading, incomplete, muted, partitionList, topicLink } from "../lib/ui.js";

/** @typedef {import("../lib/format.js").Int64} Int64 */
/** @typedef {import("../lib/ui.js").Partition} Partition */
/** @typedef {{id: string, state: string, producer_id: Int64, producer_epoch: number, timeout_ms: number, started: string | null, partitions: Partition[]}} Transaction */
/** @typedef {Partition & {first_offset: Int64, producer_id: Int64, last_write: string, id: string, hanging: boolean}} Hold */

const states = { Ongoing: ["Open", "warn"], CompleteCommit: ["Committed", "good"], CompleteAbort: ["Aborted", "bad"], Empty: ["Idle", ""] };

/** @type {(transaction: Transaction) => HTMLElement} */
function state(transaction) {
  const [label, tone] = states[transaction.state] ?? [words(transaction.state), "info"];
  return badge(label, `dot ${tone}`);
}

/** @type {(hold: Hold) => HTMLElement} */
const firstOffset = (hold) => h("a", { href: href("topic", { name: hold.topic, partition: hold.partition, from: "offset", offset: hold.first_offset }) }, count(hold.first_offset));

/** @type {(view: import("../lib/route.js").View) => void} */
export function render(view) {
  let now = 0;
  const age = (since) => (since === null ? -1 : Math.max(0, now - Date.parse(since)));

  /** @type {Table<Transaction>} */
  const transactions = new Table({
    key: (t) => t.id,
    filter: { label: "Filter transactional ids", text: (t) => t.id },
    none: () => empty("transactions", "No transactions", "A producer with a transactional.id appears here once it has started."),
    columns: [
      { title: "Transactional id", style: "wrap", order: (t) => t.id, cell: (t) => t.id },
      { title: "State", order: (t) => t.state, cell: state },
      { title: "Partitions", style: "wrap", cell: (t) => partitionList(t.partitions) },
      { title: "Open for", style: "number", order: (t) => age(t.started), cell: (t) => (t.started ? duration(age(t.started)) : muted("–")) },
      { title: "Timeout", style: "number", order: (t) => t.timeout_ms, cell: (t) => duration(t.timeout_ms) },
      { title: "Producer id", style: "number", order: (t) => exact(t.producer_id), cell: (t) => String(t.producer_id) },
      { title: "Epoch", style: "number", order: (t) => t.producer_epoch, cell: (t) => String(t.producer_epoch) },
    ],
  });
  /** @type {Table<Hold>} */
  const holds = new Table({
    title: "Where read_committed waits",
    key: (hold) => `${hold.topic}/${hold.partition}/${hold.producer_id}`,
    none: () => empty("good", "Nowhere", "No open transaction holds back a partition."),
    columns: [
      { title: "Topic", style: "clip", order: (hold) => hold.topic, cell: (hold) => topicLink(hold.topic) },
      { title: "Partition", style: "number", cell: (hold) => String(hold.partition) },
      { title: "Held by", style: "wide", cell: (hold) => [hold.id || `Producer ${hold.producer_id}`, " ", hold.hanging && badge("Hanging, or hidden from you", "bad")] },
      { title: "From offset", style: "number", cell: firstOffset },
      { title: "Last write", style: "number", order: (hold) => age(hold.last_write), cell: (hold) => `${duration(age(hold.last_write))} ago` },
    ],
  });
  const gap = h("div", { class: "stack" });
  view.root.append(heading("Transactions", { about: "Consumers with read_committed get nothing past the start of an open transaction." }));
  poll(view, 3000, async () => {
    /** @type {{transactions: Transaction[], open: Hold[], now: string, gap: string}} */
    const answer = await api("GET", "console/transactions", { signal: view.signal });
    now = Date.parse(answer.now);
    refill(gap, incomplete(answer.gap));
    transactions.show(answer.transactions.toSorted((a, b) => age(b.started) - age(a.started)));
    holds.show(answer.open);
    holds.element.hidden = answer.transactions.length + answer.open.length === 0;
  }, gap, transactions.element, holds.element);
}
