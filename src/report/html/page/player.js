// The trace player: a step list, playback controls, the state snapshot and charts.

const PLAY_MILLISECONDS = 900;

/**
 * @param {Trace} trace
 * @param {Child} tabs links to the other traces of the combination
 * @param {(step: number) => void} onStep
 * @returns {{element: HTMLElement, seekFrame: (frame: number) => void, moveBy: (offset: number) => void}}
 */
function createPlayer(trace, tabs, onStep) {
  const last = trace.frames.length - 1;
  const loop = trace.frames.findIndex((frame) => isInCycle(trace, frame));
  let frameIndex = 0;
  let timer = 0;

  const rows = trace.frames.map((frame, index) =>
    createButton(isInCycle(trace, frame) ? "step looping" : "step", "", () => seekFrame(index),
      createElement("span", "number", frame.step > 0 && `${frame.step}`),
      createElement("span", "",
        frame.time && createElement("time", "dim", frame.time, " "),
        frame.actor && createElement("b", "", frame.actor, " "), frame.action)),
  );
  const list = renderSteps(trace, rows, loop);
  const snapshots = createSnapshotRenderer(trace);
  const metricNames = new Set(trace.frames.flatMap((frame) => frame.gauges.map((metric) => metric.name)));
  const charts = [...metricNames].map((name) => createChart(trace, name, seekFrame));
  const [snapshotContainer, position] = [createElement("div"), createElement("output", "position")];
  const slider = Object.assign(createElement("input"), { type: "range", min: "0", max: `${last}`, ariaLabel: "Step" });
  slider.addEventListener("input", () => seekFrame(slider.valueAsNumber));
  const play = createButton("play", "Play or pause", () => (timer ? pausePlayback() : startPlayback()), "Play");

  /** @param {number} frame */
  function seekFrame(frame) {
    frameIndex = Math.max(0, Math.min(last, frame));
    markSelected(rows, frameIndex);
    scrollIntoContainer(rows[frameIndex], list);
    slider.value = `${frameIndex}`;
    position.textContent = `step ${trace.frames[frameIndex].step} of ${trace.frames[last].step}`;
    snapshotContainer.replaceChildren(snapshots.renderFrame(frameIndex));
    for (const chart of charts) chart.showFrame(frameIndex);
    onStep(trace.frames[frameIndex].step);
  }
  /** @param {number} offset */
  function moveBy(offset) {
    seekFrame(frameIndex === last && offset === 1 && loop >= 0 ? loop : frameIndex + offset);
  }
  function startPlayback() {
    if (frameIndex === last) seekFrame(0);
    play.textContent = "Pause";
    timer = setInterval(() => (!list.isConnected || (frameIndex === last && loop < 0) ? pausePlayback() : moveBy(1)), PLAY_MILLISECONDS);
  }
  function pausePlayback() {
    clearInterval(timer);
    timer = 0;
    play.textContent = "Play";
  }

  const element = createElement("section", `panel trace ${trace.tone}`,
    tabs,
    createElement("h3", "", createElement("span", "toned", `${trace.heading}: `), trace.message),
    trace.at && createElement("p", "dim at", `in ${trace.at}`),
    renderDiagnosis(trace),
    createElement("div", "controls",
      createButton("first", "Initial state (Home)", () => seekFrame(0), "«"),
      createButton("back", "Previous step (←)", () => moveBy(-1), "‹"),
      createButton("next", "Next step (→)", () => moveBy(1), "›"),
      createButton("last", "Last step (End)", () => seekFrame(last), "»"),
      play, slider, position),
    createElement("div", "split", list,
      createElement("div", "scene", snapshotContainer, snapshots.legend,
        createElement("div", "charts", charts.map((chart) => chart.element)))),
    renderNotes([...createReplayNotes(trace), ...trace.footnotes]));
  return { element, seekFrame, moveBy };
}

/**
 * @param {Trace} trace
 * @param {HTMLElement[]} rows
 * @param {number} loop
 */
function renderSteps(trace, rows, loop) {
  const items = trace.frames.flatMap((frame, index) => {
    const gap = index === 0 ? 0 : frame.step - trace.frames[index - 1].step - 1;
    const violations = trace.faults.filter(([step]) => step === frame.step);
    return [
      gap > 0 &&
        createElement("div", "aside", `… ${gap} steps omitted; ${trace.replay ? "the trace file" : "--format json"} lists them`),
      index === loop && createElement("div", "aside looping", "↻ the following steps repeat forever"),
      rows[index],
      ...violations.map(([, message]) => createElement("div", "aside toned", `✗ ${message}`)),
    ];
  });
  return createElement("div", "steps", items, loop >= 0 && createElement("div", "aside looping", `↻ back to step ${trace.frames[loop].step}`));
}

/**
 * Renders the diagnosis and the notes, such as suggested fixes, that precede the steps.
 * @param {Trace} trace
 */
function renderDiagnosis(trace) {
  const notes = renderNotes(trace.facts);
  const reasons = trace.diagnosis.map((line) => createElement("li", "", line));
  return (reasons.length > 0 || notes) &&
    createElement("div", "why",
      reasons.length > 0 &&
        createElement("div", "", createElement("b", "", "Why the rollout does not complete"), createElement("ul", "", reasons)),
      notes);
}
