// Lists the enabled actions, which the `rollcheck explore` server computes.

/**
 * @param {number[]} path
 * @returns {Promise<Position | null>} null if `path` selects no execution
 */
async function fetchPosition(path) {
  const response = await fetch(`/.states/${path.join("/")}`);
  return response.ok ? response.json() : null;
}

/**
 * Fills `panel` with the actions enabled after `path`.
 * @param {HTMLElement} panel
 * @param {number[]} path
 * @param {(path: number[]) => void} onSelect
 */
async function showChoices(panel, path, onSelect) {
  panel.dataset.path = `${path}`;
  const position = await fetchPosition(path).catch(() => null);
  if (panel.dataset.path !== `${path}`) return;
  if (!position) return panel.replaceChildren("The rollcheck explore server is not responding.");
  const choices = position.choices.map(({ actor, action, idle, faults }, index) =>
    createButton(idle ? "choice dim" : "choice", "", () => onSelect([...path, index]),
      createElement("b", "", actor, " "), action, idle && " (state unchanged)",
      ...faults.map((message) => createElement("span", "bad toned", ` ✗ ${message}`))));
  const starts = Array.from({ length: position.starts }, (_, index) =>
    createButton("pill open", "", () => onSelect([index]), position.starts > 1 ? `initial state ${index + 1}` : "initial state"));
  panel.replaceChildren(
    createElement("h4", "", choices.length > 0 ? `Enabled actions after step ${path.length - 1}` : "No action is enabled"),
    ...choices,
    createElement("p", "legend", starts));
}
