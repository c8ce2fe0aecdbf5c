// The address holds all that says what is shown: /ui/?namespace=lab#/runs/ID?task=ID.
// The namespace comes before the "#", so every link to a "#/..." keeps it.

/** @typedef {Record<string, string | number | undefined>} Query */

/**
 * Escapes each value as one segment of a path.
 * @param {TemplateStringsArray} parts
 * @param {string[]} values
 */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** @param {Query} query What is unset is left out. */
export function search(query) {
  const set = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return set.length ? `?${new URLSearchParams(set)}` : "";
}

/** The namespace that the operator, or a person in several, chose to work in, if any. */
export const namespace = () => new URLSearchParams(location.search).get("namespace")?.toLowerCase() || undefined;

/** `page` tells one page from another, whatever their filters. */
export function address() {
  const [where, query] = location.hash.slice(2).split(/\?(.*)/s);
  const [section, id = ""] = where.split("/");
  return { section, id, page: `${namespace() ?? ""}#${where}`, query: Object.fromEntries(new URLSearchParams(query)) };
}

/**
 * @param {string} url
 * @param {"pushState" | "replaceState"} how
 */
export function go(url, how = "pushState") {
  history[how](null, "", url);
  dispatchEvent(new Event("popstate"));
}

/** @param {Query} change Filters, or what is selected. The others stay, and Back skips the change. */
export const setQuery = (change) => go((location.hash.split("?")[0] || "#/") + search({ ...address().query, ...change }), "replaceState");

/**
 * Goes to the section's list, since what was open belongs to the other namespace.
 * @param {string} name
 * @param {"pushState" | "replaceState"} [how]
 */
export function chooseNamespace(name, how) {
  const { section, id } = address();
  go(location.pathname + search({ namespace: name }) + (id ? `#/${section}` : location.hash), how);
}
