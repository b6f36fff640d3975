import { posix } from 'node:path';
import { Parser } from 'htmlparser2';
import { type ElementAttributes, type ElementReducer, type MarkupElement, TreeBuilder } from '../markup/tree.ts';
import { ZipArchive } from './zip.ts';

const MAX_DEPTH = 500;
/** Text in any other element is indentation or a measurement. */
const TEXT_ELEMENTS = new Set<string | undefined>(['t', 'delText', 'instrText', 'text', 'v', 'formatCode']);
/** Matches duplicate content for older readers, and the formatting from before a tracked change. */
const IGNORED_ELEMENT_PATTERN = /^Fallback$|PrChange$/;

export type { ElementAttributes };

/** Receives element names without their namespace prefixes, which vary between writers. */
export interface XmlVisitor {
  onOpenTag?(name: string, attributes: ElementAttributes): void;
  onText?(text: string, parent: string | undefined): void;
  onCloseTag?(name: string): void;
}

export interface PartRelationship {
  /** The last segment of the relationship's type URI, such as `header`. */
  type: string;
  /** The path of a part, or an external URL. */
  target: string;
}

/** A docx, pptx or xlsx file: a zip archive of XML parts that reference each other. */
export class OfficePackage {
  /** The path of the main part. Empty if the archive is not an Office package. */
  readonly mainPart: string;
  readonly #zip: ZipArchive;

  constructor(bytes: Uint8Array) {
    this.#zip = new ZipArchive(bytes);
    this.mainPart = this.listRelatedParts('', 'officeDocument')[0] ?? '';
  }

  visitPart(part: string, visitor: XmlVisitor): void {
    const openTagNames: string[] = [];
    const handler: ConstructorParameters<typeof Parser>[0] = {
      onopentag(tag, attributes) {
        const name = tag.slice(tag.indexOf(':') + 1);
        if (openTagNames.push(name) > MAX_DEPTH) throw new Error(`${part} nests more than ${MAX_DEPTH} elements deep`);
        visitor.onOpenTag?.(name, attributes);
      },
      ontext: (text) => visitor.onText?.(text, openTagNames.at(-1)),
      onclosetag() {
        const name = openTagNames.pop() ?? '';
        visitor.onCloseTag?.(name);
      },
    };
    new Parser(handler, { xmlMode: true }).end(
      new TextDecoder('utf-8', { fatal: true }).decode(this.#zip.readEntry(part)),
    );
  }

  /** Parses `part` to a tree, in which `reduceElement` may replace elements with text. */
  parsePart(part: string, reduceElement?: ElementReducer): MarkupElement {
    const builder = new TreeBuilder(reduceElement);
    let ignoredDepth = 0;
    this.visitPart(part, {
      onOpenTag(name, attributes) {
        if (ignoredDepth > 0 || IGNORED_ELEMENT_PATTERN.test(name)) ignoredDepth++;
        else builder.openElement(name, attributes);
      },
      onText(text, parent) {
        if (ignoredDepth === 0 && TEXT_ELEMENTS.has(parent)) builder.appendNode(text);
      },
      onCloseTag(name) {
        if (ignoredDepth > 0) ignoredDepth--;
        else if (name) builder.closeElement();
      },
    });
    return builder.root;
  }

  /** Returns the attributes of each element of `part` whose tag is `name`. */
  listElementAttributes(part: string, name: string): ElementAttributes[] {
    const attributeSets: ElementAttributes[] = [];
    this.visitPart(part, {
      onOpenTag: (tagName, attributes) => void (tagName === name && attributeSets.push(attributes)),
    });
    return attributeSets;
  }

  /** Returns the relationships of `part` by ID. */
  readRelationships(part: string): Map<string | undefined, PartRelationship> {
    const directory = posix.dirname(part);
    const relationshipsPart = posix.join(directory, '_rels', `${posix.basename(part)}.rels`);
    const relationships = this.#zip.hasEntry(relationshipsPart)
      ? this.listElementAttributes(relationshipsPart, 'Relationship')
      : [];
    return new Map(
      relationships.map(({ Id, Type = '', Target = '', TargetMode }) => {
        const target = TargetMode === 'External' ? Target : posix.resolve('/', directory, Target).slice(1);
        return [Id, { type: posix.basename(Type), target }];
      }),
    );
  }

  listRelatedParts(part: string, type: string): string[] {
    const relationships = [...this.readRelationships(part).values()];
    return relationships
      .filter((relationship) => relationship.type === type && this.#zip.hasEntry(relationship.target))
      .map(({ target }) => target);
  }

  /** Returns the parts that the main part references in `name` elements, in document order. */
  listReferencedParts(name: string): { part: string; attributes: ElementAttributes }[] {
    const relationships = this.readRelationships(this.mainPart);
    return this.listElementAttributes(this.mainPart, name).flatMap((attributes) => {
      const part = relationships.get(getPrefixedAttribute(attributes, 'id'))?.target;
      return part ? [{ part, attributes }] : [];
    });
  }

  readTitle(): string | undefined {
    let title = '';
    for (const part of this.listRelatedParts('', 'core-properties')) {
      this.visitPart(part, {
        onText(text, parent) {
          if (parent === 'title') title += text;
        },
      });
    }
    return title.trim() || undefined;
  }
}

/** Returns the value of an attribute such as `r:id`, ignoring its namespace prefix. */
export function getPrefixedAttribute(attributes: ElementAttributes, name: string): string | undefined {
  const suffix = `:${name}`;
  for (const key in attributes) if (key.endsWith(suffix)) return attributes[key];
  return undefined;
}

/** The value of a Word attribute of `element`: by default `w:val`, which contains most properties. */
export function getAttributeValue(element: MarkupElement | undefined, name = 'val'): string | undefined {
  return element && getPrefixedAttribute(element.attributes, name);
}

/** Parses a Word on/off property, which defaults to on. Returns undefined if `element` is absent. */
export function getToggle(element: MarkupElement | undefined): boolean | undefined {
  return element && !/^(0|false|off)$/.test(getAttributeValue(element) ?? '');
}

/** Parses a boolean attribute of DrawingML. */
export function isTrueValue(value: string | undefined): boolean {
  return value === '1' || value === 'true';
}
