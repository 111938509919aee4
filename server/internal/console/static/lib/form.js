// Fields, and the dialogs that hold them.
import { ApiError } from "./api.js";
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { button, failure, toast } from "./ui.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./dom.js").Attributes} Attributes */

/** @type {(label: string, control: HTMLElement, hint?: Child) => HTMLElement} */
export const field = (label, control, hint) => h("label", { class: "field" }, h("span", {}, label), control, hint && h("small", {}, hint));

/** @type {(...list: HTMLElement[]) => HTMLElement} Fields side by side. */
export const fields = (...list) => h("div", { class: "fields" }, list);

/** @type {(name: string, attributes?: Attributes) => HTMLInputElement} */
export const input = (name, attributes) => h("input", { name, autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });

/** @type {(name: string, options: [value: string, label: string][], chosen?: string | null, attributes?: Attributes) => HTMLSelectElement} */
export function select(name, options, chosen, attributes) {
  return h("select", { name, ...attributes }, options.map(([value, label]) => h("option", { value, selected: value === chosen }, label)));
}

/** @type {(name: string, label: string, attributes?: Attributes) => HTMLElement} */
export const checkbox = (name, label, attributes) => h("label", { class: "check" }, h("input", { type: "checkbox", name, ...attributes }), label);

/** @type {(name: string, label: string, attributes: Attributes) => HTMLElement} */
export function searchBox(name, label, attributes) {
  return h("div", { class: "search" }, icon("search"), input(name, { type: "search", placeholder: label, "aria-label": label, ...attributes }));
}

/**
 * Makes a form that shows why it could not be submitted, and keeps what was typed.
 * @param {Child[]} content The fields.
 * @param {HTMLElement} actions Holds the submit button.
 * @param {(data: FormData) => Promise<void>} submit Does the work.
 * @returns {HTMLFormElement} The form.
 */
export function form(content, actions, submit) {
  const problem = h("div", { class: "stack" });
  const element = h("form", { class: "stack" }, content, problem, actions);
  let busy = false;
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (busy) return;
    busy = true;
    try {
      await submit(new FormData(element));
    } catch (error) {
      if (!(error instanceof ApiError)) reportError(error);
      fill(problem, failure(error));
    }
    busy = false;
  });
  return element;
}

/** @type {(label: string, style: string, content: Node) => HTMLDialogElement} Opens a dialog, which is removed when it closes. */
export function modal(label, style, content) {
  const dialog = h("dialog", { class: style, "aria-label": label, close: () => dialog.remove() }, content);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * Asks for input or for consent, in a dialog. Without a field, Cancel has the focus.
 * @param {{title: string, action: string, danger?: boolean}} labels The title, and the submit button's label and look.
 * @param {Child[]} content The fields, or an explanation.
 * @param {(data: FormData) => Promise<string>} submit Does the work, and says what was done.
 */
export function ask({ title, action, danger }, content, submit) {
  const actions = h("div", { class: "row end" },
    button("Cancel", null, () => dialog.close()),
    h("button", { type: "submit", class: `button ${danger ? "danger" : "primary"}` }, action));
  const dialog = modal(title, "", form([h("h2", {}, title), ...content], actions, async (data) => {
    const done = await submit(data);
    dialog.close();
    toast(done);
  }));
}
