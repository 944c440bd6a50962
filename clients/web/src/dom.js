// Describes the page and patches it to match. Strings only ever become text nodes, never markup.

/**
 * HTML attributes and event handlers such as `onclick`. Two more are special: `key` identifies a
 * node among its siblings, and `mounted` is called with the new element.
 * @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>}
 *   Props
 */
/** @typedef {{ tag: string, props: Props, children: Child[] }} VirtualNode */
/** @typedef {VirtualNode | string | false | null | undefined | Child[]} Child */

const SVG_TAGS = ["svg", "path"];
/** The user changes these too, so they are compared with the element. */
const USER_EDITED_PROPS = ["value", "checked"];

/** @type {WeakMap<Node, { key: string, child: VirtualNode | string }>} */
const drawn = new WeakMap();

/**
 * @param {string} selector A tag and its classes, as in `button.icon.small`.
 * @param {Props} props
 * @param {...Child} children
 * @returns {VirtualNode}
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
  const focusPath = [];
  for (let one = document.activeElement; one && root.contains(one); one = one.parentElement)
    focusPath.push(one);
  /** @type {(() => unknown)[]} */
  const onMounted = [];
  patch(root, [child], onMounted);
  for (const call of onMounted) call();
  if (focusPath.length > 0) keepFocus([...focusPath, root.querySelector("main")]);
}

/**
 * An element that is moved, hidden or removed loses the focus. This gives it to the first of
 * `elements` that can take it.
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
 * Returns a function that caches the result of `describe` for an object until `inputs` change.
 * `draw` skips a virtual node that it has drawn before.
 * @returns {(subject: object, inputs: unknown[], describe: () => VirtualNode) => VirtualNode}
 */
export function memoizer() {
  /** @type {WeakMap<object, { inputs: unknown[], virtualNode: VirtualNode }>} */
  const known = new WeakMap();
  return (subject, inputs, describe) => {
    const last = known.get(subject);
    if (last?.inputs.every((input, index) => input === inputs[index])) return last.virtualNode;
    const virtualNode = describe();
    known.set(subject, { inputs, virtualNode });
    return virtualNode;
  };
}

/**
 * @param {Element} parent
 * @param {Child[]} children
 * @param {(() => unknown)[]} onMounted
 */
function patch(parent, children, onMounted) {
  const wanted = new Map(keyed(children, ""));
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    const key = drawn.get(node)?.key ?? "";
    if (wanted.has(key)) kept.set(key, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [key, child] of wanted) {
    const node = kept.get(key) ?? create(child, onMounted);
    const last = drawn.get(node)?.child;
    if (child !== last) {
      if (typeof child === "string") {
        node.data = child;
      } else {
        setProps(node, typeof last === "object" ? last.props : {}, child.props);
        patch(node, child.children, onMounted);
      }
      drawn.set(node, { key, child });
    }
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * A child with no key is identified by its position. Omitted children still count as positions.
 * @param {Child[]} children
 * @param {string} path
 * @returns {[string, VirtualNode | string][]}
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
 * @param {VirtualNode | string} child
 * @param {(() => unknown)[]} onMounted
 */
function create(child, onMounted) {
  if (typeof child === "string") return new Text();
  const element = SVG_TAGS.includes(child.tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", child.tag)
    : document.createElement(child.tag);
  const { mounted } = child.props;
  if (typeof mounted === "function") onMounted.push(() => mounted(element));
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
    if (name.startsWith("on") || USER_EDITED_PROPS.includes(name)) {
      if (element[name] !== value) element[name] = value;
    } else if (value !== before[name]) {
      const isFlag = typeof value === "boolean" && !name.startsWith("aria-");
      if (value === undefined || isFlag) element.toggleAttribute(name, value === true);
      else element.setAttribute(name, value);
    }
  }
}
