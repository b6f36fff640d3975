import { formatLabelledText } from '../markup/notation.ts';
import { decodeSymbols, isPrivateUseSymbol } from '../markup/symbol-fonts.ts';
import type { TextBudget } from '../markup/text-budget.ts';
import { findChild, getChildren, getTextContent, type MarkupElement } from '../markup/tree.ts';
import { formatEquation } from './equation.ts';
import { getAttributeValue, type PartRelationship } from './package.ts';
import { formatSpans, type TextRunFormat, type TextSpan } from './spans.ts';
import {
  findFieldUrl,
  formatCheckboxControl,
  formatComputedField,
  formatLegacyControl,
  showsPlaceholder,
} from './word-fields.ts';

const CHARACTER_BY_ELEMENT = new Map(Object.entries({ tab: '\t', ptab: '\t', br: '\n', cr: '\n', noBreakHyphen: '-' }));
const REVISION_VERBS = new Map(
  Object.entries({ ins: 'Inserted', del: 'Deleted', moveTo: 'Moved here', moveFrom: 'Moved away' }),
);
const CONTEXT_CHARS = 40;

export interface ParagraphOptions {
  relationships: Map<string | undefined, PartRelationship>;
  budget: TextBudget;
  /** Receives a description of each tracked change. */
  revisions: string[];
  getRunFormat(run: MarkupElement): TextRunFormat;
}

/** Converts one paragraph to text. Word and PowerPoint use equivalent markup for paragraphs and runs. */
export class ParagraphReader {
  readonly #options: ParagraphOptions;
  readonly #spans: TextSpan[] = [];
  /** The open fields. Only the result of a field is displayed; its instruction can contain other fields. */
  readonly #fields: { instruction: string; isHidden: boolean; hasValue: boolean; startIndex: number }[] = [];
  // Links, comment markers and text boxes are written after the paragraph, so that they do not split a sentence.
  readonly #links: { url: string; label: string }[] = [];
  readonly #trailingText: string[] = [];

  constructor(options: ParagraphOptions) {
    this.#options = options;
  }

  readParagraph(paragraph: MarkupElement, format: TextRunFormat): string {
    this.#readChildren(paragraph, format);
    const links = this.#links.map(({ url, label }) =>
      this.#links.length > 1 && label ? ` (${label}: ${url})` : ` (${url})`,
    );
    return [formatSpans(this.#spans), ...links, ...this.#trailingText].join('');
  }

  #readChildren(parent: MarkupElement | undefined, format: TextRunFormat): void {
    for (const child of getChildren(parent)) this.#readElement(child, format);
  }

  #readElement(element: MarkupElement, format: TextRunFormat): void {
    const { name } = element;
    const startIndex = this.#spans.length;
    // Markers have no script position: Word superscripts a footnote reference, but it is not an exponent.
    const addMarker = (text: string): void => this.#addSpan({ text, format: { ...format, script: undefined } });
    switch (name) {
      case 'pPr':
      case 'rPr':
      case 'sdtPr':
        break;
      case 't':
      case 'delText':
        this.#addSpan({ text: decodeRunText(getTextContent(element), format), format });
        break;
      case 'sym':
      case 'symEx':
        this.#addSpan({ text: decodeSymbolElement(element), format });
        break;
      case 'r':
        this.#readChildren(element, { ...format, ...this.#options.getRunFormat(element) });
        this.#addLink(this.#findTarget(findChild(element, 'rPr', 'hlinkClick')), startIndex);
        break;
      case 'hyperlink': {
        this.#readChildren(element, format);
        const [target, anchor] = [this.#findTarget(element), getAttributeValue(element, 'anchor')];
        this.#addLink(target && anchor ? `${target}#${anchor}` : target, startIndex);
        break;
      }
      case 'fldSimple':
        this.#readChildren(element, format);
        this.#endField(getAttributeValue(element, 'instr'), startIndex, format);
        break;
      case 'fldChar':
        this.#readFieldCharacter(element, format);
        break;
      case 'instrText': {
        const field = this.#fields.at(-1);
        if (field) field.instruction += getTextContent(element);
        break;
      }
      case 'sdt': {
        const checkbox = formatCheckboxControl(element);
        // A check box usually contains the character that displays its state.
        if (checkbox && !/[☐☑☒]/.test(getTextContent(element))) addMarker(checkbox);
        else this.#readChildren(element, showsPlaceholder(element) ? { ...format, label: 'placeholder' } : format);
        break;
      }
      case 'oMath':
        this.#addSpan({ text: formatEquation(element), format, isStandalone: true });
        break;
      case 'ruby':
        this.#readChildren(findChild(element, 'rubyBase'), format);
        addMarker(`(${getTextContent(findChild(element, 'rt'))})`);
        break;
      case 'footnoteReference':
      case 'endnoteReference':
        addMarker(`[${name.replace('Reference', '')} ${getAttributeValue(element, 'id')}]`);
        break;
      case 'commentReference':
        this.#trailingText.push(` [comment ${getAttributeValue(element, 'id')}]`);
        break;
      case 'txbxContent':
        this.#trailingText.push(`\n${formatLabelledText(getTextContent(element).trim(), 'text box')}`);
        break;
      case 'docPr':
        this.#trailingText.push(formatImage(element, ' '));
        break;
      case 'OLEObject':
        addMarker('[embedded object, not read]');
        break;
      default:
        this.#addSpan({ text: CHARACTER_BY_ELEMENT.get(name) ?? '', format });
        this.#readChildren(element, format);
        if (REVISION_VERBS.has(name)) this.#recordRevision(element, startIndex);
    }
  }

