import { ApiError } from "./api.js";
import { h, refill } from "./dom.js";
import { failure } from "./ui.js";

const retryInterval = 2000;
// No answer, unavailable and timed out.
const passing = new Set([0, 503, 504]);

/**
 * Runs load now, and then again and again while the tab is visible, until the user leaves the page.
 * The content appears after the first success. An error shows above it until a load succeeds.
 * @param {import("./route.js").View} view The page, to which the content is added.
 * @param {number} interval Milliseconds from the end of one load to the next, or 0 to load only on demand and after an error that may pass.
 * @param {() => Promise<void>} load Fetches data, and updates the content.
 * @param {...Node} content What load fills.
 * @returns {() => Promise<void>} Loads again at once.
 */
export function poll({ root, signal }, interval, load, ...content) {
  const status = h("div", { class: "stack" }, h("div", { class: "loading", role: "progressbar", "aria-label": "Loading" }));
  const body = h("div", { class: "stack", hidden: true }, content);
  root.append(status, body);

  let timer = 0;
  let queue = Promise.resolve();
  const run = async () => {
    if (signal.aborted) return;
    let wait = interval;
    try {
      await load();
      body.hidden = false;
      refill(status);
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof ApiError)) reportError(error);
      // Old data is worth seeing while the broker is away, but not once it is gone or forbidden.
      if (error.status === 403 || error.status === 404) body.hidden = true;
      if (passing.has(error.status)) wait ||= retryInterval;
      refill(status, failure(error));
    }
    clearTimeout(timer);
    if (wait > 0) timer = setTimeout(tick, wait);
  };
  const reload = () => (queue = queue.then(run));
  const tick = () => {
    if (document.hidden) document.addEventListener("visibilitychange", tick, { once: true, signal });
    else reload();
  };
  reload();
  return reload;
}
