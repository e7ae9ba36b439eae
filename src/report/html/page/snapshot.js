// Renders a state snapshot as cards.

/** With more columns, each is rendered as a compact tile. */
const MAX_CARDS = 12;

/** Glyphs by instance status. Phases with the same status get different glyphs. @type {Record<InstanceStatus, string>} */
const GLYPHS = { ready: "●■◆", starting: "◌▫◇", updating: "◐◧◭", waiting: "·▪…", failed: "✗⊠⊘", leaving: "▽▼⊖" };

/**
 * Returns a function that renders the state at a frame index, and the legend.
 * @param {Trace} trace
 * @returns {{renderFrame: (frame: number) => HTMLElement, legend: Child}}
 */
function createSnapshotRenderer(trace) {
  const allColumns = trace.frames.flatMap((frame) => frame.changed);
  const groups = allColumns.flatMap((column) => column.groups);
  /** @type {Map<string, {mark: InstanceStatus, glyph: string}>} */
  const phases = new Map();
  for (const { phase, mark } of groups) {
    const usedCount = [...phases.values()].filter((other) => other.mark === mark).length;
    if (!phases.has(phase)) phases.set(phase, { mark, glyph: GLYPHS[mark][usedCount] ?? `${GLYPHS[mark][0]}${usedCount + 1}` });
  }
  /** @type {(phase: string, ...label: Child[]) => HTMLElement} */
  const createChip = (phase, ...label) => {
    const element = createElement("span", `chip ${phases.get(phase)?.mark}`, label);
    element.dataset.glyph = phases.get(phase)?.glyph;
    return Object.assign(element, { title: phase });
  };
  // A column that never has instances, such as a node, is rendered as a tile.
  const columnsWithInstances = allColumns.filter((column) => column.groups.length > 0 || "available" in column);
  const withInstances = new Set(columnsWithInstances.map((column) => column.name));
  const longest = groups.flatMap((group) => group.names).reduce((max, name) => Math.max(max, name.length), 0);

  /** @param {Column} column */
  function renderCard(column) {
    const chips = column.groups.flatMap(({ names, count, phase }) => {
      if (count === 1 && names[0] === column.name) return [createChip(phase, phase)];
      const more = count > names.length ? [`${names.length > 0 ? "+" : "×"}${count - names.length}`] : [];
      return [...names, ...more].map((name) => createChip(phase, ...splitAtUnderscores(name)));
    });
    return createElement("div", "column",
      createElement("h4", "", column.name),
      column.seen && createElement("div", "seen",
        createElement("small", "", "observed"), createElement("code", "", column.seen)),
      column.available !== undefined &&
        createElement("div", "seen reported",
          createElement("small", "", "reported available"), createElement("code", "", `${column.available}`)),
      createElement("div", "truth", createElement("small", "", "actual"),
        createElement("div", "chips", chips.length > 0 ? chips : createElement("span", "dim", "none"))));
  }

  /** @param {Column} column */
  function renderTile(column) {
    const marks = column.groups.map((group) => createChip(group.phase, group.count > 1 && `${group.count}`));
    return createElement("span", "tile", createElement("b", "", column.name), column.seen && createElement("code", "", column.seen), marks);
  }

  /** @param {number} frameIndex */
  function renderFrame(frameIndex) {
    /** @type {Map<string, Column>} */
    const columns = new Map();
    for (const frame of trace.frames.slice(0, frameIndex + 1)) {
      for (const name of frame.gone) columns.delete(name);
      for (const column of frame.changed) columns.set(column.name, column);
    }
    const changed = new Set(frameIndex > 0 ? trace.frames[frameIndex].changed : []);
    const [cards, tiles] = [createElement("div", "columns"), createElement("div", "tiles")];
    cards.style.setProperty("--longest", `${longest}`);
    for (const column of columns.values()) {
      const isCard = withInstances.size <= MAX_CARDS && withInstances.has(column.name);
      const element = isCard ? renderCard(column) : renderTile(column);
      element.classList.toggle("changed", changed.has(column));
      (isCard ? cards : tiles).append(element);
    }
    return createElement("div", "", cards, tiles);
  }

  // A single column without glyphs, as in the default description, needs no legend.
  const hasLegend = phases.size > 0 || new Set(allColumns.map((column) => column.name)).size > 1;
  const chips = [...phases.keys()].map((phase) => createChip(phase, phase));
  const caption = trace.legend && trace.legend + (chips.length > 0 ? ":" : "");
  return { renderFrame, legend: hasLegend && createElement("p", "legend", caption, chips) };
}

/**
 * Splits `name` so that a line break can occur only after an underscore.
 * @param {string} name
 */
function splitAtUnderscores(name) {
  return name.split(/(?<=_)/).map((part) => createElement("span", "word", part));
}
