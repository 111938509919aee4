// Numbers and times as text.

/** @typedef {number | string} Int64 A string if a number would round it. */

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

/** @type {(n: Int64 | bigint | null) => string} */
export const count = (n) => (n === null ? "–" : whole.format(BigInt(n)));

/** @type {(n: Int64 | bigint, noun: string) => string} */
export const plural = (n, noun) => `${count(n)} ${noun}${BigInt(n) === 1n ? "" : "s"}`;

/** @type {(n: number) => string} */
export const compact = (n) => short.format(n);

/** @type {(n: Int64 | null) => bigint} Orders an unknown count before all others. */
export const exact = (n) => BigInt(n ?? -1);

/** @type {(values: (Int64 | null)[]) => bigint | null} The sum of those that are known, if any is. */
export function sum(values) {
  const known = values.filter((value) => value !== null);
  return known.length > 0 ? known.reduce((total, value) => total + BigInt(value), 0n) : null;
}

/** @type {(n: number | null) => string} */
export function bytes(n) {
  if (n === null) return "–";
  const units = ["B", "kB", "MB", "GB", "TB", "PB"];
  let [scaled, unit] = [n, 0];
  for (; scaled >= 999.5 && unit < units.length - 1; unit++) scaled /= 1000;
  return `${threeDigits.format(scaled)} ${units[unit]}`;
}

/** @type {(ms: number) => string} In at most two units, such as "1 min 38 s". */
export function duration(ms) {
  if (ms < 60_000) return ms < 1000 ? `${ms} ms` : `${threeDigits.format(ms / 1000)} s`;
  const units = [[86_400_000, "d"], [3_600_000, "h"], [60_000, "min"], [1000, "s"]];
  const [[large, name], [small, smallName]] = units.filter(([size]) => ms >= size);
  const rest = Math.floor((ms % large) / small);
  return `${count(Math.floor(ms / large))} ${name}${rest > 0 ? ` ${rest} ${smallName}` : ""}`;
}

/** @type {(ms: Int64) => string} Local time. A producer may set a timestamp that is no date. */
export function time(ms) {
  if (Number(ms) < 0) return "–";
  const date = new Date(Number(ms));
  if (!(date.getFullYear() <= 9999)) return String(ms);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 23).replace("T", " ");
}

/** @type {(numbers: number[]) => string} Ascending numbers as runs, such as "0–3, 7". */
export function runs(numbers) {
  const firsts = numbers.filter((n, i) => numbers[i - 1] !== n - 1);
  const lasts = numbers.filter((n, i) => numbers[i + 1] !== n + 1);
  return firsts.map((first, i) => (first === lasts[i] ? first : `${first}–${lasts[i]}`)).join(", ");
}

/** @type {(name: string) => string} "DESCRIBE_CONFIGS" and "PreparingRebalance" as words. */
export function words(name) {
  const spaced = name.replace(/([a-z])([A-Z])/g, "$1 $2").replaceAll("_", " ").toLowerCase();
  return spaced.charAt(0).toUpperCase() + spaced.slice(1);
}
