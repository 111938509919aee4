import { api } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { time } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { badge, button, command, empty, heading } from "../lib/ui.js";

/** @typedef {{kind: string, subject: string, problem: string, advice: string, command?: string}} Finding */

/** @type {Record<string, [label: string, tone: string]>} */
const kinds = {
  "no-connection": ["No connection", "bad"],
  "advertised-address": ["Advertised address", "bad"],
  tls: ["TLS", "bad"],
  login: ["Failed login", "bad"],
  "missing-acl": ["Missing ACL", "bad"],
  "offline-partition": ["Offline partition", "bad"],
  "under-min-isr": ["Too few replicas", "bad"],
  "open-transaction": ["Open transaction", "warn"],
  rebalancing: ["Rebalancing", "warn"],
  "client-error": ["Client error", "warn"],
};

/** @type {(finding: Finding) => HTMLElement} */
function card(finding) {
  const [label, tone] = kinds[finding.kind] ?? [finding.kind, "warn"];
  return h("article", { class: "card padded stack finding" },
    h("div", { class: "row" }, badge(label, `dot ${tone}`), h("h2", {}, finding.subject)),
    h("p", {}, finding.problem),
    h("p", { class: "muted" }, h("strong", {}, "What to do: "), finding.advice),
    finding.command && command(finding.command));
}

/** @type {(view: import("../lib/route.js").View) => void} */
export function render(view) {
  const checked = h("span", { class: "muted", role: "status" });
  const content = h("div", { class: "stack" });
  view.root.append(heading("Why is my client stuck?", {
    about: "Checks addresses, partitions, groups and transactions, and the errors that clients have met lately.",
    actions: [checked, button("Check again", "refresh", () => reload())],
  }));
  const reload = poll(view, 0, async () => {
    fill(checked, "Checking…");
    /** @type {{findings: Finding[], skipped: string[]}} */
    const { findings, skipped } = await api("GET", "console/doctor", { signal: view.signal }).finally(() => fill(checked));
    fill(checked, `Checked at ${time(Date.now()).slice(11, 19)}`);
    fill(content,
      findings.map(card),
      findings.length === 0 && h("div", { class: "card" },
        empty("good", "Nothing found", "If a client is still stuck, run the same checks from its machine, with its settings.", "klamm doctor -b HOST:PORT --command-config client.properties")),
      skipped.length > 0 && h("section", { class: "card" }, h("header", {}, h("h2", {}, "Not checked")), h("ul", {}, skipped.map((reason) => h("li", {}, reason)))));
  }, content);
}
