// An address is "#/page?name=value". Names travel in the query, where every character is safe.

/** @typedef {Record<string, string | number | null | undefined>} Query */

/**
 * What a page gets to show itself.
 * @typedef {object} View
 * @property {HTMLElement} root The element to fill.
 * @property {URLSearchParams} params The address's query.
 * @property {AbortSignal} signal Aborts when the user leaves the page.
 */

/** @type {(path: string, query?: Query) => string} */
export function withQuery(path, query = {}) {
  const params = new URLSearchParams(Object.entries(query).filter(([, value]) => value !== undefined && value !== null));
  return params.size > 0 ? `${path}?${params}` : path;
}

/** @type {(page: string, query?: Query) => string} */
export const href = (page, query) => withQuery(`#/${page}`, query);

/** @type {() => {page: string, params: URLSearchParams}} */
export function current() {
  const [, page, query] = /^#?\/?([^?]*)\??(.*)$/s.exec(location.hash);
  return { page, params: new URLSearchParams(query) };
}

/** @type {(changes: Query) => string} The present address, with some values changed or removed. */
export function changed(changes) {
  const { page, params } = current();
  return href(page, { ...Object.fromEntries(params), ...changes });
}

/** @type {(changes: Query) => void} Keeps a page's state in its address, with no step in the history. */
export function remember(changes) {
  history.replaceState(history.state, "", changed(changes));
  dispatchEvent(new Event("addresschange"));
}

/** @type {(address: string) => void} Adds a step to the history, for a page that shows the change by itself. */
export function push(address) {
  if (address !== location.hash) history.pushState(null, "", address);
  dispatchEvent(new Event("addresschange"));
}

/** @type {(address: string) => void} */
export function go(address) {
  location.hash = address;
}
