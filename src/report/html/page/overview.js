// An entry's verdict table, sweep grid and listings.

/** @typedef {(traceIndex: number | null, classes: string, title: string, ...content: Child[]) => HTMLElement} TraceLinkFactory */

/**
 * @param {Entry} entry
 * @param {TraceLinkFactory} createTraceLink
 */
function renderOverview(entry, createTraceLink) {
  const rows = entry.rows.map(({ name, claim, tone, verdict, run: index }) => {
    const pill = createTraceLink(index, `pill ${tone}`, claim, createIcon(tone), verdict);
    return createElement("tr", "", createElement("th", "", name), createElement("td", "", pill),
      !entry.grid && createElement("td", "dim claim", claim));
  });
  return createElement("div", "overview",
    rows.length > 0 && createElement("section", "panel", createElement("table", "verdicts", rows)),
    entry.grid && renderGrid(entry.grid, createTraceLink),
    entry.listings.map(([heading, text]) =>
      createElement("section", "panel listing", createElement("h4", "", heading), createElement("pre", "", text))));
}

/**
 * @param {Grid} grid
 * @param {TraceLinkFactory} createTraceLink
 */
function renderGrid(grid, createTraceLink) {
  /** @param {Cell | null} cell */
  const renderCell = (cell) => {
    if (!cell) return createElement("td");
    const marks = cell.marks.map(({ letter, property, tone, run: index }) =>
      createTraceLink(index, `mark ${tone}`, index === null ? `${property}: trace omitted to limit the page size` : property, letter));
    return createElement("td", "", createElement("span", `cell ${cell.tone}`, marks, cell.rest && createElement("span", "mark", cell.rest)));
  };
  /** @param {string} text */
  const createHeading = (text) => createElement("th", "", text);
  const across = Object.assign(createHeading(grid.across), { colSpan: grid.headings.length });
  const table = createElement("table", "grid",
    createElement("thead", "",
      createElement("tr", "", grid.down.map(() => createHeading("")), across),
      createElement("tr", "", grid.down.map((key) => createHeading(key.replace("environment.", ""))), grid.headings.map(createHeading))),
    createElement("tbody", "", grid.rows.map((row) =>
      createElement("tr", "", row.labels.map(createHeading), row.cells.map(renderCell)))));
  const notes = [
    ...grid.legend,
    table.querySelector(".mark.bad") && createElement("span", "", createElement("span", "mark bad", "boxed"), " unexpected violation"),
    grid.trimmed && "(truncated; --format json lists all)",
  ];
  return createElement("section", "panel", createElement("div", "scroll", table),
    createElement("p", "legend", notes.map((note) => note && createElement("span", "", note))));
}