  #addSpan(span: TextSpan): void {
    if (span.text && !this.#fields.at(-1)?.isHidden) this.#spans.push(span);
  }

  #findTarget(link: MarkupElement | undefined): string | undefined {
    return link && this.#options.relationships.get(getAttributeValue(link, 'id'))?.target;
  }

  /** Records a link whose label is the spans from `startIndex`. */
  #addLink(url: string | undefined, startIndex: number): void {
    if (!url) return;
    const { budget } = this.#options;
    const label = budget.consume(formatSpans(this.#spans.slice(startIndex)));
    const previousLink = this.#links.at(-1);
    // PowerPoint repeats a link on each of its runs.
    if (previousLink?.url === url) previousLink.label += label;
    else if (label !== url) this.#links.push({ url: budget.consume(url), label });
  }

  #readFieldCharacter(element: MarkupElement, format: TextRunFormat): void {
    const type = getAttributeValue(element, 'fldCharType');
    if (type === 'begin') {
      const value = formatLegacyControl(element);
      if (value) this.#addSpan({ text: value, format, isStandalone: true });
      this.#fields.push({ instruction: '', isHidden: true, hasValue: !!value, startIndex: this.#spans.length });
      return;
    }
    const field = this.#fields.at(-1);
    if (!field) return;
    if (type === 'separate') field.isHidden = field.hasValue || (this.#fields.at(-2)?.isHidden ?? false);
    else {
      this.#fields.pop();
      this.#endField(field.instruction, field.startIndex, format);
    }
  }

  #endField(instruction: string | undefined, startIndex: number, format: TextRunFormat): void {
    if (this.#spans.length === startIndex) this.#addSpan({ text: formatComputedField(instruction), format });
    this.#addLink(findFieldUrl(instruction), startIndex);
  }

  /** Applies a tracked change to the paragraph's text, and appends a description of it to `revisions`. */
  #recordRevision(element: MarkupElement, startIndex: number): void {
    const { budget, revisions } = this.#options;
    const isRemoval = element.name === 'del' || element.name === 'moveFrom';
    const text = formatSpans(isRemoval ? this.#spans.splice(startIndex) : this.#spans.slice(startIndex));
    if (!text.trim()) return;
    const precedingSpans = this.#spans.slice(Math.max(0, startIndex - CONTEXT_CHARS), startIndex);
    const precedingText = precedingSpans.map((span) => span.text.slice(-CONTEXT_CHARS)).join('');
    const author = getAttributeValue(element, 'author');
    const location = precedingText ? ` after "${precedingText.slice(-CONTEXT_CHARS).toWellFormed().trim()}"` : '';
    revisions.push(
      budget.consume(`${REVISION_VERBS.get(element.name)}${author ? ` by ${author}` : ''}${location}: ${text}`),
    );
  }
}

/** Returns `separator` and the alternative text in a drawing's `properties`, or '' if it has none. */
export function formatImage(properties: MarkupElement | undefined, separator: string): string {
  const description = properties?.attributes.descr?.replace(/\s+/g, ' ').trim();
  return description ? separator + formatLabelledText(description, 'image') : '';
}

function decodeRunText(text: string, { font, symbolFont }: TextRunFormat): string {
  if (!symbolFont) return decodeSymbols(text, font);
  return text.replace(/./gs, (character) =>
    decodeSymbols(character, isPrivateUseSymbol(character) ? symbolFont : font),
  );
}

function decodeSymbolElement(symbol: MarkupElement): string {
  const code = Number.parseInt(getAttributeValue(symbol, 'char') ?? '', 16);
  if (!(code >= 0 && code <= 0x10ffff)) return '';
  const font = getAttributeValue(symbol, 'font');
  const text = decodeSymbols(String.fromCodePoint(code), font);
  return isPrivateUseSymbol(text) ? `[${font} 0x${(code & 0xff).toString(16).toUpperCase()}]` : text;
}
