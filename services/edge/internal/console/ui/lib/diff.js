// The difference between two texts, by lines.

/** @typedef {{change: "same" | "removed" | "added", text: string}} Line */

// Past this many pairs of lines, all that lies between the common start and end counts as changed.
const mostPairs = 1 << 22;

/**
 * @param {string[]} before
 * @param {string[]} after
 */
export function diff(before, after) {
  let [start, end] = [0, 0];
  const shorter = Math.min(before.length, after.length);
  while (start < shorter && before[start] === after[start]) start++;
  while (start + end < shorter && before.at(-1 - end) === after.at(-1 - end)) end++;
  const [a, b] = [before, after].map((lines) => lines.slice(start, lines.length - end));
  const middle = a.length * b.length > mostPairs ? [...marked("removed", a), ...marked("added", b)] : align(a, b);
  return [...marked("same", before.slice(0, start)), ...middle, ...marked("same", before.slice(before.length - end))];
}

/**
 * @param {Line["change"]} change
 * @param {string[]} lines
 * @returns {Line[]}
 */
const marked = (change, lines) => lines.map((text) => ({ change, text }));

/**
 * Keeps the longest common subsequence.
 * @param {string[]} a
 * @param {string[]} b
 */
function align(a, b) {
  const common = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) common[i][j] = a[i] === b[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
  }
  /** @type {Line[]} */
  const lines = [];
  for (let i = 0, j = 0; i < a.length || j < b.length;) {
    if (a[i] === b[j]) {
      lines.push({ change: "same", text: a[i++] });
      j++;
    } else if (j === b.length || (i < a.length && common[i + 1][j] >= common[i][j + 1])) lines.push({ change: "removed", text: a[i++] });
    else lines.push({ change: "added", text: b[j++] });
  }
  return lines;
}
