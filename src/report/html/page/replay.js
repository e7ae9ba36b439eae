// The replay command of a counterexample, with a path resolved against the page's current location.

/**
 * @param {Trace} trace
 * @returns {[label: string, text: Child][]}
 */
function createReplayNotes({ replay }) {
  if (!replay) return [];
  const isLocalFile = location.protocol === "file:";
  const path = isLocalFile ? decodeURIComponent(new URL(replay.file, location.href).pathname) : replay.file;
  const quoted = /^[\w./-]+$/.test(path) ? path : `'${path.replaceAll("'", "'\\''")}'`;
  const command = createElement("code", "command", `rollcheck replay ${quoted}${replay.flags}`);
  const copy = createButton("copy", "Copy the command", async () => {
    getSelection()?.selectAllChildren(command);
    await navigator.clipboard.writeText(command.textContent ?? "");
    copy.textContent = "Copied";
  }, "Copy");
  const link = Object.assign(createElement("a", "", "the trace file"), { href: replay.file, download: replay.file });
  return [["replay", createElement("span", "", command, " ", copy, !isLocalFile && createElement("span", "dim", " in the directory that contains ", link))]];
}
