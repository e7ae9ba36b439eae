// The list of entries, with a count and a filter for each status.

/**
 * @param {Page} page
 * @param {(index: number) => void} onSelect
 * @returns {{element: HTMLElement, selectEntry: (index: number) => void}}
 */
function createEntryList(page, onSelect) {
  const links = page.entries.map((entry, index) => {
    const directory = /^\S*\//.exec(entry.name)?.[0] ?? "";
    return createButton(`model ${entry.tone}`, entry.about, () => onSelect(index), createIcon(entry.tone),
      createElement("small", "", directory), createElement("span", "", entry.name.slice(directory.length)),
      createElement("small", "toned", entry.summary));
  });
  const searchField = Object.assign(createElement("input"), { type: "search", placeholder: "Filter by name or verdict", ariaLabel: "Filter" });
  const emptyMessage = Object.assign(createElement("p", "dim", "No matching entries."), { hidden: true });
  const statuses = new Map(page.statuses);
  /** @type {Severity | null} */
  let selectedSeverity = null;

  const counts = page.statuses.flatMap(([tone, status]) => {
    const count = page.entries.filter((entry) => entry.tone === tone).length;
    const toggleFilter = () => {
      selectedSeverity = selectedSeverity === tone ? null : tone;
      applyFilter();
    };
    const element = createButton(`count ${tone}`, "Filter by this status", toggleFilter, createIcon(tone), `${count} ${status}`);
    return count > 0 ? [{ tone, element }] : [];
  });

  function applyFilter() {
    const terms = searchField.value.toLowerCase().split(/\s+/);
    page.entries.forEach((entry, index) => {
      const verdicts = entry.rows.filter((row) => row.tone !== "good").map((row) => `${row.name} ${row.verdict}`);
      const text = [entry.name, entry.summary, statuses.get(entry.tone), ...verdicts, entry.tone === "good" && "holds"].filter(Boolean).join(" ");
      links[index].hidden = (selectedSeverity ?? entry.tone) !== entry.tone || !terms.every((term) => text.toLowerCase().includes(term));
    });
    for (const { tone, element } of counts) element.setAttribute("aria-pressed", `${tone === selectedSeverity}`);
    emptyMessage.hidden = links.some((link) => !link.hidden);
  }
  searchField.addEventListener("input", applyFilter);

  const more = page.moreEntries > 0 && createElement("p", "dim", `and ${page.moreEntries} more; --format json lists all`);
  const list = createElement("div", "models", links, emptyMessage, more);
  return {
    element: createElement("nav", "", createElement("div", "counts", counts.map((count) => count.element)), searchField, list),
    selectEntry(index) {
      markSelected(links, index);
      scrollIntoContainer(links[index], list, 8);
    },
  };
}
