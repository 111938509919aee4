import { api } from "../lib/api.js";
import { h, refill } from "../lib/dom.js";
import { ask, field, input } from "../lib/form.js";
import { bytes, count, exact } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { go, href } from "../lib/route.js";
import { Table } from "../lib/table.js";
import { badge, button, empty, figures, heading } from "../lib/ui.js";
import { renderConfigs } from "./configs.js";
import { renderMessages } from "./messages.js";
import { produce } from "./produce.js";
import { topicHealth } from "./topics.js";

/** @typedef {import("../lib/format.js").Int64 | null} Offset */
/** @typedef {{partition: number, leader: number, replicas: number[], isr: number[], start: Offset, end: Offset, bytes: number | null}} Partition */
/** @typedef {import("./topics.js").Topic & {details: Partition[]}} TopicDetails */

/** @type {(name: string) => void} */
function deleteTopic(name) {
  const typed = input("name", { required: true, pattern: name.replaceAll(".", "\\."), title: "The topic's name" });
  ask({ title: `Delete ${name}?`, action: "Delete topic", danger: true }, [
    h("p", {}, "All its messages are deleted for good, and so are the offsets that groups have committed for it."),
    field("Type the topic's name to confirm", typed),
  ], async () => {
    await api("DELETE", "console/topic", { query: { name } });
    go(href("topics"));
    return `Deleted ${name}.`;
  });
}

/** @type {(partition: Partition) => HTMLElement[]} */
function replicas({ leader, replicas: all, isr }) {
  return all.map((id) => badge(String(id), `square ${id === leader ? "accent" : isr.includes(id) ? "" : "bad"}`));
}

/** @type {(partition: Partition) => HTMLElement} */
function inSync({ leader, replicas: all, isr }) {
  if (leader < 0) return badge("Offline", "dot bad");
  const behind = all.filter((id) => !isr.includes(id));
  return behind.length > 0 ? badge(`${isr.length} of ${all.length}, without ${behind.join(", ")}`, "dot warn") : badge(`${isr.length} of ${all.length}`, "dot good");
}

/** @type {(p: Partition) => bigint | null} */
const messages = (p) => (p.start === null || p.end === null ? null : BigInt(p.end) - BigInt(p.start));

/** @type {(name: string) => Table<Partition>} */
function partitionTable(name) {
  return new Table({
    key: (p) => p.partition,
    none: () => empty("topics", "No partitions", "The topic is still being created."),
    columns: [
      { title: "Partition", order: (p) => p.partition, cell: (p) => h("a", { class: "opens", href: href("topic", { name, partition: p.partition }) }, String(p.partition)) },
      { title: "Leader", order: (p) => p.leader, cell: (p) => (p.leader < 0 ? "None" : `Broker ${p.leader}`) },
      { title: "Replicas", cell: replicas },
      { title: "In sync", order: (p) => p.isr.length, cell: inSync },
      { title: "Start offset", style: "number", order: (p) => exact(p.start), cell: (p) => count(p.start) },
      { title: "End offset", style: "number", order: (p) => exact(p.end), cell: (p) => count(p.end) },
      { title: "Messages", style: "number", order: (p) => exact(messages(p)), cell: (p) => count(messages(p)) },
      { title: "Size", style: "number", order: (p) => exact(p.bytes), cell: (p) => bytes(p.bytes) },
    ],
  });
}

/** @type {(view: import("../lib/route.js").View) => void} */
export function render(view) {
  const name = view.params.get("name") ?? "";
  const tab = view.params.get("tab") ?? "messages";
  /** @type {TopicDetails | undefined} */
  let topic;
  /** @type {(() => void) | undefined} */
  let refreshMessages;

  const produced = () => {
    reload();
    refreshMessages?.();
  };
  const actions = h("div", { class: "row", hidden: true },
    button("Delete", "trash", () => deleteTopic(name)),
    button("Produce", "send", () => produce(topic, produced), "primary"));
  const summary = h("div");
  const tabs = h("nav", { class: "tabs", "aria-label": "Topic" }, [["messages", "Messages"], ["partitions", "Partitions"], ["configs", "Configuration"]].map(
    ([id, label]) => h("a", { href: href("topic", { name, tab: id }), "aria-current": id === tab && "page" }, label)));
  const content = { ...view, root: h("div", { class: "stack" }) };
  const partitions = partitionTable(name);

  view.root.append(heading(name, { parent: ["topics", "Topics"], actions: [actions] }));
  const reload = poll(view, 3000, async () => {
    const first = !topic;
    topic = await api("GET", "console/topic", { query: { name }, signal: view.signal });
    actions.hidden = topic.internal;
    refill(summary, figures([
      ["Messages", count(topic.messages)], ["Size", bytes(topic.bytes)], ["Partitions", count(topic.partitions)],
      ["Replicas", count(topic.replicas)], ["Status", topicHealth(topic)],
    ]));
    if (tab === "partitions") partitions.show(topic.details);
    if (!first) return;
    if (tab === "partitions") content.root.append(partitions.element);
    else if (tab === "configs") renderConfigs(content, name);
    else refreshMessages = renderMessages(content, topic);
  }, summary, tabs, content.root);
}
