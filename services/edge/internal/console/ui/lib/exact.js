// JSON as it was written. JSON.parse would round large numbers, reorder keys
// that look like integers, and keep only the last of two keys that are the same.

/** @typedef {{kind: "string" | "literal", text: string}} Scalar */
/** @typedef {{kind: "object" | "array", entries: [string, Value][]}} Container */
/** @typedef {Scalar | Container} Value */

/** @param {string} source Valid JSON. */
export function parseExact(source) {
  const token = /[^\s,:[\]{}"]+|[[\]{}"]/g;

  /** @returns {Value | undefined} Nothing, at the end of a container. */
  function next() {
    const found = token.exec(source);
    if (!found || found[0] === "]" || found[0] === "}") return undefined;
    if (found[0] === '"') return string(found.index);
    if (found[0] !== "[" && found[0] !== "{") return { kind: "literal", text: found[0] };
    /** @type {Container} */
    const container = { kind: found[0] === "[" ? "array" : "object", entries: [] };
    for (let item = next(); item; item = next()) {
      if (container.kind === "array") container.entries.push([String(container.entries.length), item]);
      else container.entries.push([/** @type {Scalar} */ (item).text, /** @type {Value} */ (next())]);
    }
    return container;
  }

  /**
   * @param {number} start
   * @returns {Scalar}
   */
  function string(start) {
    let end = start + 1;
    while (end < source.length && source[end] !== '"') end += source[end] === "\\" ? 2 : 1;
    token.lastIndex = end + 1;
    return { kind: "string", text: JSON.parse(source.slice(start, end + 1)) };
  }

  return /** @type {Value} */ (next());
}

/** @param {Value | undefined} value */
export const entriesOf = (value) => (value && "entries" in value ? value.entries : []);

/**
 * @param {Value | undefined} value
 * @param {string} name
 */
export const field = (value, name) => entriesOf(value).find(([key]) => key === name)?.[1];

/**
 * @param {Value} value
 * @param {string} [indent] That of the line it starts on. Without it, all is on one line.
 * @returns {string}
 */
export function stringify(value, indent) {
  if ("text" in value) return value.kind === "string" ? JSON.stringify(value.text) : value.text;
  const [open, close] = value.kind === "array" ? "[]" : "{}";
  const inner = indent === undefined ? undefined : indent + "  ";
  const parts = value.entries.map(([key, item]) => (value.kind === "array" ? "" : JSON.stringify(key) + ": ") + stringify(item, inner));
  if (inner === undefined || !parts.length) return open + parts.join(", ") + close;
  return `${open}\n${inner}${parts.join(",\n" + inner)}\n${indent}${close}`;
}
