import { api } from "../lib/api.js";
import { Chart, record } from "../lib/chart.js";
import { fill, h, refill } from "../lib/dom.js";
import { bytes, compact, count } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { href } from "../lib/route.js";
import { Table } from "../lib/table.js";
import { badge, empty, figures, heading, meter, muted, notice, topicLink } from "../lib/ui.js";

/** @typedef {import("../lib/ui.js").Partition} Partition */
/** @typedef {{id: number, address: string, rack: string, up: boolean, leaders: number, replicas: number}} Broker */
/** @typedef {{healthy: boolean, cluster_id: string, controller: number | null, brokers: Broker[], topics: number, partitions: number, offline: Partition[], under_replicated: Partition[], problems: string[]}} Health */
/** @typedef {{bytes_in: number, bytes_out: number, records_in: number}} Counters */
/** @typedef {{time_ms: number, brokers: number[], total: Counters, topics: Record<string, Counters>}} Traffic */

const busiestShown = 5;
// Kept while the user looks at other pages.
/** @type {import("../lib/chart.js").Point[]} */
const bytePoints = [];
/** @type {import("../lib/chart.js").Point[]} */
const messagePoints = [];

/** @type {(n: number) => string} */
const byteRate = (n) => `${bytes(n)}/s`;

/** @type {(before: Traffic, after: Traffic) => (Counters & {name: string})[]} Each topic's rates. A counter falls when a broker restarts. */
function rates(before, after) {
  const seconds = (after.time_ms - before.time_ms) / 1000;
  const earlier = new Map(Object.entries(before.topics));
  return Object.entries(after.topics).map(([name, counters]) => {
    const rate = (key) => Math.max(0, counters[key] - (earlier.get(name)?.[key] ?? 0)) / seconds;
    return { name, bytes_in: rate("bytes_in"), bytes_out: rate("bytes_out"), records_in: rate("records_in") };
  });
}

/** @type {(health: Health) => import("../lib/dom.js").Child[]} */
function summary({ healthy, problems, brokers, topics, partitions, under_replicated, offline }) {
  const up = brokers.filter((broker) => broker.up).length;
  return [
    !healthy && notice(offline.length > 0 ? "bad" : "warn", "The cluster needs attention.", `${problems.join(" ")} `, h("a", { href: href("doctor") }, "See if clients are stuck")),
    figures([
      ["Brokers up", `${up} of ${brokers.length}`, up < brokers.length && "warn"],
      ["Topics", [count(topics), muted(" with internal ones")]],
      ["Partitions", count(partitions)],
      ["Under-replicated", count(under_replicated.length), under_replicated.length > 0 && "warn"],
      ["Offline", count(offline.length), offline.length > 0 && "bad"],
    ]),
  ];
}

/** @type {(health: () => Health) => Table<Broker>} */
function brokerTable(health) {
  return new Table({
    title: "Brokers",
    key: (broker) => broker.id,
    none: () => empty("overview", "No brokers", "None has registered yet."),
    columns: [
      { title: "Id", cell: (b) => String(b.id) },
      { title: "Status", cell: (b) => [b.up ? badge("Up", "dot good") : badge("Down", "dot bad"), b.id === health().controller && badge("Controller", "info")] },
      { title: "Address", style: "wide", cell: (b) => [h("code", {}, b.address), b.rack && badge(`Rack ${b.rack}`)] },
      { title: "Replicas", style: "number", cell: (b) => count(b.replicas) },
      { title: "Leaders", style: "number", cell: (b) => [count(b.leaders), meter(b.leaders, health().partitions)] },
    ],
  });
}

/** @type {() => Table<Counters & {name: string}>} */
const busiestTable = () => new Table({
  title: "Busiest topics",
  key: (topic) => topic.name,
  none: () => empty("doctor", "No traffic right now", "Topics appear here while clients write or read."),
  columns: [
    { title: "Topic", style: "wide", cell: (t) => topicLink(t.name) },
    { title: "Messages in", style: "number", cell: (t) => `${compact(t.records_in)}/s` },
    { title: "In", style: "number", cell: (t) => byteRate(t.bytes_in) },
    { title: "Out", style: "number", cell: (t) => byteRate(t.bytes_out) },
  ],
});

/** @type {(topic: Counters) => number} */
const load = (topic) => topic.bytes_in + topic.bytes_out;

/** @type {(view: import("../lib/route.js").View) => void} */
export function render(view) {
  const { root, signal } = view;
  /** @type {Health | undefined} */
  let health;
  /** @type {Traffic | undefined} */
  let last;
  const [about, status, scope] = [h("span", {}, "\u00a0"), h("div"), h("div", { class: "stack" })];
  const top = h("div", { class: "stack" });
  const throughput = new Chart("Throughput", [{ name: "In", tone: "accent" }, { name: "Out", tone: "info" }], byteRate, signal);
  const messages = new Chart("Messages", [{ name: "In", tone: "accent" }], (n) => `${compact(n)}/s`, signal);
  const [brokers, busiest] = [brokerTable(() => health), busiestTable()];
  busiest.show([]);

  root.append(heading("Overview", { about, actions: [status] }));
  poll(view, 3000, async () => {
    try {
      health = await api("GET", "console/health", { signal });
    } catch (error) {
      fill(status, badge("Unknown", "dot large"));
      throw error;
    }
    refill(about, "Cluster ", h("code", {}, health.cluster_id));
    refill(status, health.healthy ? badge("Healthy", "dot large good") : badge("Degraded", "dot large warn"));
    refill(top, ...summary(health));
    brokers.show(health.brokers);
  }, top, h("div", { class: "pair" }, throughput.element, messages.element), scope, brokers.element, busiest.element);

  // A broker that is away is reported once, by the poll above.
  poll({ signal, root: h("div") }, 1000, async () => {
    /** @type {Traffic} */
    const traffic = await api("GET", "traffic", { signal });
    if (last && traffic.time_ms > last.time_ms) {
      const topics = rates(last, traffic);
      const total = (key) => topics.reduce((n, topic) => n + topic[key], 0);
      record(bytePoints, { at: traffic.time_ms, values: [total("bytes_in"), total("bytes_out")] });
      record(messagePoints, { at: traffic.time_ms, values: [total("records_in")] });
      busiest.show(topics.filter((topic) => load(topic) > 0).toSorted((a, b) => load(b) - load(a)).slice(0, busiestShown));
    }
    last = traffic;
    throughput.show(bytePoints);
    messages.show(messagePoints);
    const elsewhere = health?.brokers.some((broker) => broker.up && !traffic.brokers.includes(broker.id));
    refill(scope, elsewhere && muted(`Traffic is that of broker ${traffic.brokers.join(", ")} only. Each of the others has a console of its own.`));
  });
}
