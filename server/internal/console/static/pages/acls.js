import { api } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { ask, field, fields, input, select } from "../lib/form.js";
import { words } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { Table } from "../lib/table.js";
import { badge, button, empty, heading, iconButton, muted } from "../lib/ui.js";

/** @typedef {{principal: string, host: string, permission: string, operation: string, resource_type: string, resource_name: string, pattern: string}} Acl */

/** @type {(names: string) => [string, string][]} */
const options = (names) => names.split(" ").map((name) => [name, words(name)]);

/** @type {(acl: Acl) => string} */
function sentence({ principal, host, permission, operation, resource_type, resource_name, pattern }) {
  const what = `${words(resource_type).toLowerCase()} ${resource_name}${pattern === "PREFIXED" ? " (a prefix)" : ""}`;
  return `${words(permission)} ${principal} to ${words(operation).toLowerCase()} on ${what}, from ${host === "*" ? "any host" : host}`;
}

/** @type {(reload: () => Promise<void>) => void} */
function createAcl(reload) {
  const name = input("resource_name", { required: true, placeholder: "orders, or * for all" });
  const change = ({ target }) => {
    if (target.value === "CLUSTER" || name.readOnly) name.value = target.value === "CLUSTER" ? "kafka-cluster" : "";
    name.readOnly = target.value === "CLUSTER";
  };
  ask({ title: "Create an ACL", action: "Create ACL" }, [
    fields(field("Principal", input("principal", { required: true, pattern: ".+:.+", title: "A type and a name, such as User:alice", placeholder: "User:alice" })),
      field("From host", input("host", { required: true, value: "*" }))),
    fields(field("Permission", select("permission", options("ALLOW DENY"))),
      field("Operation", select("operation", options("READ WRITE CREATE DELETE ALTER DESCRIBE DESCRIBE_CONFIGS ALTER_CONFIGS CLUSTER_ACTION IDEMPOTENT_WRITE CREATE_TOKENS DESCRIBE_TOKENS ALL")))),
    fields(field("Resource", select("resource_type", options("TOPIC GROUP TRANSACTIONAL_ID CLUSTER DELEGATION_TOKEN USER"), "TOPIC", { change })),
      field("Match", select("pattern", [["LITERAL", "The exact name"], ["PREFIXED", "Names that start so"]]))),
    field("Name", name),
  ], async (data) => {
    await api("POST", "console/acls", { body: Object.fromEntries([...data].map(([key, value]) => [key, value.trim()])) });
    await reload();
    return "Created the ACL.";
  });
}

/** @type {(view: import("../lib/route.js").View) => void} */
export function render(view) {
  let enabled = true;
  const remove = (acl) => ask({ title: "Delete this ACL?", action: "Delete ACL", danger: true },
    [h("p", {}, `${sentence(acl)}.`), h("p", { class: "muted" }, "This takes effect at once, also for clients that are connected.")],
    async () => {
      await api("DELETE", "console/acls", { body: acl });
      await reload();
      return "Deleted the ACL.";
    });
  /** @type {Table<Acl>} */
  const table = new Table({
    key: (acl) => JSON.stringify(acl),
    filter: { label: "Filter by principal or resource", text: sentence },
    none: () => (enabled
      ? empty("acls", "No ACLs yet", "Until there are some, only super users have access, unless allow.everyone.if.no.acl.found is set.")
      : empty("acls", "ACLs are off", "Every client may do everything. To turn them on, start the broker with this setting.", "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer")),
    columns: [
      { title: "Principal", style: "wrap", order: (a) => a.principal, cell: (a) => a.principal },
      { title: "Permission", order: (a) => a.permission, cell: (a) => badge(words(a.permission), a.permission === "ALLOW" ? "good" : "bad") },
      { title: "Operation", order: (a) => a.operation, cell: (a) => words(a.operation) },
      { title: "Resource", order: (a) => a.resource_type, cell: (a) => words(a.resource_type) },
      { title: "Name", style: "wrap", order: (a) => a.resource_name, cell: (a) => [h("code", {}, a.resource_name), a.pattern === "PREFIXED" && badge("Prefix")] },
      { title: "Host", order: (a) => a.host, cell: (a) => (a.host === "*" ? muted("Any") : a.host) },
      { title: "", cell: (a) => h("div", { class: "row end" }, iconButton(`Delete: ${sentence(a)}`, "trash", () => remove(a))) },
    ],
  });
  const create = Object.assign(button("Create ACL", "plus", () => createAcl(reload), "primary"), { hidden: true });
  view.root.append(heading("ACLs", { about: "Who may do what. A denial outweighs any permission.", actions: [create] }));
  const reload = poll(view, 10_000, async () => {
    /** @type {{enabled: boolean, acls: Acl[]}} */
    const answer = await api("GET", "console/acls", { signal: view.signal });
    enabled = answer.enabled;
    create.hidden = !enabled;
    table.show(answer.acls);
  }, table.element);
}
