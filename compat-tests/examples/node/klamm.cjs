// Starts a Klamm cluster for tests. `klamm` must be on the PATH.
const { spawn } = require("node:child_process");
const { once } = require("node:events");
const { createInterface } = require("node:readline");

/**
 * @typedef {object} Klamm
 * @property {string[]} brokers - The bootstrap servers.
 * @property {(control: string, fields?: object) => Promise<object>} dev - Runs a control, and
 *   resolves once its effect can be seen.
 * @property {() => Promise<void>} stop - Ends the cluster and removes its data.
 */

/**
 * @param {string} seed - The path of a seed file.
 * @returns {Promise<Klamm>} A cluster of three brokers, ready and seeded.
 */
async function startKlamm(seed) {
  const flags = "--dev --ephemeral --brokers 3 --listen 127.0.0.1:0 --http 127.0.0.1:0 --json";
  const child = spawn("klamm", ["serve", ...flags.split(" "), "--seed", seed], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exited = once(child, "exit");
  const [line] = await Promise.race([once(createInterface(child.stdout), "line"), exited]);
  if (typeof line !== "string") throw new Error("klamm did not start; its stderr says why");
  const ready = JSON.parse(line);
  return {
    brokers: ready.bootstrap_servers.split(","),
    async dev(control, fields = {}) {
      const request = { method: "POST", body: JSON.stringify(fields) };
      const response = await fetch(`${ready.url}/api/dev/${control}`, request);
      const answer = await response.json();
      if (!response.ok) throw new Error(`${control}: ${answer.error}`);
      return answer;
    },
    async stop() {
      child.kill();
      await exited;
    },
  };
}

module.exports = { startKlamm };
