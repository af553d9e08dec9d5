// Text reaches the document only as text nodes, so markup in it stays text.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} [attributes]
 * @param {...(Node | string)} children
 */
export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

/** @param {string} part @param {string} label @param {() => unknown} onClick */
export function button(part, label, onClick) {
  const node = element('button', { type: 'button', part: `button ${part}` }, label);
  // By a double click's second half, another button may be under the pointer.
  node.addEventListener('click', (event) => event.detail > 1 || onClick());
  return node;
}

/** Leaves the same text alone, so that a screen reader does not repeat it. @param {Node} node @param {string} text */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/**
 * Gives a node new children, changing as little as it can, so that a growing reply keeps its selection.
 * @param {Node} parent
 * @param {Node[]} children
 */
export function patch(parent, children) {
  while (parent.childNodes.length > children.length) parent.lastChild?.remove();
  children.forEach((child, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.appendChild(child);
    else if (old.isEqualNode(child)) return;
    else if (old instanceof Text && child instanceof Text && child.data.startsWith(old.data)) old.appendData(child.data.slice(old.length));
    else if (old.cloneNode().isEqualNode(child.cloneNode())) patch(old, [...child.childNodes]);
    else old.replaceWith(child);
  });
}

/**
 * A row for each item. Rows that stay are left in place, so that they keep the focus and the selection.
 * @template {{node: Element}} Row
 */
export class Rows {
  /** @type {Map<string, Row>} */
  #rows = new Map();
  #parent;
  #newRow;

  /** @param {Element} parent @param {(key: string) => Row} newRow */
  constructor(parent, newRow) {
    this.#parent = parent;
    this.#newRow = newRow;
  }

  /** Shows the rows of these keys, and returns them in that order. @param {string[]} keys */
  show(keys) {
    const rows = new Map(keys.map((key) => [key, this.#rows.get(key) ?? this.#newRow(key)]));
    for (const [key, { node }] of this.#rows) {
      if (!rows.has(key)) node.remove();
    }
    this.#rows = rows;
    let next = this.#parent.firstElementChild;
    for (const { node } of rows.values()) {
      if (node === next) next = node.nextElementSibling;
      else this.#parent.insertBefore(node, next);
    }
    return [...rows.values()];
  }
}
