import { api } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { ask, field, fields, input, select } from "../lib/form.js";
import { bytes } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { Table } from "../lib/table.js";
import { badge, button, empty, heading, iconButton, muted } from "../lib/ui.js";

/** @typedef {{entity: Record<string, string | null>, key: string, value: number | string}} Quota A null name is the default of its type. */

/** @type {Record<string, {label: string, unit: string, format: (n: number) => string}>} */
const limits = {
  producer_byte_rate: { label: "Produce rate", unit: "bytes a second", format: (n) => `${bytes(n)}/s` },
  consumer_byte_rate: { label: "Consume rate", unit: "bytes a second", format: (n) => `${bytes(n)}/s` },
  request_percentage: { label: "Request time", unit: "% of a thread", format: (n) => `${n}%` },
  controller_mutation_rate: { label: "Partition changes", unit: "a second", format: (n) => `${n}/s` },
  connection_creation_rate: { label: "New connections", unit: "a second, by address", format: (n) => `${n}/s` },
};
const types = { user: "User", "client-id": "Client id", ip: "Address" };

/** @type {(quota: Quota) => string} */
const whom = ({ entity }) => Object.entries(entity).map(([type, name]) => `${types[type].toLowerCase()} ${name ?? "(default)"}`).join(" and ");

/** @type {(value?: number | string) => HTMLElement} */
const amount = (value) => input("value", { type: "number", min: 0, step: "any", required: true, value });

/** @type {(save: (quota: Quota) => Promise<string>) => void} */
function createQuota(save) {
  const names = Object.entries(types).map(([type, label]) => field(label, input(type, { placeholder: "The default" })));
  const reveal = (scope) => Object.keys(types).forEach((type, i) => (names[i].hidden = !scope.split(" ").includes(type)));
  reveal("user");
  const scopes = [["user", "A user"], ["client-id", "A client id"], ["user client-id", "A user's client id"], ["ip", "An address"]];
  ask({ title: "Set a quota", action: "Set quota" }, [
    field("Applies to", select("scope", scopes, "user", { change: ({ target }) => reveal(target.value) }), "With no name, it is the default for all that have no quota of their own."),
    fields(...names),
    field("Limit", select("key", Object.entries(limits).map(([key, { label, unit }]) => [key, `${label} (${unit})`]))),
    field("Value", amount()),
  ], (data) => save({
    entity: Object.fromEntries(data.get("scope").split(" ").map((type) => [type, data.get(type).trim() || null])),
    key: data.get("key"),
    value: Number(data.get("value")),
  }));
}

/** @type {(quota: Quota) => string} */
const about = (quota) => `${limits[quota.key].label} for ${whom(quota)}`;

/** @type {(quota: Quota, type: string) => import("../lib/dom.js").Child} */
const name = (quota, type) => (type in quota.entity ? quota.entity[type] ?? badge("Default") : muted("–"));

/** @type {(view: import("../lib/route.js").View) => void} */
export function render(view) {
  /** @type {(quota: Omit<Quota, "value"> & {value: number | null}) => Promise<string>} */
  const save = async (quota) => {
    await api("PUT", "console/quotas", { body: quota });
    await reload();
    return quota.value === null ? "Removed the quota." : "Set the quota.";
  };
  const edit = (quota) => ask({ title: about(quota), action: "Save" }, [field(`Value (${limits[quota.key].unit})`, amount(quota.value))],
    (data) => save({ ...quota, value: Number(data.get("value")) }));
  const remove = (quota) => ask({ title: "Remove this quota?", action: "Remove quota", danger: true }, [h("p", {}, `${about(quota)}.`)],
    () => save({ ...quota, value: null }));

  /** @type {Table<Quota>} */
  const table = new Table({
    key: (quota) => JSON.stringify(quota),
    filter: { label: "Filter quotas", text: about },
    none: () => empty("quotas", "No quotas", "A quota slows down a user or a client that goes over its rate, so that others keep their share."),
    columns: [
      ...Object.entries(types).map(([type, title]) => ({ title, style: "clip", order: (q) => q.entity[type] ?? "", cell: (q) => name(q, type) })),
      { title: "Limit", order: (q) => q.key, cell: (q) => h("span", { title: q.key }, limits[q.key].label) },
      { title: "Value", style: "number", order: (q) => Number(q.value), cell: (q) => limits[q.key].format(Number(q.value)) },
      { title: "", cell: (q) => h("div", { class: "row end" }, iconButton(`Change: ${about(q)}`, "edit", () => edit(q)), iconButton(`Remove: ${about(q)}`, "trash", () => remove(q))) },
    ],
  });
  view.root.append(heading("Quotas", { about: "Each broker applies these limits by itself.", actions: [button("Set quota", "plus", () => createQuota(save), "primary")] }));
  const reload = poll(view, 10_000, async () => table.show(await api("GET", "console/quotas", { signal: view.signal })), table.element);
}
