import { api } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { ask, checkbox, field, fields, input, select } from "../lib/form.js";
import { bytes, count, exact, plural } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { go, href, remember } from "../lib/route.js";
import { Table } from "../lib/table.js";
import { badge, button, empty, heading, topicLink } from "../lib/ui.js";

/**
 * @typedef {object} Topic
 * @property {string} name Its name.
 * @property {boolean} internal Whether the brokers keep it for themselves.
 * @property {number} partitions The number of partitions.
 * @property {number} replicas The most replicas that a partition has.
 * @property {number} under_replicated Partitions with a replica out of sync.
 * @property {number} offline Partitions with no leader.
 * @property {import("../lib/format.js").Int64 | null} messages The offsets between start and end, if known.
 * @property {number | null} bytes The size of one copy, if known.
 */

/** @type {(topic: Topic) => HTMLElement} */
export function topicHealth({ offline, under_replicated }) {
  if (offline > 0) return badge(`${count(offline)} offline`, "dot bad");
  return under_replicated > 0 ? badge(`${count(under_replicated)} under-replicated`, "dot warn") : badge("Healthy", "dot good");
}

/** @type {(name: string) => HTMLElement} */
const number = (name) => input(name, { type: "number", min: 1, placeholder: "Broker's default" });

function createTopic() {
  const policies = [["", "Broker's default"], ["delete", "Delete old messages"], ["compact", "Keep the last of each key"], ["compact,delete", "Both"]];
  ask({ title: "Create a topic", action: "Create topic" }, [
    field("Name", input("name", { required: true }), "Up to 249 letters, digits, dots, underscores and hyphens."),
    fields(field("Partitions", number("partitions")), field("Replicas", number("replicas"))),
    field("Cleanup", select("cleanup", policies)),
  ], async (data) => {
    const name = data.get("name").trim();
    const configs = data.get("cleanup") ? { "cleanup.policy": data.get("cleanup") } : {};
    await api("POST", "console/topics", { body: { name, partitions: Number(data.get("partitions")), replicas: Number(data.get("replicas")), configs } });
    go(href("topic", { name }));
    return `Created ${name}.`;
  });
}

/** @type {(view: import("../lib/route.js").View) => void} */
export function render(view) {
  /** @type {Topic[]} */
  let topics = [];
  let internal = view.params.has("internal");
  const total = h("span", { class: "muted push" });
  const show = () => {
    const listed = topics.filter((topic) => internal || !topic.internal);
    table.show(listed);
    fill(total, `${plural(listed.length, "topic")}, ${plural(listed.reduce((n, topic) => n + topic.partitions, 0), "partition")}`);
  };
  const toggle = ({ target }) => {
    internal = target.checked;
    remember({ internal: internal ? 1 : null });
    show();
  };
  /** @type {Table<Topic>} */
  const table = new Table({
    key: (topic) => topic.name,
    filter: { label: "Filter topics", text: (topic) => topic.name },
    tools: [checkbox("internal", "Internal topics", { checked: internal, change: toggle }), total],
    none: () => empty("topics", "No topics yet", "Create one here or from a terminal. With ACLs on, only those that you may describe are listed.", "klamm topic create orders --partitions 3"),
    columns: [
      { title: "Name", style: "wide", order: (t) => t.name, cell: (t) => [topicLink(t.name), t.internal && badge("Internal")] },
      { title: "Status", order: (t) => -(t.offline * 1e6 + t.under_replicated), cell: topicHealth },
      { title: "Partitions", style: "number", order: (t) => t.partitions, cell: (t) => count(t.partitions) },
      { title: "Replicas", style: "number", order: (t) => t.replicas, cell: (t) => count(t.replicas) },
      { title: "Messages", style: "number", order: (t) => exact(t.messages), cell: (t) => count(t.messages) },
      { title: "Size", style: "number", order: (t) => exact(t.bytes), cell: (t) => bytes(t.bytes) },
    ],
  });
  view.root.append(heading("Topics", { actions: [button("Create topic", "plus", createTopic, "primary")] }));
  poll(view, 5000, async () => {
    topics = await api("GET", "console/topics", { signal: view.signal });
    show();
  }, table.element);
}
