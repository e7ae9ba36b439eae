// Builds the page, and synchronizes it with the URL fragment.

/** @type {Page} */
const page = JSON.parse(document.getElementById("data")?.textContent ?? "");
const keys = computeEntryKeys(page.entries);
const notice = createElement("p", "notice");
const summary = createElement("div");
const playerContainer = createElement("div");
const footer = createElement("div");
const actionPanel = createElement("div", "choices");
const list = createEntryList(page, (index) => navigateTo({ entry: keys[index] }));
notice.role = "alert";

/** The selected entry, and the button of each of its traces. @type {{index: number, buttons: [Trace, HTMLElement][]}} */
let selection = { index: -1, buttons: [] };
/** @type {ReturnType<typeof createPlayer> | null} */
let activePlayer = null;

/** @param {Link} link */
function navigateTo(link) {
  writeLink(link, "pushState");
  showLinkTarget();
}

/** @param {number} index */
function showEntry(index) {
  const entry = page.entries[index];
  selection = { index, buttons: [] };
  list.selectEntry(index);
  summary.replaceChildren(createElement("h2", "", entry.name), createElement("p", "dim", entry.about),
    renderOverview(entry, createTraceLink));
  footer.replaceChildren(renderNotes(entry.facts) || "");
}

/** @type {TraceLinkFactory} */
function createTraceLink(traceIndex, classes, title, ...content) {
  if (traceIndex === null) return Object.assign(createElement("span", classes, content), { title });
  const trace = page.entries[selection.index].runs[traceIndex];
  const element = createTraceButton(trace, classes, title, ...content);
  selection.buttons.push([trace, element]);
  return element;
}

/** @type {(trace: Trace, classes: string, title: string, ...content: Child[]) => HTMLElement} */
function createTraceButton(trace, classes, title, ...content) {
  return createButton(classes, title, () => navigateTo({ entry: keys[selection.index], ...createLink(trace) }), ...content);
}

/**
 * Returns one tab per counterexample of the same combination, if there are several.
 * @param {Trace} trace
 */
function renderTabs(trace) {
  const traces = page.entries[selection.index].runs.filter((other) => other.at === trace.at);
  const buttons = traces.map((other) =>
    createTraceButton(other, `tab ${other.tone}`, other.message, other.property, other.worst && ", worst case"));
  markSelected(buttons, traces.indexOf(trace));
  return traces.length > 1 && createElement("div", "tabs", buttons);
}

/**
 * @param {Trace} trace
 * @param {string} [step] defaults to the first violating step, or else the last step
 */
function showTrace(trace, step) {
  for (const [{ at, property }, element] of selection.buttons) {
    element.setAttribute("aria-current", `${at === trace.at && property === trace.property}`);
  }
  scrollIntoContainer(summary.querySelector('.mark[aria-current="true"]'), summary.querySelector(".scroll"));
  /** @param {number[]} path */
  const navigateToPath = (path) => navigateTo({ path: path.join("/") });
  let isInitializing = true;
  activePlayer = createPlayer(trace, renderTabs(trace), (number) => {
    if (!isInitializing) writeLink({ entry: keys[selection.index], ...createLink(trace), step: `${number}` }, "replaceState");
    if (trace.path) showChoices(actionPanel, trace.path.slice(0, number + 1), navigateToPath);
  });
  if (trace.path) activePlayer.element.querySelector(".split")?.after(actionPanel);
  playerContainer.replaceChildren(activePlayer.element);
  const targetStep = step ?? (trace.path ? undefined : `${trace.faults[0]?.[0]}`);
  const frame = trace.frames.findIndex((frame) => `${frame.step}` === targetStep);
  if (step !== undefined && frame < 0) notice.append(`Broken link: this trace has no step ${step}.`);
  activePlayer.seekFrame(frame < 0 ? Infinity : frame);
  isInitializing = false;
}

async function showLinkTarget() {
  const link = readLink();
  const index = link.entry === undefined ? 0 : keys.indexOf(link.entry);
  notice.replaceChildren();
  if (index < 0) notice.append(`Broken link: this report has no entry ${link.entry}.`);
  if (/^#\d/.test(location.hash)) notice.append("Broken link: it uses the index-based format of an older report.");
  if (page.entries.length === 0) return;
  if (Math.max(index, 0) !== selection.index) showEntry(Math.max(index, 0));

  const { runs: traces, rows } = page.entries[selection.index];
  const isTraceLink = index >= 0 && (link.property ?? link.step) !== undefined && link.path === undefined;
  let trace = isTraceLink ? traces.find((candidate) => matchesLink(candidate, link)) : undefined;
  if (isTraceLink && !trace) {
    const where = link.at ? ` with ${link.at}` : "";
    notice.append(`Broken link: this report has no counterexample to ${link.property}${where}.`);
  }
  if (page.explorer && (link.path !== undefined || traces.length === 0)) {
    const hash = location.hash;
    trace = (await fetchPosition((link.path ?? "0").split("/").map(Number)))?.run;
    if (hash !== location.hash) return;
    if (!trace) notice.append("Broken link: the path selects no execution of this model.");
  }
  const failingIndex = rows.find((row) => row.tone === "bad" && row.run !== null)?.run;
  if (trace ?? traces.length > 0) {
    showTrace(trace ?? traces[failingIndex ?? 0], trace && link.step);
  } else {
    activePlayer = null;
    playerContainer.replaceChildren();
  }
  if (notice.hasChildNodes() || !trace) scrollTo(0, 0);
  else playerContainer.querySelector(link.step ? '.step[aria-current="true"]' : ".controls")?.scrollIntoView({ block: "nearest" });
}

/**
 * @param {Trace} trace
 * @param {Link} link
 */
function matchesLink(trace, { at = "", property = "", worst }) {
  return trace.at === at && trace.property === property && trace.worst === Boolean(worst);
}

/** @param {boolean} blocksPass */
function renderSkipped(blocksPass) {
  const entries = page.skipped.filter((input) => input.blocksPass === blocksPass);
  const items = entries.map((input) => createElement("li", "", createElement("b", "", input.name), `: ${input.reason}`));
  const details = createElement("details", blocksPass ? "skipped bad" : "skipped",
    createElement("summary", "", blocksPass ? "Not checked" : "Skipped"), createElement("ul", "", items));
  details.open = blocksPass || page.entries.length === 0;
  return entries.length > 0 && details;
}

if (!page.explorer) document.title = `rollcheck: ${page.conclusion}`;
document.body.append(createElement("div", "",
  createElement("header", "", createElement("h1", "", "rollcheck"),
    createElement("span", `pill ${page.tone}`, createIcon(page.tone), page.conclusion),
    createElement("span", "dim", page.extent)),
  renderSkipped(true),
  renderSkipped(false),
  createElement("div", "layout", keys.length > 1 && list.element,
    createElement("main", "", notice, summary, playerContainer, footer))));
showLinkTarget();
addEventListener("popstate", showLinkTarget);
addEventListener("keydown", (event) => {
  const offset = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
  if (!offset || !activePlayer || event.target instanceof HTMLInputElement || event.altKey || event.metaKey) return;
  event.preventDefault();
  activePlayer.moveBy(offset);
});
