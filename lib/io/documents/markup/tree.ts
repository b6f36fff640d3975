import { UnsupportedContentError } from '../document.ts';

const MAX_ELEMENT_COUNT = 2_000_000;

export type ElementAttributes = Record<string, string | undefined>;
export type MarkupNode = MarkupElement | string;

export interface MarkupElement {
  name: string;
  attributes: ElementAttributes;
  children: MarkupNode[];
}

/** Returns the text that replaces a completed `element` in the tree, or undefined to keep the element. */
export type ElementReducer = (element: MarkupElement, ancestors: readonly MarkupElement[]) => string | undefined;

/** Builds a tree from parser events. `reduceElement` limits its size by replacing completed subtrees with text. */
export class TreeBuilder {
  readonly root: MarkupElement = { name: '', attributes: {}, children: [] };
  readonly #openElements = [this.root];
  readonly #countsAtOpen: number[] = [];
  readonly #reduceElement: ElementReducer | undefined;
  #elementCount = 0;

  constructor(reduceElement?: ElementReducer) {
    this.#reduceElement = reduceElement;
  }

  get depth(): number {
    return this.#countsAtOpen.length;
  }

  openElement(name: string, attributes: ElementAttributes): void {
    this.#countsAtOpen.push(this.#elementCount++);
    if (this.#elementCount > MAX_ELEMENT_COUNT)
      throw new UnsupportedContentError('it has more than 2 million elements. Split it.');
    this.#openElements.push({ name, attributes, children: [] });
  }

  appendNode(node: MarkupNode): void {
    const parent = this.#openElements.at(-1) ?? this.root;
    // An array literal has no spare capacity, whereas the first push to an empty array allocates 17 slots.
    if (parent.children.length === 0) parent.children = [node];
    else parent.children.push(node);
  }

  closeElement(): void {
    const element = this.#openElements.pop() ?? this.root;
    const countAtOpen = this.#countsAtOpen.pop() ?? 0;
    const text = this.#reduceElement?.(element, this.#openElements);
    if (text !== undefined) this.#elementCount = countAtOpen;
    if (text !== '') this.appendNode(text ?? element);
  }
}

export function isElement(node: MarkupNode): node is MarkupElement {
  return typeof node !== 'string';
}

/** Returns the child elements of `parent`, filtered by `name` if it is provided. */
export function getChildren(parent: MarkupElement | undefined, name?: string): MarkupElement[] {
  return (
    parent?.children.filter((node): node is MarkupElement => isElement(node) && (!name || node.name === name)) ?? []
  );
}

/** Follows `path` from `parent`, taking the first child of each name. */
export function findChild(parent: MarkupElement | undefined, ...path: string[]): MarkupElement | undefined {
  let element = parent;
  for (const name of path) {
    element = element?.children.find((node): node is MarkupElement => isElement(node) && node.name === name);
  }
  return element;
}

/** Returns the outermost descendants of `parent` that match `selector`, a name or a predicate, in document order. */
export function findDescendants(
  parent: MarkupElement | undefined,
  selector: string | ((element: MarkupElement) => boolean),
  results: MarkupElement[] = [],
): MarkupElement[] {
  for (const child of getChildren(parent)) {
    if (typeof selector === 'string' ? child.name === selector : selector(child)) results.push(child);
    else findDescendants(child, selector, results);
  }
  return results;
}

export function getTextContent(node: MarkupNode = ''): string {
  return isElement(node) ? node.children.map((child) => getTextContent(child)).join('') : node;
}

/** Parses an attribute value. Returns undefined if it is not an integer. */
export function toInteger(value: string | undefined): number | undefined {
  const integer = Number.parseInt(value ?? '', 10);
  return Number.isSafeInteger(integer) ? integer : undefined;
}
