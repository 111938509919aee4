// A topic's configuration.
import { api } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { ask, field, input } from "../lib/form.js";
import { bytes, duration } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { Table } from "../lib/table.js";
import { badge, empty, iconButton, muted, notice } from "../lib/ui.js";

/** @typedef {{name: string, value: string | null, source: "topic" | "broker" | "default"}} Config */

/** @type {(config: Config) => string} What a number of milliseconds or bytes comes to. */
function meaning({ name, value }) {
  const n = Number(value);
  if (n >= 2 ** 62 || (n === -1 && name.startsWith("retention."))) return "no limit";
  if (n >= 1000 && name.endsWith(".ms")) return duration(n);
  return n >= 1000 && name.endsWith(".bytes") ? bytes(n) : "";
}

/** @type {(name: string) => import("../lib/dom.js").Child} */
function warning(name) {
  return /^(retention\.|cleanup\.policy$)/.test(name) && notice("warn", "This can delete messages.", "The broker removes whatever the new value does not keep.");
}

/** @type {(view: import("../lib/route.js").View, topic: string) => void} */
export function renderConfigs(view, topic) {
  /** @type {(name: string, value: string | null) => Promise<string>} */
  const save = async (name, value) => {
    await api("PUT", "console/config", { body: { topic, name, value } });
    await reload();
    return `${value === null ? "Reset" : "Saved"} ${name}.`;
  };
  const edit = (name) => ask({ title: `Change ${name}`, action: "Save" },
    [field("Value", input("value", { value: configs.find((config) => config.name === name).value ?? "" })), warning(name)],
    (data) => save(name, data.get("value").trim()));
  const reset = (name) => ask({ title: `Reset ${name}?`, action: "Reset", danger: true },
    [h("p", {}, "The topic goes back to the broker's value."), warning(name)], () => save(name, null));

  /** @type {Config[]} */
  let configs = [];
  /** @type {Table<Config>} */
  const table = new Table({
    key: (config) => config.name,
    filter: { label: "Filter settings", text: (config) => config.name },
    none: () => empty("topics", "No settings", "The broker lists none for this topic."),
    columns: [
      { title: "Setting", order: (c) => c.name, cell: (c) => h("code", {}, c.name) },
      { title: "Value", style: "wide", cell: (c) => [c.value ? h("code", {}, c.value) : muted("Not set"), meaning(c) && badge(meaning(c))] },
      { title: "Set by", order: (c) => c.source, cell: (c) => (c.source === "topic" ? badge("This topic", "accent") : muted(c.source === "broker" ? "Broker" : "Default")) },
      { title: "", cell: ({ name, source }) => h("div", { class: "row end" },
        source === "topic" && iconButton(`Reset ${name}`, "refresh", () => reset(name)), iconButton(`Change ${name}`, "edit", () => edit(name))) },
    ],
  });
  const reload = poll(view, 10_000, async () => {
    configs = await api("GET", "console/configs", { query: { topic }, signal: view.signal });
    table.show(configs.toSorted((a, b) => Number(b.source === "topic") - Number(a.source === "topic")));
  }, table.element);
}
