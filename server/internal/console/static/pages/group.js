import { api } from "../lib/api.js";
import { Chart } from "../lib/chart.js";
import { h, refill } from "../lib/dom.js";
import { ask } from "../lib/form.js";
import { compact, count, exact, plural, sum, words } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { go, href } from "../lib/route.js";
import { Table } from "../lib/table.js";
import { badge, button, empty, figures, heading, incomplete, meter, muted, partitionList, topicLink } from "../lib/ui.js";
import { groupState, groupTitle, recordLag } from "./groups.js";

/** @typedef {import("../lib/format.js").Int64 | null} Offset */
/** @typedef {import("../lib/ui.js").Partition} Partition */
/** @typedef {{id: string, instance_id: string | null, client_id: string, host: string, partitions: Partition[]}} Member */
/** @typedef {Partition & {offset: Offset, end: Offset, lag: Offset, members: string[]}} PartitionLag */
/** @typedef {import("./groups.js").GroupSummary & {assignor: string, members: Member[], partitions: PartitionLag[], gap: string}} Group */

/** @type {(name: string) => void} */
function deleteGroup(name) {
  ask({ title: `Delete ${groupTitle(name)}?`, action: "Delete group", danger: true },
    [h("p", {}, "Its offsets are deleted for good. A consumer that joins later starts as if the group were new. A group with members cannot be deleted.")],
    async () => {
      await api("DELETE", "console/group", { query: { name } });
      go(href("groups"));
      return "Deleted the group.";
    });
}

/** @type {() => Table<Member>} */
const memberTable = () => new Table({
  title: "Members",
  key: (member) => member.id,
  none: () => empty("groups", "No members", "No consumer of this group is running. Its offsets are kept."),
  columns: [
    { title: "Client id", style: "wrap", order: (m) => m.client_id, cell: (m) => [m.client_id, " ", m.instance_id !== null && badge(`Static: ${m.instance_id}`)] },
    { title: "Host", order: (m) => m.host, cell: (m) => m.host },
    { title: "Member id", style: "wrap", order: (m) => m.id, cell: (m) => h("code", { class: "muted" }, m.id) },
    { title: "Assigned partitions", style: "wrap", order: (m) => m.partitions.length, cell: (m) => partitionList(m.partitions) },
  ],
});

/** @type {(p: PartitionLag) => import("../lib/dom.js").Child} */
const offset = (p) => (p.offset === null ? "–" : h("a", { href: href("topic", { name: p.topic, partition: p.partition, from: "offset", offset: p.offset }), title: "Show the messages from here on" }, count(p.offset)));

/** @type {(view: import("../lib/route.js").View) => void} */
export function render(view) {
  const name = view.params.get("name") ?? "";
  /** @type {Map<string, string>} */
  let clientIds = new Map();
  let worst = 0;
  const readers = ({ members }) => (members.length === 1 ? clientIds.get(members[0]) : members.length > 0 ? plural(members.length, "member") : muted("Nobody"));
  /** @type {Table<PartitionLag>} */
  const partitions = new Table({
    title: "Partitions",
    key: (p) => `${p.topic}/${p.partition}`,
    none: () => empty("topics", "No partitions", "The group has no assignment, and has committed no offsets."),
    columns: [
      { title: "Topic", style: "clip", order: (p) => p.topic, cell: (p) => topicLink(p.topic) },
      { title: "Partition", style: "number", order: (p) => p.partition, cell: (p) => String(p.partition) },
      { title: "Read by", style: "wide", cell: readers },
      { title: "Group's offset", style: "number", order: (p) => exact(p.offset), cell: offset },
      { title: "End offset", style: "number", order: (p) => exact(p.end), cell: (p) => count(p.end) },
      { title: "Lag", style: "number", order: (p) => exact(p.lag), cell: (p) => [count(p.lag), meter(Number(p.lag), worst, "info")] },
    ],
  });
  const members = memberTable();
  const summary = h("div", { class: "stack" });
  const chart = new Chart("Lag over time", [{ name: "Messages", tone: "info" }], compact, view.signal);

  view.root.append(heading(groupTitle(name), { parent: ["groups", "Groups"], actions: [button("Delete", "trash", () => deleteGroup(name))] }));
  poll(view, 2000, async () => {
    /** @type {Group} */
    const group = await api("GET", "console/group", { query: { name }, signal: view.signal });
    const lag = sum(group.partitions.map((p) => p.lag));
    clientIds = new Map(group.members.map((member) => [member.id, member.client_id]));
    worst = group.partitions.reduce((most, p) => Math.max(most, Number(p.lag)), 0);
    refill(summary, incomplete(group.gap), figures([
      ["Lag", count(lag)], ["Members", count(group.members.length)], ["Type", words(group.type)],
      ["Assignor", group.assignor || "–"], ["Coordinator", `Broker ${group.coordinator}`], ["State", groupState(group.state)],
    ]));
    chart.show(recordLag(name, lag));
    members.show(group.members);
    partitions.show(group.partitions);
  }, summary, chart.element, members.element, partitions.element);
}
