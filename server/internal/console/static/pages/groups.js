import { api } from "../lib/api.js";
import { record } from "../lib/chart.js";
import { h, refill } from "../lib/dom.js";
import { count, exact, words } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { href } from "../lib/route.js";
import { Table } from "../lib/table.js";
import { badge, empty, heading, incomplete, meter, muted, topicLink } from "../lib/ui.js";

/** @typedef {import("../lib/format.js").Int64} Int64 */
/** @typedef {{name: string, type: string, state: string, coordinator: number}} GroupSummary */
/** @typedef {GroupSummary & {members: number, topics: string[], lag: Int64 | null}} GroupRow */

const shownTopics = 3;

/** @type {Map<string, import("../lib/chart.js").Point[]>} The lag of each group, as far as this tab has seen it. */
const histories = new Map();

/** @type {(name: string, lag: Int64 | bigint | null) => import("../lib/chart.js").Point[]} Returns the group's history. */
export function recordLag(name, lag) {
  const points = histories.get(name) ?? [];
  histories.set(name, points);
  if (lag !== null) record(points, { at: Date.now(), values: [Number(lag)] });
  return points;
}

/** @type {(state: string) => HTMLElement} */
export const groupState = (state) => badge(words(state), `dot ${{ Stable: "good", Empty: "", Dead: "" }[state] ?? "warn"}`);

/** @type {(name: string) => string} */
export const groupTitle = (name) => name || "(no name)";

/** @type {(group: GroupRow) => import("../lib/dom.js").Child[]} */
function topicNames({ topics }) {
  if (topics.length === 0) return [muted("None")];
  const links = topics.slice(0, shownTopics).flatMap((topic, i) => [i > 0 && ", ", topicLink(topic)]);
  return [h("span", { class: "muted plain" }, links, topics.length > shownTopics && ` and ${count(topics.length - shownTopics)} more`)];
}

/** @type {(view: import("../lib/route.js").View) => void} */
export function render(view) {
  let worst = 0;
  /** @type {Table<GroupRow>} */
  const table = new Table({
    key: (group) => group.name,
    filter: { label: "Filter by group or topic", text: (group) => `${group.name} ${group.topics.join(" ")}` },
    none: () => empty("groups", "No groups yet", "A group appears when a consumer joins it. With ACLs on, only those that you may describe are listed.", "klamm consume orders --group billing"),
    columns: [
      { title: "Name", style: "wrap", order: (g) => g.name, cell: (g) => h("a", { href: href("group", { name: g.name }) }, groupTitle(g.name)) },
      { title: "State", order: (g) => g.state, cell: (g) => groupState(g.state) },
      { title: "Type", order: (g) => g.type, cell: (g) => words(g.type) },
      { title: "Topics", style: "wrap", cell: topicNames },
      { title: "Members", style: "number", order: (g) => g.members, cell: (g) => count(g.members) },
      { title: "Lag", style: "number", order: (g) => exact(g.lag), cell: (g) => [count(g.lag), meter(Number(g.lag), worst, "info")] },
    ],
  });
  const gap = h("div", { class: "stack" });
  view.root.append(heading("Groups", { about: "Classic, consumer and share groups. Lag is the number of messages that a group has yet to finish." }));
  poll(view, 3000, async () => {
    /** @type {{groups: GroupRow[], gap: string}} */
    const answer = await api("GET", "console/groups", { signal: view.signal });
    const names = new Set(answer.groups.map((group) => group.name));
    for (const name of histories.keys()) if (!names.has(name)) histories.delete(name);
    for (const { name, lag } of answer.groups) recordLag(name, lag);
    worst = answer.groups.reduce((most, { lag }) => Math.max(most, Number(lag)), 0);
    refill(gap, incomplete(answer.gap));
    table.show(answer.groups);
  }, gap, table.element);
}
