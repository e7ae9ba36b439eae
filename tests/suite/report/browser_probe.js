// Appended to a page by chromium.rs. Performs user actions, and writes a snapshot after item to an HTML comment.

/** @param {string[]} actions a selector to click, `key:NAME`, `type:TEXT` or `back` */
async function runProbe(actions) {
  /** @type {(selector: string, within?: ParentNode) => Element[]} */
  const queryAll = (selector, within = document) => [...within.querySelectorAll(selector)];
  /** @type {(selector: string, within?: ParentNode) => (string | null)[]} */
  const getTexts = (selector, within) => queryAll(selector, within).map((item) => item.textContent);
  /** @param {string} selector */
  const getTop = (selector) => document.querySelector(selector)?.getBoundingClientRect().top;
  /** Whether the element is visible, not clipped by a scroll container. @param {string} selector */
  const isInView = (selector) => {
    const element = document.querySelector(selector);
    const box = element?.getBoundingClientRect();
    return box && element?.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
  };
  const takeSnapshot = () => ({
    address: location.hash,
    notice: getTexts(".notice")[0],
    title: getTexts("h2")[0],
    heading: getTexts("h3")[0],
    at: getTexts(".at")[0],
    position: getTexts(".position")[0],
    counts: getTexts(".count"),
    listed: getTexts(".model:not([hidden]) > span:not(.sign)"),
    icons: getTexts(".model .sign"),
    verdicts: getTexts(".verdicts .pill"),
    cells: getTexts(".cell"),
    tabs: getTexts(".tab"),
    listings: getTexts(".listing h4"),
    columns: queryAll(".column").map((item) => [getTexts("h4", item)[0], getTexts("code", item)[0], getTexts(".chip", item)]),
    reported: getTexts(".reported code"),
    glyphs: queryAll(".legend .chip").map((item) => item.getAttribute("data-glyph")),
    wrappedWords: queryAll(".column .word").filter((item) => item.getBoundingClientRect().height > 25).length,
    violatedMetric: getTexts(".broken figcaption"),
    formulas: getTexts(".formula"),
    boundLines: queryAll("path.bound").filter((item) => item.getBoundingClientRect().width > 50).length,
    loopSteps: getTexts(".step.looping").length,
    times: getTexts(".step time"),
    annotations: getTexts(".aside"),
    diagnosis: getTexts(".why li"),
    noteLabels: getTexts(".why dt"),
    tops: { diagnosis: getTop(".why dl"), steps: getTop(".steps") },
    inView: [".model", ".mark", ".step"].map((item) => isInView(`${item}[aria-current="true"]`)),
    command: getTexts(".command")[0],
    widths: [innerWidth, document.documentElement.scrollWidth],
    injectedElements: getTexts("img, h2 *, h4 *").length,
  });
  const waitForRender = () => new Promise((resolve) => setTimeout(resolve, 50));
  await waitForRender();
  const snapshots = [takeSnapshot()];
  for (const action of actions) {
    const field = document.querySelector("nav input");
    if (action === "back") {
      await new Promise((resolve) => {
        addEventListener("popstate", resolve, { once: true });
        history.back();
      });
    } else if (action.startsWith("key:")) dispatchEvent(new KeyboardEvent("keydown", { key: action.slice(4) }));
    else if (action.startsWith("type:") && field) Object.assign(field, { value: action.slice(5) }).dispatchEvent(new Event("input"));
    else /** @type {HTMLElement} */ (document.querySelector(action)).click();
    await waitForRender();
    snapshots.push(takeSnapshot());
  }
  parent.document.body.replaceChildren(document.createComment("snapshots" + JSON.stringify(snapshots).replaceAll("-", "\\u002d")));
}
