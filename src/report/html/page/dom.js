// DOM helpers. Strings are inserted as text nodes, never parsed as HTML.

/** @typedef {Node | string | false | null} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes
 * @param {...(Child | Child[])} children
 */
function createElement(tag, classes = "", ...children) {
  const element = document.createElement(tag);
  if (classes) element.className = classes;
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

/**
 * @param {string} classes
 * @param {string} title
 * @param {() => void} onClick
 * @param {...Child} children
 */
function createButton(classes, title, onClick, ...children) {
  const element = createElement("button", classes, children);
  element.title = title;
  element.addEventListener("click", onClick);
  return element;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 */
function createSvgElement(tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  element.textContent = text;
  return element;
}

/** @param {[label: string, text: Child][]} notes */
function renderNotes(notes) {
  const entries = notes.flatMap(([label, text]) => [
    createElement("dt", "", label),
    createElement("dd", "", text),
  ]);
  return notes.length > 0 && createElement("dl", "facts", entries);
}

/**
 * Sets `aria-current` to true on the element at `selectedIndex`, and to false on the others.
 * @param {Element[]} elements
 * @param {number} selectedIndex
 */
function markSelected(elements, selectedIndex) {
  elements.forEach((element, index) => element.setAttribute("aria-current", `${index === selectedIndex}`));
}

/**
 * Scrolls only `container`, until `element` is at least `margin` pixels inside it.
 * @param {Element | null} element
 * @param {Element | null} container
 */
function scrollIntoContainer(element, container, margin = 56) {
  if (!element || !container) return;
  const [inner, outer] = [element.getBoundingClientRect(), container.getBoundingClientRect()];
  container.scrollTop += Math.min(inner.top - outer.top - margin, Math.max(0, inner.bottom + margin - outer.bottom));
  container.scrollLeft += Math.min(inner.left - outer.left, Math.max(0, inner.right - outer.right));
}

/** Icons, so that severity is not conveyed by colour alone. @type {Record<Severity, string>} */
const ICONS = { good: "✓", expected: "!", open: "?", bad: "✗" };

/** @param {Severity} severity */
function createIcon(severity) {
  return createElement("span", `sign ${severity}`, ICONS[severity]);
}
