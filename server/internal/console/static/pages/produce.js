// The dialog that writes a message.
import { api, ApiError } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { ask, field, fields, input, select } from "../lib/form.js";
import { button, iconButton } from "../lib/ui.js";

/** @type {(data: FormData, name: "key" | "value") => import("../lib/payload.js").Payload} */
function payload(data, name) {
  const [text, format] = [data.get(name), data.get(`${name}-format`)];
  if (format === "null" || (format === "optional" && text === "")) return null;
  if (format !== "hex") return text;
  const digits = text.replace(/\s/g, "");
  if (digits.length % 2 === 1 || /[^\da-f]/i.test(digits)) throw new ApiError(400, `The ${name} is not hex. Write pairs of digits, such as 00 ff 1a.`);
  return { base64: btoa(digits.replace(/../g, (pair) => String.fromCharCode(Number.parseInt(pair, 16)))) };
}

/** @type {(count: number) => [string, string][]} */
export const partitionOptions = (count) => Array.from({ length: count }, (_, i) => [String(i), `Partition ${i}`]);

/** @type {(topic: import("./topics.js").Topic, done: () => void) => void} */
export function produce(topic, done) {
  const value = h("textarea", { name: "value", rows: 7, spellcheck: "false" });
  const headers = h("div", { class: "stack" });
  const addHeader = () => {
    const row = h("div", { class: "header-field" },
      input("header-key", { placeholder: "Name", "aria-label": "Header name", required: true }),
      input("header-value", { placeholder: "Value", "aria-label": "Header value" }),
      iconButton("Remove the header", "close", () => row.remove()));
    headers.append(row);
    row.firstChild.focus();
  };
  ask({ title: `Produce to ${topic.name}`, action: "Produce" }, [
    field("Key", input("key", { placeholder: "None" })),
    field("Value", value),
    fields(
      field("Key as", select("key-format", [["optional", "Text"], ["hex", "Hex"]])),
      field("Value as", select("value-format", [["text", "Text"], ["hex", "Hex"], ["null", "Null (tombstone)"]], "text",
        { change: ({ target }) => (value.disabled = target.value === "null") })),
      field("Partition", select("partition", [["", "By key"], ...partitionOptions(topic.partitions)]))),
    headers,
    h("div", {}, button("Add header", "plus", addHeader)),
  ], async (data) => {
    const values = data.getAll("header-value");
    const { partition, offset } = await api("POST", "console/produce", { body: {
      topic: topic.name,
      partition: data.get("partition") ? Number(data.get("partition")) : undefined,
      key: payload(data, "key"),
      value: payload(data, "value"),
      headers: data.getAll("header-key").map((key, i) => ({ key, value: values[i] })),
    } });
    done();
    return `Written to partition ${partition} at offset ${offset}.`;
  });
}
