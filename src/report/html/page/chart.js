// Step chart of one metric and its bound.

const PLOT = { width: 320, height: 112, left: 40, right: 10, top: 10, bottom: 20 };

/**
 * @param {Trace} trace
 * @param {string} name
 * @param {(frame: number) => void} seekFrame
 * @returns {{element: HTMLElement, showFrame: (frame: number) => void}}
 */
function createChart(trace, name, seekFrame) {
  const metrics = trace.frames.map((frame) => frame.gauges.find((metric) => metric.name === name));
  const numbers = metrics.flatMap((metric) => (metric ? [metric.value, metric.bound] : []));
  const [low, high] = [Math.min(...numbers), Math.max(...numbers)];
  const finalMetric = metrics.at(-1);
  const isViolated = finalMetric?.property === trace.property;
  const isConstant = !isViolated && metrics.every((metric) => metric?.value === finalMetric?.value && metric?.bound === finalMetric?.bound);
  const margin = Math.max((high - low) * 0.15, 0.3);
  const baseline = PLOT.height - PLOT.bottom;
  const frameWidth = (PLOT.width - PLOT.left - PLOT.right) / metrics.length;
  /** @param {number} frame */
  const x = (frame) => PLOT.left + frame * frameWidth;
  /** @param {number} value */
  const y = (value) => baseline - ((value - low + margin) / (high - low + 2 * margin)) * (baseline - PLOT.top);
  /** @param {"value" | "bound"} key */
  const buildStepPath = (key) =>
    metrics.map((metric, i) => (metric ? `${metrics[i - 1] ? "L" : "M"}${x(i)},${y(metric[key])}h${frameWidth}` : "")).join("");
  /** @type {(kind: string, from: number, frames: number) => Element} */
  const createBand = (kind, from, frames) =>
    createSvgElement("rect", { class: kind, x: x(from), y: PLOT.top, width: Math.max(frames * frameWidth, 2), height: baseline - PLOT.top });

  const svg = createSvgElement("svg", { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, role: "img", "aria-label": `${name} by step` });
  const loop = trace.frames.findIndex((frame) => isInCycle(trace, frame));
  if (loop >= 0) svg.append(createBand("loop", loop, metrics.length - loop));
  const cursor = createBand("cursor", 0, 1);
  svg.append(cursor);
  for (const value of new Set([low, Math.round((low + high) / 2), high])) {
    svg.append(createSvgElement("path", { class: "rule", d: `M${x(0)},${y(value)}H${x(metrics.length)}` }));
    svg.append(createSvgElement("text", { x: PLOT.left - 6, y: y(value) + 3.5, "text-anchor": "end" }, `${value}`));
  }
  const last = metrics.length - 1;
  svg.append(
    createSvgElement("text", { x: x(0), y: PLOT.height - 5 }, "start"),
    createSvgElement("text", { x: x(last + 1), y: PLOT.height - 5, "text-anchor": "end" }, `step ${trace.frames[last].step}`),
    createSvgElement("path", { class: "value", d: buildStepPath("value") }),
    createSvgElement("path", { class: "bound", d: buildStepPath("bound") }),
  );
  if (isViolated) svg.append(createSvgElement("circle", { class: "breach", cx: x(last + 0.5), cy: y(finalMetric.value), r: 4.5 }));
  svg.addEventListener("click", (event) => {
    const box = svg.getBoundingClientRect();
    seekFrame(Math.floor((((event.clientX - box.left) / box.width) * PLOT.width - PLOT.left) / frameWidth));
  });

  const [value, bound, formula] = [createElement("b", "value"), createElement("span", "bound"), createElement("small", "formula")];
  const caption = createElement("figcaption", "", createElement("span", "", name, " ", value, isConstant && " (constant)"), bound);
  return {
    element: createElement("figure", `chart${isViolated ? " broken" : ""}${isConstant ? " flat" : ""}`, caption, formula, !isConstant && svg),
    showFrame(frame) {
      cursor.setAttribute("x", `${x(frame)}`);
      const metric = metrics[frame];
      value.textContent = metric ? `${metric.value}` : "";
      bound.textContent = metric ? `${metric.property} ${metric.bound}` : "";
      formula.textContent = metric?.formula ? `= ${metric.formula}` : "";
    },
  };
}

/**
 * Whether `frame` is in the cycle of a lasso-shaped trace.
 * @param {Trace} trace
 * @param {Frame} frame
 */
function isInCycle(trace, frame) {
  return trace.loopStart !== null && frame.step > trace.loopStart;
}
