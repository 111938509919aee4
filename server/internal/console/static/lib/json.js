// JSON without rounding: JSON.parse turns 9007199254740993 into 9007199254740992.

const tokens = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\]:,]|[^\s"{}[\]:,]+/g;
const deepestIndent = 40;

/** @type {<T>(text: string) => T} Like JSON.parse, but an integer of 16 digits or more becomes a string. */
export function parseExactly(text) {
  return JSON.parse(/\d{16}/.test(text) ? text.replace(tokens, (token) => (/^-?\d{16,}$/.test(token) ? `"${token}"` : token)) : text);
}

/** @type {(text: string) => boolean} Whether the text is a JSON object or array. */
export function isDocument(text) {
  try {
    return JSON.parse(text) instanceof Object;
  } catch {
    return false;
  }
}

/** @typedef {{text: string, kind?: "name" | "string" | "literal"}} Piece */

/** @type {(text: string) => Piece[]} Indents valid JSON. Numbers, escapes and repeated names stay as written. */
export function indent(text) {
  const all = text.match(tokens);
  let depth = 0;
  const newline = () => `\n${"  ".repeat(Math.min(depth, deepestIndent))}`;
  return all.map((token, i) => {
    switch (token) {
      case "{": case "[":
        depth++;
        return { text: "}]".includes(all[i + 1]) ? token : token + newline() };
      case "}": case "]":
        depth--;
        return { text: "{[".includes(all[i - 1]) ? token : newline() + token };
      case ",":
        return { text: token + newline() };
      case ":":
        return { text: ": " };
      default:
        return { text: token, kind: all[i + 1] === ":" ? "name" : token.startsWith('"') ? "string" : "literal" };
    }
  });
}
