// The URL fragment identifies entries and traces by name, so that links stay valid in a regenerated
// report.

/** @returns {Link} */
function readLink() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/**
 * Selecting an entry or a trace pushes a history entry. Selecting a step replaces it, so that Back skips steps.
 * @param {Link} link
 * @param {"pushState" | "replaceState"} method
 */
function writeLink(link, method) {
  const parameters = Object.entries(link).filter(([, value]) => value);
  const hash = `#${new URLSearchParams(parameters)}`.replaceAll("%2F", "/");
  if (hash !== location.hash) history[method](null, "", hash);
}

/**
 * @param {Trace} trace
 * @returns {Link}
 */
function createLink(trace) {
  if (trace.path && !trace.property) return { path: trace.path.join("/") };
  return { at: trace.at, property: trace.property, worst: trace.worst ? "yes" : "" };
}

/**
 * Returns the key of each entry in links: its name, with a numeric suffix for duplicates.
 * @param {Entry[]} entries
 */
function computeEntryKeys(entries) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  return entries.map(({ name }) => {
    const count = (counts.get(name) ?? 0) + 1;
    counts.set(name, count);
    return count > 1 ? `${name} (${count})` : name;
  });
}
