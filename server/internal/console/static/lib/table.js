import { fill, h, refill } from "./dom.js";
import { searchBox } from "./form.js";
import { count } from "./format.js";
import { current, remember } from "./route.js";
import { empty, iconButton } from "./ui.js";

/** @typedef {import("./dom.js").Child} Child */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title The heading. A column of buttons has an empty one.
 * @property {(row: Row) => Child | Child[]} cell A click on a row follows its link of the class "opens".
 * @property {(row: Row) => string | number | bigint} [order] Makes the column sortable.
 * @property {"number" | "wide" | "clip" | "wrap"} [style] How the cells are laid out.
 */

/**
 * @template Row
 * @typedef {object} Options
 * @property {Column<Row>[]} columns The columns.
 * @property {(row: Row) => string | number} key Tells rows apart.
 * @property {() => Node} none What to show when there are no rows.
 * @property {string} [title] The card's heading.
 * @property {{label: string, text: (row: Row) => string}} [filter] Adds a filter. It, the order and the page are then kept in the address.
 * @property {Child[]} [tools] More controls for the header.
 * @property {HTMLElement} [footer] Replaces paging: every row is shown.
 */

const pageSize = 100;
const collator = new Intl.Collator("en", { numeric: true });

/** @type {(a: string | number | bigint, b: string | number | bigint) => number} */
const compare = (a, b) => (typeof a === "string" ? collator.compare(a, b) : Number(a > b) - Number(a < b));

/** @type {(event: MouseEvent) => void} */
function openRow({ target }) {
  if (!target.closest("a, button") && getSelection().isCollapsed) target.closest("tr").querySelector("a.opens")?.click();
}

/**
 * A card with a table. New data changes only the cells that differ, so that focus and selection stay.
 * @template Row
 */
export class Table {
  /** @type {Row[]} */
  #rows = [];
  /** @type {Map<string | number, HTMLTableRowElement>} */
  #shown = new Map();
  #options;
  #state;
  #headings;
  #body = h("tbody", { click: openRow });
  #table;
  #none = h("div");
  #range = h("span");
  #previous = iconButton("Previous page", "back", () => this.#turn(-1));
  #next = iconButton("Next page", "next", () => this.#turn(1));
  #pager = h("footer", { hidden: true }, this.#range, h("div", { class: "row push" }, this.#previous, this.#next));

  /** @param {Options<Row>} options What the table shows. */
  constructor(options) {
    const { columns, title, filter, tools = [], footer } = options;
    const params = filter ? current().params : new URLSearchParams();
    this.#options = options;
    this.#state = { filter: params.get("filter") ?? "", sort: params.get("sort") ?? "", page: Math.trunc(Number(params.get("page"))) || 1 };
    this.#headings = columns.map((column) => h("th", { scope: "col", class: column.style }, this.#heading(column)));
    this.#table = h("table", { hidden: true }, h("thead", {}, h("tr", {}, this.#headings)), this.#body);
    const header = [
      title && h("h2", {}, title),
      filter && searchBox("filter", filter.label, { value: this.#state.filter, input: ({ target }) => this.#change({ filter: target.value, page: 1 }) }),
      ...tools,
    ].filter(Boolean);
    this.element = h("section", { class: "card" },
      header.length > 0 && h("header", {}, header), h("div", { class: "scroll" }, this.#table, this.#none), footer ?? this.#pager);
  }

  /** @param {Row[]} rows All rows, in the order to use until the user picks one. */
  show(rows) {
    this.#rows = rows;
    this.#draw();
  }

  /** @type {(column: Column<Row>) => Child} */
  #heading({ title, order, style }) {
    if (!title) return h("span", { class: "unseen" }, "Actions");
    if (!order) return title;
    const [first, second] = style === "number" ? [`-${title}`, title] : [title, `-${title}`];
    return h("button", { type: "button", click: () => this.#change({ sort: this.#state.sort === first ? second : first, page: 1 }) }, title);
  }

  /** @type {(pages: number) => void} */
  #turn(pages) {
    this.#change({ page: this.#state.page + pages });
    this.element.scrollIntoView();
  }

  /** @type {(changes: {filter?: string, sort?: string, page?: number}) => void} */
  #change(changes) {
    const { filter, sort, page } = Object.assign(this.#state, changes);
    if (this.#options.filter) remember({ filter: filter || null, sort: sort || null, page: page > 1 ? page : null });
    this.#draw();
  }

  /** @type {() => Row[]} */
  #arranged() {
    const { columns, filter } = this.#options;
    const wanted = this.#state.filter.trim().toLowerCase();
    const rows = wanted ? this.#rows.filter((row) => filter.text(row).toLowerCase().includes(wanted)) : this.#rows;
    const sign = this.#state.sort.startsWith("-") ? -1 : 1;
    const by = columns.find(({ title, order }) => order && title === this.#state.sort.replace(/^-/, ""));
    this.#headings.forEach((th, i) => (th.ariaSort = columns[i] === by ? (sign < 0 ? "descending" : "ascending") : null));
    return by ? rows.toSorted((a, b) => sign * compare(by.order(a), by.order(b))) : rows;
  }

  #draw() {
    const rows = this.#arranged();
    const size = this.#options.footer ? rows.length + 1 : pageSize;
    const page = (this.#state.page = Math.max(1, Math.min(this.#state.page, Math.ceil(rows.length / size))));
    const [start, end] = [(page - 1) * size, Math.min(page * size, rows.length)];
    this.#place(rows.slice(start, end));

    this.#table.hidden = rows.length === 0;
    const none = this.#rows.length > 0 ? () => empty("search", "Nothing matches", "Try a shorter filter.") : this.#options.none;
    refill(this.#none, rows.length === 0 && none());
    this.#pager.hidden = rows.length <= size;
    fill(this.#range, `${count(start + 1)}–${count(end)} of ${count(rows.length)}`);
    this.#previous.disabled = start === 0;
    this.#next.disabled = end === rows.length;
  }

  /** @type {(rows: Row[]) => void} */
  #place(rows) {
    const { columns, key } = this.#options;
    const shown = new Map();
    for (const row of rows) {
      const tr = this.#shown.get(key(row)) ?? h("tr", {}, columns.map(({ style }) => h("td", { class: style })));
      columns.forEach(({ cell }, i) => refill(tr.cells[i], cell(row)));
      shown.set(key(row), tr);
    }
    for (const [old, tr] of this.#shown) if (!shown.has(old)) tr.remove();
    [...shown.values()].forEach((tr, i) => {
      if (this.#body.rows[i] !== tr) this.#body.insertBefore(tr, this.#body.rows[i] ?? null);
    });
    this.#shown = shown;
  }
}
