// Describes the page and patches it to match. Strings only ever become text nodes, never markup.

/**
 * Attributes, and: `key` among siblings, `onclick` and the like, and `mounted`, which gets the new element.
 * @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Props
 */
/** @typedef {{ tag: string, props: Props, children: Child[] }} Described */
/** @typedef {Described | string | false | null | undefined | Child[]} Child */

const SVG_TAGS = ["svg", "path"];
/** The user changes these too, so they are compared with the element. */
const LIVE = ["value", "checked"];

/** @type {WeakMap<Node, { key: string, child: Described | string }>} */
const drawn = new WeakMap();

/**
 * @param {string} selector A tag and its classes, as in `button.icon.small`.
 * @param {Props} props
 * @param {...Child} children
 * @returns {Described}
 */
export function h(selector, props = {}, ...children) {
  const [tag = "", ...classes] = selector.split(".");
  const all = [...classes, props.class || []].flat().join(" ");
  return { tag, props: { ...props, class: all || undefined }, children };
}

/**
 * @param {Element} root
 * @param {Child} child
 */
export function draw(root, child) {
  const around = [];
  for (let one = document.activeElement; one && root.contains(one); one = one.parentElement)
    around.push(one);
  /** @type {(() => unknown)[]} */
  const afterwards = [];
  patch(root, [child], afterwards);
  for (const call of afterwards) call();
  if (around.length > 0) keepFocus([...around, root.querySelector("main")]);
}

/**
 * An element that is moved, hidden or removed loses the focus. It goes to the first that can take it.
 * @param {(Element | null)[]} elements
 */
function keepFocus(elements) {
  for (const element of elements) {
    const { activeElement, body } = document;
    if (activeElement !== body && activeElement?.checkVisibility()) return;
    if (element instanceof HTMLElement) element.focus({ preventScroll: true });
  }
}

/**
 * Remembers what `describe` gave for an object, for as long as the rest of what it shows is the same.
 * Drawing passes over a description that it has seen.
 * @returns {(subject: object, inputs: unknown[], describe: () => Described) => Described}
 */
export function remembering() {
  /** @type {WeakMap<object, { inputs: unknown[], described: Described }>} */
  const known = new WeakMap();
  return (subject, inputs, describe) => {
    const last = known.get(subject);
    if (last?.inputs.every((input, index) => input === inputs[index])) return last.described;
    const described = describe();
    known.set(subject, { inputs, described });
    return described;
  };
}

/**
 * @param {Element} parent
 * @param {Child[]} children
 * @param {(() => unknown)[]} afterwards
 */
function patch(parent, children, afterwards) {
  const wanted = new Map(keyed(children, ""));
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    const key = drawn.get(node)?.key ?? "";
    if (wanted.has(key)) kept.set(key, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [key, child] of wanted) {
    const node = kept.get(key) ?? create(child, afterwards);
    const last = drawn.get(node)?.child;
    if (child !== last) {
      if (typeof child === "string") {
        node.data = child;
      } else {
        setProps(node, typeof last === "object" ? last.props : {}, child.props);
        patch(node, child.children, afterwards);
      }
      drawn.set(node, { key, child });
    }
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * A child with no key goes by its place, which one that is left out still takes up.
 * @param {Child[]} children
 * @param {string} path
 * @returns {[string, Described | string][]}
 */
function keyed(children, path) {
  return children.flatMap((child, index) => {
    if (Array.isArray(child)) return keyed(child, `${path}${index}.`);
    if (!child) return [];
    if (typeof child === "string") return [[`${path}${index}`, child]];
    const { key } = child.props;
    return [[key === undefined ? `${path}${index} ${child.tag}` : `${child.tag}:${key}`, child]];
  });
}

/**
 * @param {Described | string} child
 * @param {(() => unknown)[]} afterwards
 */
function create(child, afterwards) {
  if (typeof child === "string") return new Text();
  const element = SVG_TAGS.includes(child.tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", child.tag)
    : document.createElement(child.tag);
  const { mounted } = child.props;
  if (typeof mounted === "function") afterwards.push(() => mounted(element));
  return element;
}

/**
 * @param {any} element
 * @param {Props} before
 * @param {Props} after
 */
function setProps(element, before, after) {
  for (const name of Object.keys({ ...before, ...after })) {
    const value = after[name];
    if (name === "key" || name === "mounted") continue;
    if (name.startsWith("on") || LIVE.includes(name)) {
      if (element[name] !== value) element[name] = value;
    } else if (value !== before[name]) {
      const isFlag = typeof value === "boolean" && !name.startsWith("aria-");
      if (value === undefined || isFlag) element.toggleAttribute(name, value === true);
      else element.setAttribute(name, value);
    }
  }
}
